import { expect, test } from "vitest";
import { evaluate } from "../../dist/index.js";
import { BinaryMeter } from "../../dist/metrics/binary-meter.js";
import { Metrics } from "../../dist/metrics/metrics.js";
import { range, seeded } from "../native/support.js";
import { python } from "../support/python.js";
import { probabilities, recloom } from "../support/run.js";
import { mean, SMALL, workspace } from "../train/support.js";

const binary = (name) => ({ name, width: 1, meter: () => new BinaryMeter() });

function aucOf(rows) {
  const [positives, negatives] = [1, 0].map((label) => rows.filter((row) => row.label === label));
  return mean(positives.flatMap((p) => negatives.map((n) => (Math.sign(p.logit - n.logit) + 1) / 2)));
}

test("each figure agrees with its definition, with ties, missing labels and groups", () => {
  const random = seeded(3);
  const all = range(400).map(() => ({
    logit: (random.below(30) - 20) / 4,
    label: random.pick([0, 0, 1, Number.NaN]),
    group: [random.below(20), random.below(3) - 1],
  }));
  const metrics = new Metrics([binary("y")], true);
  for (const part of [all.slice(0, 150), all.slice(150)]) {
    const labels = Float32Array.from(part, (row) => row.label);
    const groups = Int32Array.from(part.flatMap((row) => row.group));
    metrics.add(
      Float32Array.from(part, (row) => row.logit),
      { rows: part.length, labels, labelWeights: [], groups },
    );
  }

  const rows = all.filter(({ label }) => !Number.isNaN(label));
  const chance = ({ logit }) => 1 / (1 + Math.exp(-logit));
  const lossAt = (p) => mean(rows.map((row) => -Math.log(row.label ? p(row) : 1 - p(row))));
  const rate = mean(rows.map(({ label }) => label));
  const precisionAt = ({ logit }) => mean(rows.filter((row) => row.logit >= logit).map(({ label }) => label));
  const groupAucs = rows.map(({ group }) => aucOf(rows.filter((row) => `${row.group}` === `${group}`)));
  const expected = {
    auc: aucOf(rows),
    logloss: lossAt(chance),
    pr_auc: mean(rows.filter(({ label }) => label).map(precisionAt)),
    normalized_entropy: lossAt(chance) / lossAt(() => rate),
    calibration: mean(rows.map(chance)) / rate,
    grouped_auc: mean(groupAucs.filter(Number.isFinite)),
  };
  const { rows: count, tasks } = metrics.result();
  expect(groupAucs.some(Number.isNaN)).toBe(true);
  expect(count).toBe(400);
  expect(tasks.y).toMatchObject(
    Object.fromEntries(Object.entries(expected).map(([key, value]) => [key, expect.closeTo(value, 9)])),
  );
});

test("figures that the rows do not define are null", () => {
  const metrics = new Metrics([binary("never"), binary("absent")]);
  metrics.add(Float32Array.of(0, 0), { rows: 1, labels: Float32Array.of(0, Number.NaN), labelWeights: [] });
  const { never, absent } = metrics.result().tasks;
  expect(Object.values(never).filter((value) => value !== null)).toEqual([Math.LN2]);
  expect(new Set(Object.values(absent))).toEqual(new Set([null]));
});

test("a group can be named in training or only at evaluation, and need not be a feature", async () => {
  const { data, fit } = await workspace();
  const config = { model: SMALL, train: { epochs: 1 }, features: { device: { type: "ignore" } } };
  const grouped = await fit({ ...config, data: { eval: data, group: "device" } });
  const plain = await fit({ ...config, data: { eval: data } });
  expect(plain.eval.grouped_auc).toBeNull();
  expect(grouped.eval.grouped_auc).toBeGreaterThan(0.5);
  expect(await evaluate(plain.out, data, { config: { data: { group: "Device" } } })).toEqual(grouped.eval);
  const { stdout } = await recloom(["eval", plain.out, data, "--group", "site"]);
  expect(stdout).toMatch(/^AUC .* PR-AUC .* normalised entropy .* calibration .* grouped AUC 0\.\d+, on 1,000 rows/);
});

test("NumPy reads the dumped labels and predictions", async (context) => {
  const run = python(context);
  const { data, file, fit } = await workspace(300);
  const train = { epochs: 1, batch_size: 100, eval_every: 2, dump_predictions: "interval_2" };
  const { out } = await fit({ data: { eval: data }, model: SMALL, train });
  await evaluate(out, data, { dump: file("dump") });
  const script = "import sys, json, numpy; print(json.dumps([numpy.load(path).tolist() for path in sys.argv[1:]]))";
  const paths = [`${out}/interval_2/numpy_2`, `${out}/interval_2/numpy_3`, file("dump")].map(
    (at) => `${at}/pred_0.npy`,
  );
  const [early, last, dumped, labels] = JSON.parse(await run("-c", script, ...paths, file("dump/label_0.npy")));
  expect(last).toEqual((await probabilities(out, data)).map((p) => expect.closeTo(p, 6)));
  expect(dumped).toEqual(last);
  expect(early).not.toEqual(last);
  expect(mean(dumped) / mean(labels)).toBeCloseTo((await evaluate(out, data)).calibration, 5);
});
