/** @module-tag slow */
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { evaluate, inspect, readConfig, synth, train } from "../../dist/index.js";
import { probabilities, recloom } from "../support/run.js";
import { table, workspace } from "../train/support.js";

/** Most of a trial's time goes by its number of steps. */
const FEW_STEPS = { batch_size: 250 };

test("with only a batch size, rows are held out, and the saved config trains the same model", async () => {
  const { data, file, fit } = await workspace(5000);
  const result = await fit({ train: FEW_STEPS });
  expect(result).toMatchObject({ eval_source: "holdout", said: expect.stringMatching(/Chose \w+/) });
  await synth(file("new.csv"), { rows: 10_000, seed: 2 });
  const { auc, calibration } = await evaluate(result.out, file("new.csv"));
  const plain = await fit({ data: { eval: file("new.csv") }, model: { type: "lr" }, train: { epochs: 3 } });
  expect(auc).toBeGreaterThan(plain.eval.auc - 0.005);
  expect(Math.abs(calibration - 1)).toBeLessThan(0.1);
  await train(await readConfig(`${result.out}/config.toml`), { out: file("again"), threads: 1 });
  expect(await probabilities(file("again"), data)).toEqual(await probabilities(result.out, data));

  const warm = await fit({ data: { train: file("new.csv") }, checkpoint: { warm_start: result.out } });
  expect(warm.warm_start).toMatchObject({ not_loaded: [], unused: [] });
  expect(warm.said).not.toMatch(/Warning/);
});

test("a chosen run goes on with a larger file, more epochs, a tiny file and a stream, each with a decay of its own", async () => {
  const { data, file, fit } = await workspace(1000);
  const { out, steps } = await fit({ model: { type: "lr" } });
  const resume = async (config, options) => {
    const result = await train(config, { out, resume: true, threads: 1, ...options });
    const { schedule, train: settings } = (await inspect(out)).config;
    const history = readFileSync(`${out}/metrics.jsonl`, "utf8")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    return { ...result, schedule, settings, rates: history.filter((entry) => entry.dense_lr) };
  };
  await synth(file("more.csv"), { rows: 3000, seed: 2 });
  const larger = await resume({ data: { train: file("more.csv") } });
  // The held-out tenth is learned after the decay, in one epoch.
  const heldOutSteps = Math.ceil(larger.eval.rows / larger.settings.batch_size);
  expect(larger.schedule.decay_steps / (larger.steps - steps - heldOutSteps)).toBeCloseTo(1, 1);
  expect(Math.round(larger.schedule.decay_steps / larger.settings.eval_every)).toBe(8);
  const longer = await resume({ train: { epochs: larger.settings.epochs + 2 } });
  expect(longer.schedule.decay_steps / (longer.steps - larger.steps)).toBeCloseTo(1, 1);
  expect(longer.rates.find(({ step }) => step > larger.steps).dense_lr).toBeGreaterThan(0.001);
  await synth(file("few.csv"), { rows: 5, seed: 3 });
  expect(await resume({ data: { train: file("few.csv") }, train: { epochs: 1 } })).toMatchObject({
    rows: 5,
    eval: null,
  });
  const { code, stdout } = await recloom(["train", "-", "--out", out, "--resume", "--json"], {
    input: readFileSync(data),
  });
  expect([code, JSON.parse(stdout).rows]).toEqual([0, 1000]);
  await expect(resume({ model: { base_rates: [0.5] } })).rejects.toThrow(/cannot resume: model.base_rates/);
});

test("rare positives are calibrated, and a rate of down-sampling changes no trial", async () => {
  const { file, fit } = await workspace();
  const rare = file(
    "rare.csv",
    table("click,shop,x", 4000, (uniform, row) => [Number(row % 400 === 0), `s${row % 7}`, uniform()]),
  );
  const config = (data) => ({ data: { train: rare, eval: rare, ...data }, model: { type: "lr" } });
  const [plain, sampled] = [await fit(config()), await fit(config({ negative_sample_rate: 0.05 }))];
  expect(Math.abs(plain.eval.calibration - 1)).toBeLessThan(0.15);
  const trials = ({ said }) => said.match(/^ {2}0\.\d+ {2}lr.*/gm);
  expect(trials(plain).length).toBeGreaterThan(1);
  expect(trials(sampled)).toEqual(trials(plain));
});

test("a label with one class is warned of, and the lists of features may name numbers", async () => {
  const { file, fit } = await workspace();
  const never = file(
    "never.csv",
    table("click,shop,x", 200, (uniform) => [0, "a", uniform()]),
  );
  const { said } = await fit({ data: { train: never }, model: { wide_features: ["x"] } });
  expect(said).toMatch(/Warning: "click" is never positive/);
  expect(said).not.toMatch(/Trying/);
});

test("the evaluation data takes no part in the choice, and the user's settings stay", async () => {
  const { data, file, fit } = await workspace(1200);
  await synth(file("other.csv"), { rows: 300, seed: 2 });
  const config = (evalData) => ({
    data: { eval: evalData },
    model: { type: "dcn", hidden: [5] },
    train: { batch_size: 100, effort: "quick" },
    optimizer: { sparse: { name: "sgd" } },
  });
  const [one, other] = [await fit(config(data)), await fit(config(file("other.csv")))];
  expect(await probabilities(one.out, data)).toEqual(await probabilities(other.out, data));
  expect(one.said).toMatch(/for its loss in the trials/);
  expect(one.rows % 1200).toBe(0);
  const { model, train: settings, optimizer } = (await inspect(one.out)).config;
  expect([model.type, model.hidden, model.wide, settings.batch_size]).toEqual(["dcn", [5], false, 100]);
  expect(optimizer.sparse).toEqual({ name: "sgd", lr: 0.1, weight_decay: 0 });
});

test("a gzip file sorted by label teaches an interaction, whatever rare ids stand beside it", async () => {
  const { file, fit } = await workspace();
  const cells = (uniform) => {
    const [a, b] = [0, 1].map(() => Math.floor(10 * uniform()));
    return [Number(uniform() < ((a + b) % 2 ? 0.8 : 0.2)), `a${a}`, `b${b}`, `n${Math.floor(3000 * uniform())}`];
  };
  const [header, ...rows] = table("click,a,b,noise", 4000, cells).trimEnd().split("\n");
  const sorted = file("sorted.csv.gz", gzipSync([header, ...rows.sort()].join("\n")));
  const data = { train: sorted, eval: file("new.csv", table(header, 3000, cells, 2)) };
  const result = await fit({ data, train: FEW_STEPS });
  expect(result.eval.auc).toBeGreaterThan(0.77);
  expect(result.said).toMatch(/only the wide weights: noise/);
});

/** Two ids decide every label: a number in the thousands, a count, one of three classes, and a click. */
function everyTask(rows, seed) {
  const cells = (uniform) => {
    const [a, b] = [0, 1].map(() => Math.floor(6 * uniform()));
    const seconds = Math.round(50_000 + 4000 * a - 1000 * b + 1000 * (uniform() - 0.5));
    const genre = ["folk", "jazz", "rock"][uniform() < 0.9 ? b % 3 : Math.floor(3 * uniform())];
    return [`a${a}`, `b${b}`, seconds, genre, Number(uniform() < (a < 3 ? 0.9 : 0.1))];
  };
  return table("a,b,seconds,genre,click", rows, cells, seed);
}

const LEARNT = {
  seconds: ({ r2 }) => expect(r2).toBeGreaterThan(0.98),
  genre: ({ accuracy }) => expect(accuracy).toBeGreaterThan(0.9),
  click: ({ auc }) => expect(auc).toBeGreaterThan(0.87),
};

test.each([[["seconds"]], [["genre"]], [["seconds", "genre", "click"]]])(
  "settings are chosen by trials for the labels %j",
  async (label) => {
    const { file, fit } = await workspace(10);
    const others = Object.keys(LEARNT).filter((name) => !label.includes(name));
    const result = await fit({
      data: { train: file("train.csv", everyTask(600, 1)), eval: file("eval.csv", everyTask(1000, 2)), label },
      features: Object.fromEntries(others.map((name) => [name, { type: "ignore" }])),
    });
    for (const name of label) LEARNT[name](result.eval.tasks[name]);
    expect(result.said.match(/^ {2}\d\.\d{4} {2}/gm).length).toBeGreaterThan(2);
    expect(result.said).not.toMatch(/Warning|failed/);
    const { base_rates } = (await inspect(result.out)).config.model;
    expect(base_rates).toEqual(label.includes("click") ? [expect.closeTo(0.5, 1)] : undefined);
  },
);

test("a number that never changes is warned of", async () => {
  const { file, fit } = await workspace(10);
  const train = file(
    "same.csv",
    table("price,shop", 200, (_, row) => [7.5, `s${row % 3}`]),
  );
  const { said } = await fit({ data: { train, label: "price" }, labels: { price: { type: "regression" } } });
  expect(said).toMatch(/Warning: "price" has only one value/);
  expect(said).not.toMatch(/Trying/);
});
