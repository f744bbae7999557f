import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { search } from "../../dist/autotune/search.js";
import { fitQuantiles } from "../../dist/features/kinds/bucket.js";
import { evaluate, inspect, readConfig, synth, train } from "../../dist/index.js";
import { range } from "../kernels/support.js";
import { probabilities, recloom } from "../support/run.js";
import { table, workspace } from "./support.js";

test("with nothing stated, rows are held out, and the saved config trains the same model", async () => {
  const { data, file, fit } = await workspace(5000);
  const result = await fit({});
  expect(result).toMatchObject({ eval_source: "holdout", said: expect.stringMatching(/Chose \w+/) });
  await synth(file("new.csv"), { rows: 10_000, seed: 2 });
  const { auc, calibration } = await evaluate(result.out, file("new.csv"));
  const plain = await fit({ data: { eval: file("new.csv") }, model: { type: "lr" }, train: { epochs: 3 } });
  expect(auc).toBeGreaterThan(plain.eval.auc - 0.005);
  expect(Math.abs(calibration - 1)).toBeLessThan(0.1);
  await train(await readConfig(`${result.out}/config.toml`), { out: file("again"), threads: 1 });
  expect(await probabilities(file("again"), data)).toEqual(await probabilities(result.out, data));

  const warm = await fit({ checkpoint: { warm_start: result.out } });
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
  expect(larger.schedule.decay_steps / (larger.steps - steps)).toBeCloseTo(1, 1);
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

test("the evaluation data takes no part in the choice, and what is stated stays", async () => {
  const { data, file, fit } = await workspace(1200);
  await synth(file("other.csv"), { rows: 300, seed: 2 });
  const config = (evalData) => ({
    data: { eval: evalData },
    model: { type: "dcn", hidden: [5] },
    train: { batch_size: 100 },
    optimizer: { sparse: { name: "sgd" } },
  });
  const [one, other] = [await fit(config(data)), await fit(config(file("other.csv")))];
  expect(await probabilities(one.out, data)).toEqual(await probabilities(other.out, data));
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
  const result = await fit({ data: { train: sorted, eval: file("new.csv", table(header, 3000, cells, 2)) } });
  expect(result.eval.auc).toBeGreaterThan(0.77);
  expect(result.said).toMatch(/only the wide weights: noise/);
});

test.each([
  ["climbs while it gains", { a: { 4: 5 }, b: { 4: 4, 6: 3, 8: 2, 12: 2.5 } }, 100, ["b", 8]],
  ["descends where more epochs lose", { a: { 4: 4, 6: 5, 3: 3, 2: 3.5 }, b: { 4: 5 } }, 100, ["a", 3]],
  ["passes over a trial that diverged", { a: {}, b: { 4: 4, 6: 5, 3: 5 } }, 100, ["b", 4]],
  ["keeps to its budget", { a: { 4: 5, 6: 4, 8: 3 }, b: { 4: 6 } }, 15, ["a", 6]],
  ["tries nothing that it cannot compare", {}, 7, undefined],
])("the search %s", async (_, losses, budget, expected) => {
  const run = async ({ recipe, epochs }) => losses[recipe][epochs] && new Float32Array(4).fill(losses[recipe][epochs]);
  const starts = ["a", "b"].map((recipe) => ({ recipe, epochs: 4 }));
  const found = await search(starts, { run, seconds: async ({ epochs }) => epochs }, budget);
  expect(found && [found.recipe, found.epochs]).toEqual(expected);
});

test("a value that fills most rows leaves the other quantiles to the rest", () => {
  expect(fitQuantiles([...Array(900).fill(0), ...range(100).map((at) => at + 1)], 5)).toEqual([1, 26, 51, 76]);
  expect(fitQuantiles([3, 1, 2, 1, 2, 3], 10)).toEqual([2, 3]);
  expect(fitQuantiles([7, 7], 10)).toEqual([]);
});
