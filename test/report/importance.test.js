import { expect, test } from "vitest";
import { logLoss } from "../../dist/base/logits.js";
import { sampleImportance } from "../../dist/report/importance.js";
import { describeProfile } from "../../dist/report/profile.js";
import { assemble, inputColumnsOf, withRotated } from "../../dist/report/sample.js";
import { idFeature, listFeature, numberFeature, schemaOf } from "../features/support.js";

const FEATURES = [numberFeature("idle"), listFeature("tags"), idFeature("other")];
const SCHEMA = schemaOf([...FEATURES, listFeature("again", { inputs: ["tags"] })], { labels: ["y"] });
const TASK = { name: "y", width: 1, loss: (scores, at, label) => logLoss(scores[at], label) };
const MODEL = { schema: SCHEMA, tasks: [TASK] };

/** `tags`, and the second feature made from it, hold two ids where the label is 1, and none elsewhere. */
function batchOf(rows, label) {
  const lengths = [2 * label, 1, 2 * label].flatMap((length) => Array(rows).fill(length));
  let end = 0;
  const offsets = Int32Array.from([0, ...lengths], (length) => (end += length));
  const dense = Float32Array.from({ length: rows }, (_, row) => row);
  const labels = new Float32Array(rows).fill(label);
  return { rows, labels, labelWeights: new Float32Array(), dense, offsets, ids: new Int32Array(2 * end).fill(7) };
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
  const schema = schemaOf([numberFeature("a", { missing: "own" }), ...FEATURES]);
  const batch = {
    rows: 3,
    labels: Float32Array.of(0, 1, 0),
    labelWeights: new Float32Array(),
    dense: Float32Array.of(1, 0, 10, 0, 1, 20, 3, 0, 30),
    ids: Int32Array.from([1, 2, 3, 7, 8, 9].flatMap((id) => [id, -id])),
    offsets: Int32Array.of(0, 0, 1, 3, 4, 5, 6),
  };
  const reversed = assemble(
    schema,
    [2, 1, 0].map((row) => ({ batch, row })),
  );
  const [a, , tags] = inputColumnsOf(schema).map((column) => withRotated(reversed, column));
  expect([...a.dense]).toEqual([0, 1, 30, 1, 0, 20, 3, 0, 10]);
  expect([...a.ids]).toEqual([2, 3, 1, 9, 8, 7].flatMap((id) => [id, -id]));
  expect([...tags.ids]).toEqual([1, 2, 3, 9, 8, 7].flatMap((id) => [id, -id]));
  expect([...tags.offsets]).toEqual([0, 1, 1, 3, 4, 5, 6]);
});

test("a column is shuffled across batches, with all its features, even where the rows are sorted by label", async () => {
  const sample = sampleOf([batchOf(2000, 0), batchOf(2000, 1)]);
  const [{ columns }] = await sampleImportance(sample, MODEL, { parameters: 10, trainedRows: 0, isNative: true });
  // Half of the rows get the other class's tags, which moves their loss from softplus(-2) to softplus(2).
  expect(columns[0].name).toBe("tags");
  expect(Math.abs(columns[0].increase - 1)).toBeLessThan(3 * columns[0].error);
  expect(columns[0].error).toBeCloseTo(1 / Math.sqrt(4000), 3);
  expect(columns.slice(1)).toEqual(["idle", "other"].map((name) => ({ name, increase: 0, error: 0 })));
});

test("a row counts in the importance once for each of its impressions", async () => {
  const labels = [{ name: "y", values: { kind: "number" }, outOf: "impressions" }];
  const weighted = (rows, label, weight) => ({
    ...batchOf(rows, label),
    labelWeights: new Float32Array(rows).fill(weight),
  });
  const sample = sampleOf([weighted(3000, 0, 1), weighted(1000, 1, 9)]);
  const size = { parameters: 10, trainedRows: 0, isNative: true };
  const [{ columns }] = await sampleImportance(sample, { ...MODEL, schema: { ...SCHEMA, labels } }, size);
  // The loss rises by 2 in a quarter of the negatives, and in three quarters of the positives, which have 3/4 of the weight.
  expect(Math.abs(columns[0].increase - 2 * (1 / 16 + 9 / 16))).toBeLessThan(3 * columns[0].error);
  expect(columns[0].error).toBeLessThan(0.03);
});

test("its cost follows the run's, and ranks with different rows score equally often", async () => {
  const huge = { parameters: 1e9, isNative: true };
  const samples = [2048, 700, 0].map((rows) => sampleOf([0, 1, 0, 1].map((label) => batchOf(rows, label))));
  for (const sample of samples) await sampleImportance(sample, MODEL, { ...huge, trainedRows: 200_000 });
  expect(samples.map(({ calls }) => calls)).toEqual([12, 12, 12]);
  expect(samples[0].rows).toBe(20_000);
  expect(await sampleImportance(samples[0], MODEL, { ...huge, trainedRows: 1000 })).toEqual([]);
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
