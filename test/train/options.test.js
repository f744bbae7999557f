import { describe, expect, test } from "vitest";
import { evaluate, inspect, predict } from "../../dist/index.js";
import { probabilities } from "../support/run.js";
import { mean, SMALL, table, workspace } from "./support.js";

const LINEAR = {
  model: { type: "lr" },
  schedule: { decay: "linear", decay_steps: 400 },
  train: { steps: 400, batch_size: 100 },
};

test("weights move the odds, even those of a few heavy rows, and the column is needed only in training", async () => {
  const { file, fit } = await workspace();
  const train = file(
    "w.csv",
    table("click,shop,w", 1000, (_, row) => [Number(row % 50 === 0), "a", row % 50 ? 1 : 147]),
  );
  const { out } = await fit({ ...LINEAR, data: { train, weight: "w" }, optimizer: { sparse: { lr: 0.3 } } });
  const fresh = file("new.csv", "click,shop\n1,a\n");
  expect((await probabilities(out, fresh))[0]).toBeCloseTo(0.75, 1.5);
  expect((await evaluate(out, fresh)).rows).toBe(1);
});

test("probabilities are corrected for down-sampled negatives, but held-out rows are judged as they are", async () => {
  const { file, fit } = await workspace();
  const train = file(
    "d.csv",
    table("click,shop", 4000, (_, row) => [row % 2, "a"]),
  );
  const result = await fit({
    ...LINEAR,
    data: { train, negative_sample_rate: 0.25 },
    train: { ...LINEAR.train, holdout: 0.5 },
  });
  expect((await probabilities(result.out, train))[0]).toBeCloseTo(0.2, 1.5);
  expect(result.eval.calibration).toBeCloseTo(1, 0.7);
});

test("a missing number is a value of its own, unless it is to be 0", async () => {
  const { file, fit } = await workspace();
  const train = file(
    "m.csv",
    table("click,x", 900, (_, row) => [Number(row % 3 === 0), ["", 0, 0.5][row % 3]]),
  );
  const gap = async (model, x) => {
    const { out } = await fit({
      data: { train },
      model,
      features: { x },
      optimizer: { dense: { lr: 0.03 } },
      train: { epochs: 4 },
    });
    const [missing, zero] = await probabilities(out, train);
    return missing - zero;
  };
  for (const x of [{ transform: "log" }, { transform: "none" }, { buckets: 4 }, { transform: "log", buckets: 4 }]) {
    for (const model of [SMALL, { ...SMALL, type: "widedeep" }]) {
      expect(await gap(model, x)).toBeGreaterThan(0.8);
      expect(await gap(model, { ...x, missing: "zero" })).toBe(0);
    }
  }
});

test("a label may be missing on a row, and is then not read as a negative", async () => {
  const { file, fit } = await workspace();
  const train = file(
    "t.csv",
    table("click,buy,shop", 1000, (uniform, row) => [row % 2, row % 2 ? Number(uniform() < 0.8) : "", "a"]),
  );
  const model = { type: "mmoe", ...SMALL };
  const result = await fit({
    ...LINEAR,
    model,
    data: { train, eval: train, label: ["click", "buy"] },
    optimizer: { dense: { lr: 0.01 } },
  });
  for await (const { probabilities: all } of predict(result.out, train)) expect(all.get("buy")[0]).toBeCloseTo(0.8, 1);
  expect(result.eval.tasks.buy.calibration).toBeCloseTo(1, 1);
});

test("dropout acts only in training, and a resumed run drops the same units", async () => {
  const { data, fit } = await workspace();
  const config = (dropout, steps) => ({ model: { ...SMALL, dropout }, train: { steps, batch_size: 50 } });
  const [whole, plain, part] = [await fit(config(0.5, 12)), await fit(config(0, 12)), await fit(config(0.5, 5))];
  await fit(config(0.5, 12), { out: part.out, resume: true });
  const scores = await probabilities(whole.out, data);
  expect(await probabilities(part.out, data)).toEqual(scores);
  expect(await probabilities(plain.out, data)).not.toEqual(scores);
  expect((await probabilities(whole.out, [data, data])).slice(1000)).toEqual(scores);
});

test("a step whose gradient overflows under the loss scale is skipped and counted", async () => {
  const { file, fit } = await workspace();
  const train = file(
    "o.csv",
    table("click,x", 100, (uniform, row) => [row % 2, row === 45 || row === 46 ? 1e12 : uniform()]),
  );
  const config = (loss_scale) => ({
    data: { train, shuffle_rows: 0 },
    features: { x: { transform: "none" } },
    model: { hidden: [], bottom: [], cross_layers: 0 },
    train: { epochs: 2, batch_size: 10, loss_scale },
  });
  expect(await fit(config(2 ** 95))).toMatchObject({
    steps: 20,
    skipped_steps: 2,
    said: expect.stringMatching(/skipped 2 steps/),
  });
  expect((await fit(config(1024))).skipped_steps).toBe(0);
});

describe("holding out", () => {
  const unique = (rows) => table("click,user", rows, (_, row) => [row % 2, `u${row}`]);

  test.each([0, 500, 100_000])(
    "parts the rows, the same way in each epoch, with shuffle_rows = %i",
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
});

test("a model of one's own trains, resumes without its code, and scores", async () => {
  const { data, fit } = await workspace(4000);
  const model = {
    wide: true,
    build: (ops, { dense, wide, labelCount }) =>
      ops.add(ops.sum(wide, labelCount), ops.linear("numbers", dense, labelCount)),
  };
  const { out } = await fit({ train: { epochs: 1 } }, { model });
  await fit({ train: { epochs: 2 } }, { out, resume: true });
  expect((await evaluate(out, data)).auc).toBeGreaterThan(0.75);
  expect(mean(await probabilities(out, data))).toBeLessThan(0.5);
  const wrong = { build: (ops, { dense }) => ops.linear("logit", dense, 3) };
  await expect(fit({ train: { epochs: 1 } }, { model: wrong })).rejects.toThrow(/gives 3 logits for 1 label/);
});

test.each([
  [{ model: { type: "mmoe" } }, /mmoe shares experts among labels, and there is one; give --label twice/],
  [{ model: { type: "ple" } }, /ple shares experts/],
  [{ model: { type: "dlrm" }, features: { user: { dim: 3 } } }, /make them equal, or use --model dcnv2/],
  [{ model: { type: "deepfm" }, features: { user: { dim: 3 } } }, /make them equal, or use --model dcnv2/],
  [{ model: { type: "lr" }, features: { user: { dim: 3 } } }, /remove the features' dim/],
  [{ model: { type: "finalmlp", heads: 7 } }, /set model.heads to a number that divides both/],
  [{ model: { type: "custom" } }, /pass it to train\(\)/],
  [{ model: { deep_features: ["usr"] } }, /"usr", which is no id feature; did you mean "user"/],
  [{ train: { epochs: 1, holdout: 1e-9 } }, /no row is held out; raise train.holdout/],
])("%j is refused, with what would work", async (config, message) => {
  const { fit } = await workspace(200);
  await expect(fit(config)).rejects.toMatchObject({ name: "InputError", message: expect.stringMatching(message) });
});
