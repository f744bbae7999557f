import { describe, expect, test } from "vitest";
import { inspect } from "../../dist/index.js";
import { probabilities } from "../support/run.js";
import { SMALL, table, workspace } from "./support.js";

describe("holding out", () => {
  const unique = (rows) => table("click,user", rows, (_, row) => [row % 2, `u${row}`]);

  test.each([0, 500, 100_000])(
    "splits the rows, the same way in each epoch, with shuffle_rows = %i",
    async (shuffle_rows) => {
      const { file, fit } = await workspace();
      const data = { train: file("u.csv", unique(30_000)), shuffle_rows };
      const result = await fit({ data, model: { type: "lr" }, train: { epochs: 2, batch_size: 999, holdout: 0.2 } });
      expect(result.eval.rows / 30_000).toBeCloseTo(0.2, 1.7);
      expect([result.rows / 2, result.table_rows]).toEqual(Array(2).fill(30_000 - result.eval.rows));
      // No held-out id was trained on, so they all score alike.
      expect([result.eval_source, result.eval.auc]).toEqual(["holdout", 0.5]);
    },
  );

  test("survives a resume, and cannot change in the middle of a pass", async () => {
    const { data, fit } = await workspace();
    const config = (steps, holdout = 0.3) => ({ model: SMALL, train: { steps, batch_size: 50, holdout } });
    const [whole, { out }] = [await fit(config(30)), await fit(config(9))];
    await expect(fit(config(30, 0.1), { out, resume: true })).rejects.toThrow(/train\.holdout is 0.3/);
    expect((await fit(config(30), { out, resume: true })).eval).toEqual(whole.eval);
    expect(await probabilities(out, data)).toEqual(await probabilities(whole.out, data));
  });
});

describe("early stopping", () => {
  const config = (more) => ({
    model: SMALL,
    optimizer: { dense: { lr: 0.02 } },
    ...more,
    train: { epochs: 20, batch_size: 50, early_stopping: 2, eval_every: 20, ...more?.train },
  });

  test.each([{}, { delta_every_steps: 7 }])(
    "ends a run that overfits, and makes its best step the model, with %j",
    async (checkpoint) => {
      const { data, file, fit } = await workspace(3000);
      const aucs = new Map();
      const hooks = { afterEval: ({ step, eval: { auc } }) => void aucs.set(step, auc) };
      const result = await fit(config({ checkpoint }), { hooks });
      const best = [...aucs].sort((a, b) => b[1] - a[1])[0];
      expect([result.restored_step, result.eval.auc, result.steps]).toEqual([...best, best[0] + 40]);
      expect((await inspect(result.out, { verify: true })).step).toBe(best[0]);
      const stopped = await fit(config({ train: { early_stopping: false, holdout: 0.1, steps: best[0] } }));
      expect(await probabilities(result.out, data)).toEqual(await probabilities(stopped.out, data));
      expect(await fit(config(), { out: result.out, resume: true })).toMatchObject({ rows: 0, eval: result.eval });

      const out = file("interrupted");
      await fit(config({ checkpoint }), {
        out,
        hooks: { afterStep: ({ step }, run) => step === best[0] + 25 && run.stop() },
      });
      expect(await fit(config({ checkpoint }), { out, resume: true })).toMatchObject({
        steps: result.steps,
        eval: result.eval,
      });
    },
  );

  test("watches the evaluation data if nothing is held out", async () => {
    const { data, fit } = await workspace();
    const result = await fit(config({ data: { eval: data }, train: { epochs: 3 } }));
    expect(result).toMatchObject({ rows: 3000, restored_step: null, eval_source: "eval" });
  });

  test.each([
    ["rmse", {}, (uniform) => (1000 * uniform()).toFixed(1)],
    ["mae", { loss: "huber" }, (uniform) => (1000 * uniform()).toFixed(1)],
    ["logloss", {}, (uniform) => ["red", "green", "blue"][Math.floor(3 * uniform())]],
  ])("goes back to the lowest %s, and restores a disk tier in place", async (metric, settings, noise) => {
    const { file, fit } = await workspace(10);
    // The label is noise, so the model can only overfit its users.
    const train = file(
      "noise.csv",
      table("y,user", 1000, (uniform, row) => [noise(uniform), `u${row % 300}`]),
    );
    const seen = new Map();
    const hooks = { afterEval: ({ step, eval: figures }) => void seen.set(step, figures[metric]) };
    const run = { data: { train, label: "y" }, labels: { y: settings } };
    const embedding = { cache_mode: "ssd", memory_mb: 0.01 };
    const result = await fit(config({ ...run, embedding, train: { eval_every: 5 } }), { hooks });
    const [step, lowest] = [...seen].sort((a, b) => a[1] - b[1])[0];
    expect([result.restored_step, result.eval[metric], result.steps]).toEqual([step, lowest, step + 10]);
    const stopped = await fit(config({ ...run, train: { early_stopping: false, holdout: 0.1, steps: step } }));
    expect([result.table_rows, result.eval]).toEqual([stopped.table_rows, stopped.eval]);
  });
});
