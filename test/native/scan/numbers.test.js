import { expect, test } from "vitest";
import { NumberKind } from "../../../dist/native/scan/constants.js";
import { expectAgreement, range, seeded } from "../support.js";

const NAN = Number.NaN;
const { plain, log, standardize, isMissing, logBucket, edgeBucket } = NumberKind;

/**
 * Each output is [kind, 1 if a missing number is 0, ...constants], and all read the same values. They follow one dense
 * column and three ids that are there already.
 */
function encoded(wanted, values) {
  const rows = values.length;
  const buckets = wanted.filter(([kind]) => kind >= logBucket).length;
  const denseWidth = 1 + wanted.length - buckets;
  const constants = [];
  const outputs = wanted.flatMap(([kind, readsZero, ...own], at) => [
    kind,
    at,
    readsZero,
    constants.length,
    constants.push(...own),
  ]);
  const args = {
    rows,
    numbers: Float32Array.from(values.flatMap((value) => wanted.map(() => value))),
    numberCount: wanted.length,
    outputs: Int32Array.from(outputs),
    constants: new Int32Array(Float64Array.from(constants).buffer),
    denseWidth,
    firstDense: 1,
  };
  return expectAgreement("numbers", (kernels) => {
    const dense = new Float32Array(rows * denseWidth).fill(7);
    const [offsets, ids] = [new Int32Array(rows * buckets + 1).fill(3), new Int32Array(6 + 2 * rows * buckets).fill(7)];
    kernels.encodeNumbers({ ...args, dense, offsets, ids });
    return { dense, offsets, ids };
  });
}

test("transforms and buckets give their documented values", () => {
  const wanted = [
    [logBucket, 1],
    [log, 1],
    [edgeBucket, 0, 0, 5],
    [standardize, 0, 2, 4],
    [isMissing, 0],
  ];
  const { dense, offsets, ids } = encoded(wanted, [NAN, -9, 5, 97]);
  const rows = [7, Math.log(3), 0, 1, 7, 0, -2.75, 0, 7, Math.log(8), 0.75, 0, 7, Math.log(100), 10, 0];
  expect(dense).toEqual(Float32Array.from(rows));
  expect([...offsets]).toEqual(range(9).map((bag) => 3 + bag));
  expect([...new BigInt64Array(ids.buffer, 24)].map(Number)).toEqual([2, 0, 8, 42, -1, 0, 2, 2]);
});

test("every kind agrees with its reference to the bit, on counts, fractions and extremes", () => {
  const random = seeded(31);
  const edges = [[], [0], [-1, 0.1], range(37).map((i) => i ** 3 / 7)];
  const wanted = [0, 1].flatMap((readsZero) => [
    ...edges.map((some) => [edgeBucket, readsZero, ...some.map(Math.fround)]),
    ...[plain, log, isMissing, logBucket].map((kind) => [kind, readsZero]),
    [standardize, readsZero, 0.1, 33.3],
  ]);
  const extremes = [NAN, -0, 0.1, -2, -2.5, 3e38, -3e38, 1e-30, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  // More values than the native table of logarithms holds, and some of them twice.
  const counts = range(9000).map((i) => (i % 3 ? i : random.word() / 2 ** random.below(32)));
  encoded(wanted, [...extremes, ...counts, ...counts.slice(0, 300), ...extremes]);
});
