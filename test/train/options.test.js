import { expect, test } from "vitest";
import { evaluate, predict } from "../../dist/index.js";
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

test("probabilities are corrected for down-sampled negatives, but held-out rows are measured without it", async () => {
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
  await expect(fit({ train: { epochs: 1 } }, { model: wrong })).rejects.toThrow(
    /gives 3 outputs, but its labels need 1/,
  );
});

test.each([
  [
    { model: { type: "mmoe" } },
    /mmoe shares experts among labels, and there is one; name two or more with `data.label`/,
  ],
  [{ model: { type: "ple" } }, /ple shares experts/],
  [{ model: { type: "dlrm" }, features: { user: { dim: 3 } } }, /make them equal, or use `model.type: "dcnv2"`/],
  [{ model: { type: "deepfm" }, features: { user: { dim: 3 } } }, /make them equal, or use `model.type: "dcnv2"`/],
  [{ model: { type: "lr" }, features: { user: { dim: 3 } } }, /remove the features' dim/],
  [{ model: { type: "finalmlp", heads: 7 } }, /set model.heads to a number that divides both/],
  [{ model: { type: "custom" } }, /pass it to train\(\)/],
  [{ model: { deep_features: ["usr"] } }, /"usr", which is no id feature; did you mean "user"/],
  [{ train: { epochs: 1, holdout: 1e-9 } }, /no row is held out; raise train.holdout/],
])("%j is refused, with what would work", async (config, message) => {
  const { fit } = await workspace(200);
  await expect(fit(config)).rejects.toMatchObject({ name: "InputError", message: expect.stringMatching(message) });
});
