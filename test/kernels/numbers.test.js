import { expect, test } from "vitest";
import { numberOutputs } from "../../dist/features/numbers.js";
import { expectAgreement, range, seeded } from "./support.js";

const NAN = Number.NaN;

/** Every feature reads the same values. The bucket ids follow three ids that are there already. */
function encoded(features, values) {
  const rows = values.length;
  const buckets = features.filter(({ edges }) => edges).length;
  const width = features.reduce((sum, { transform, missing }) => sum + (transform ? 1 + (missing === "own") : 0), 0);
  const numbers = Float32Array.from(values.flatMap((value) => features.map(() => value)));
  return expectAgreement("numbers", (kernels) => {
    const dense = new Float32Array(rows * width).fill(7);
    const [offsets, ids] = [new Int32Array(rows * buckets + 1).fill(3), new Int32Array(6 + 2 * rows * buckets).fill(7)];
    const outputs = numberOutputs(features);
    kernels.encodeNumbers({ rows, numbers, numberCount: features.length, dense, offsets, ids, ...outputs });
    return { dense, offsets, ids };
  });
}

test("transforms and buckets give their documented values", () => {
  const { dense, offsets, ids } = encoded(
    [
      { transform: { kind: "log" }, edges: "log" },
      { transform: { kind: "standardize", mean: 2, deviation: 4 }, missing: "own", edges: [0, 5] },
    ],
    [NAN, -9, 5, 97],
  );
  const rows = [Math.log(3), 0, 1, 0, -2.75, 0, Math.log(8), 0.75, 0, Math.log(100), 10, 0];
  expect(dense).toEqual(Float32Array.from(rows));
  expect([...offsets]).toEqual(range(9).map((bag) => 3 + bag));
  expect([...new BigInt64Array(ids.buffer, 24)].map(Number)).toEqual([2, 0, 8, 42, -1, 0, 2, 2]);
});

test("every kind agrees with its twin to the bit, on counts, fractions and extremes", () => {
  const random = seeded(31);
  const edges = [[], [0], [-1, 0.1], range(37).map((i) => i ** 3 / 7), "log"];
  const transforms = [{ kind: "none" }, { kind: "log" }, { kind: "standardize", mean: 0.1, deviation: 33.3 }];
  const features = [undefined, "zero", "own"].flatMap((missing) => [
    ...edges.map((some) => ({ edges: some, missing })),
    ...transforms.map((transform) => ({ transform, missing })),
  ]);
  const extremes = [NAN, -0, 0.1, -2, -2.5, 3e38, -3e38, 1e-30, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  // More values than the native table of logarithms holds, and some of them twice.
  const counts = range(9000).map((i) => (i % 3 ? i : random.word() / 2 ** random.below(32)));
  encoded(features, [...extremes, ...counts, ...counts.slice(0, 300), ...extremes]);
});
