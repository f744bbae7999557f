import fc from "fast-check";
import { expect, test } from "vitest";
import { sum } from "../../dist/base/arrays.js";
import { curvesOf } from "../../dist/report/curves.js";
import { describeProfile } from "../../dist/report/profile.js";
import { assemble, columnsOf, withRotated } from "../../dist/report/sample.js";
import { sampleImportance } from "../../dist/report/study.js";
import { uniform } from "./support.js";

const curvesFor = (pairs) => curvesOf("y", ...[0, 1].map((part) => Float32Array.from(pairs, (pair) => pair[part])));

test("the area under the ROC curve is the share of pairs that are ranked right, with ties at a half", () => {
  const pairs = fc.array(fc.tuple(fc.integer({ min: -4, max: 4 }), fc.constantFrom(0, 1, Number.NaN)), {
    maxLength: 80,
  });
  const check = (rows) => {
    const [negatives, positives] = [0, 1].map((label) =>
      rows.filter((row) => row[1] === label).map(([logit]) => logit),
    );
    const { roc, calibration, scores } = curvesFor(rows);
    expect(sum(calibration.rows)).toBe(negatives.length + positives.length);
    expect([sum(scores.negatives), sum(scores.positives)]).toEqual([negatives.length, positives.length]);
    if (negatives.length * positives.length === 0) return void expect(roc).toBeNull();
    const wins = sum(positives.flatMap((high) => negatives.map((low) => (Math.sign(high - low) + 1) / 2)));
    const { false_positive_rate: x, true_positive_rate: y } = roc;
    const area = sum(x.slice(1).map((right, at) => ((right - x[at]) * (y[at] + y[at + 1])) / 2));
    expect(area).toBeCloseTo(wins / negatives.length / positives.length, 4);
  };
  fc.assert(fc.property(pairs, check), { seed: 1 });
});

test("the calibration curve shows a model that predicts twice the true rate", () => {
  const rows = Array.from({ length: 40_000 }, (_, row) => {
    const p = 0.01 + 0.8 * uniform(1, row);
    return [Math.log(p / (1 - p)), Number(uniform(2, row) < p / 2)];
  });
  const { calibration, scores } = curvesFor(rows);
  expect(calibration.rows).toHaveLength(20);
  for (const [at, p] of calibration.predicted.entries()) expect(calibration.observed[at]).toBeCloseTo(p / 2, 1);
  expect(scores.most).toBe(0.9);
});

const SCHEMA = {
  labels: [{ name: "y" }],
  numbers: [{ name: "idle", transform: { kind: "none" } }],
  ids: [{ name: "tags" }, { name: "other" }],
  repeats: [{ name: "again", of: "tags" }],
};

/** `tags`, and its second look-up, hold two ids where the label is 1, and none elsewhere. */
function batchOf(rows, label) {
  const lengths = [2 * label, 1, 2 * label].flatMap((length) => Array(rows).fill(length));
  let end = 0;
  const offsets = Int32Array.from([0, ...lengths], (length) => (end += length));
  const dense = Float32Array.from({ length: rows }, (_, row) => row);
  return { rows, labels: new Float32Array(rows).fill(label), dense, offsets, ids: new Int32Array(2 * end).fill(7) };
}

function sampleOf(batches) {
  const sample = { batches, calls: 0, rows: 0 };
  sample.score = ({ rows, offsets }) => {
    sample.calls++;
    sample.rows += rows;
    const length = (feature, row) => offsets[feature * rows + row + 1] - offsets[feature * rows + row];
    return Float32Array.from({ length: rows }, (_, row) => length(0, row) + length(2, row) - 2);
  };
  return sample;
}

test("rotating a column moves its lists, or its number with the flag for a missing one, and nothing else", () => {
  const numbers = [{ name: "a", transform: { kind: "none" }, missing: "own" }, ...SCHEMA.numbers];
  const schema = { ...SCHEMA, numbers, repeats: [] };
  const batch = {
    rows: 3,
    labels: Float32Array.of(0, 1, 0),
    dense: Float32Array.of(1, 0, 10, 0, 1, 20, 3, 0, 30),
    ids: Int32Array.from([1, 2, 3, 7, 8, 9].flatMap((id) => [id, -id])),
    offsets: Int32Array.of(0, 0, 1, 3, 4, 5, 6),
  };
  const reversed = assemble(
    schema,
    [2, 1, 0].map((row) => ({ batch, row })),
  );
  const [a, , tags] = columnsOf(schema).map((column) => withRotated(reversed, column));
  expect([...a.dense]).toEqual([0, 1, 30, 1, 0, 20, 3, 0, 10]);
  expect([...a.ids]).toEqual([2, 3, 1, 9, 8, 7].flatMap((id) => [id, -id]));
  expect([...tags.ids]).toEqual([1, 2, 3, 9, 8, 7].flatMap((id) => [id, -id]));
  expect([...tags.offsets]).toEqual([0, 1, 1, 3, 4, 5, 6]);
});

test("a column is shuffled across batches, with its second look-ups, even where the rows are sorted by label", async () => {
  const sample = sampleOf([batchOf(2000, 0), batchOf(2000, 1)]);
  const [{ columns }] = await sampleImportance(sample, SCHEMA, { parameters: 10, trainedRows: 0, isNative: true });
  // Half of the rows get the other class's tags, which moves their loss from softplus(-2) to softplus(2).
  expect(columns[0].name).toBe("tags");
  expect(Math.abs(columns[0].increase - 1)).toBeLessThan(3 * columns[0].error);
  expect(columns[0].error).toBeCloseTo(1 / Math.sqrt(4000), 3);
  expect(columns.slice(1)).toEqual(["idle", "other"].map((name) => ({ name, increase: 0, error: 0 })));
});

test("its cost follows the run's, and ranks with different rows score equally often", async () => {
  const huge = { parameters: 1e9, isNative: true };
  const samples = [2048, 700, 0].map((rows) => sampleOf([0, 1, 0, 1].map((label) => batchOf(rows, label))));
  for (const sample of samples) await sampleImportance(sample, SCHEMA, { ...huge, trainedRows: 200_000 });
  expect(samples.map(({ calls }) => calls)).toEqual([12, 12, 12]);
  expect(samples[0].rows).toBe(20_000);
  expect(await sampleImportance(samples[0], SCHEMA, { ...huge, trainedRows: 1000 })).toEqual([]);
});

test("the profile lists the largest part first", () => {
  expect(describeProfile({ stages: { reading: 1, network: 3 } }, 500)).toEqual([
    "Where the time went, over 500 steps:",
    "  stage      seconds  ms a step      share",
    "  network      3.000      6.000      75.0%",
    "  reading      1.000      2.000      25.0%",
    "  total        4.000      8.000     100.0%",
  ]);
});
