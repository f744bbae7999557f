import { describe, expect, test } from "vitest";
import { encodeCalls, Flag, Op, Scope } from "../../dist/native/dense/plan.js";
import { backEnds, expectAgreement, expectClose, range, seeded } from "./support.js";

const GAP = 1_234_567;
const WIDTHS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 129];
const DEPTHS = [...WIDTHS, 239, 240, 241, 383, 384, 385, 769];
const ROWS = [0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 17];
const LARGE = [
  [200, 70, 70],
  [530, 50, 9],
  [50, 530, 9],
  [50, 20, 530],
  [160, 128, 33],
  [45, 51, 100],
  [64, 48, 130],
];
const VECTORS = [0, 1, 2, 5, 6, 7, 8, 9, 15, 16, 17, 18, 27, 33, 64, 65, 66];

// Each op's operands. One with a `height` does not have a row for each row of the batch.
const out = (columns) => ({ columns, written: true });
const maybe = (columns) => ({ columns, optional: true });
const addend = (columns) => ({ ...maybe(columns), addend: true });
const laneSum = (height, columns) => ({ ...out(columns), height, scope: Scope.lane });
const shared = (height, columns) => ({ columns, height, scope: Scope.shared });
const pairs = (width) => (width * Math.max(0, width - 1)) / 2;
const OPERANDS = {
  product: (w, d, flags) => [out(w), d, flags & Flag.transposed ? shared(w, d) : shared(d, w), addend(w), maybe(w)],
  weightGradient: (w, d) => [laneSum(d, w), { ...laneSum(1, w), optional: true }, d, w],
  multiplyAdd: (w) => [out(w), w, maybe(w), addend(w)],
  mask: (w) => [out(w), w],
  rowSum: (w) => [out(1), w],
  spread: (w) => [out(w), 1, addend(w)],
  dots: (w, d) => [out(pairs(w)), w * d],
  dotsGradient: (w, d) => [out(w * d), w * d, pairs(w), addend(w * d)],
  loss: (w) => [out(w), out(w), w, w, w],
  sigmoid: (w) => [out(w), w],
  sigmoidGradient: (w) => [out(w), w, w, addend(w)],
  softmax: (w) => [out(w), w],
  softmaxGradient: (w) => [out(w), w, w, addend(w)],
  mix: (w, d) => [out(w), d, w * d],
  mixWeightsGradient: (w, d) => [out(d), w * d, w, addend(d)],
  mixVectorsGradient: (w, d) => [out(w * d), d, w, addend(w * d)],
  dropout: (w) => [out(w), w, 1, addend(w)],
};

/** One call whose operands lie among gaps. Any of them may end the arena, where the sanitizer guards it. */
function makeCall(name, width, depth, rows, random) {
  const lanes = random.pick([1, 1, 2, 3]);
  const flags = random.below(2 * Flag.mixed);
  // The share of values that are kept; with few enough, the products skip the others.
  const kept = random.pick([1, 1, 0.4, 0.1, 0.1]);
  // The share of columns that are zero in every row, which the products leave out.
  const unused = random.pick([0, 0, 0.4, 0.9, 1]);
  const shapes = OPERANDS[name](width, depth, flags).map((shape) =>
    typeof shape === "number" ? { columns: shape } : shape,
  );
  const laneSize = (depth + 1) * (width + 3) + width + 16;
  const [operands, regions] = [[], []];
  const first = random.below(shapes.length);
  let end = 0;
  for (const slot of shapes.map((_, i) => (first + i) % shapes.length)) {
    const { columns, scope = Scope.batch, height = rows, optional, written } = shapes[slot];
    const role = !optional ? "own" : random.pick(["absent", "own", ...(shapes[slot].addend ? ["out", "bias"] : [])]);
    if (role === "absent" || role === "out") {
      operands[slot] = role;
      continue;
    }
    const [offset, stride] = [end + random.below(4), role === "bias" ? 0 : columns + random.below(4)];
    operands[slot] = { scope: role === "bias" ? Scope.shared : scope, offset, stride };
    const used = range(columns).map(() => scope !== Scope.batch || written || random.below(10) >= 10 * unused);
    for (const lane of range(scope === Scope.lane ? lanes : 1)) {
      for (const row of range(height)) regions.push([offset + lane * laneSize + row * stride, used, written]);
    }
    end = offset + (scope === Scope.lane ? (lanes - 1) * laneSize : 0) + Math.max(0, height - 1) * stride + columns;
  }
  const arena = new Float32Array(end).fill(GAP);
  const writable = new Uint8Array(end);
  for (const [start, used, written] of regions) {
    arena.set(
      random.quarters(used.length).map((value, column) => (used[column] && random.below(10) < 10 * kept ? value : 0)),
      start,
    );
    if (written) writable.fill(1, start, start + used.length);
  }
  const resolved = operands.map((one) => (one === "absent" ? undefined : one === "out" ? operands[0] : one));
  const call = { op: Op[name], width, depth, flags, operands: resolved };
  return {
    call,
    args: {
      arena,
      rows,
      tileRows: random.pick([1, 5, 6, 7, 192, 600]),
      lanes,
      workers: random.pick([1, 2, 3]),
      laneSize,
    },
    writable,
  };
}

function shapesOf(name, random) {
  const [widths, depths] = name.startsWith("dots")
    ? [VECTORS, WIDTHS]
    : [WIDTHS, name.startsWith("mix") ? VECTORS.slice(0, 8) : DEPTHS];
  if (OPERANDS[name].length === 1) return widths.flatMap((width) => [0, 1, 6, 7, 13].map((rows) => [width, 0, rows]));
  const rows = name.startsWith("dots") ? [0, 1, 2, 3] : ROWS;
  return [
    ...widths.flatMap((width) => depths.map((depth) => [width, depth, random.pick(rows)])),
    ...[15, 16, 17, 63, 64, 65, 383, 384, 385].map((size) => [5, 3, size]),
    ...(name.startsWith("dots") ? [[3, 385, 2]] : [383, 384, 385].map((size) => [size, 7, 7])),
    // Several strips, bands and parts of the depth, each with a remainder.
    ...(/^(product|weightGradient)$/.test(name) ? range(4).flatMap(() => LARGE) : []),
  ];
}

describe("runPlan", () => {
  test.each(Object.keys(Op))("%s agrees with its twin, and writes only its output", (name) => {
    const random = seeded(Op[name]);
    for (const shape of shapesOf(name, random)) {
      const { call, args, writable } = makeCall(name, ...shape, random);
      const what = `width, depth and rows ${shape}`;
      const run = (kernels) => {
        const arena = args.arena.slice();
        const flags = kernels.multipliesBf16 ? call.flags : call.flags & ~Flag.mixed;
        kernels.runPlan({ ...args, arena, calls: encodeCalls([{ ...call, flags }]) });
        return { arena };
      };
      const { arena } = expectAgreement(what, run, { arena: /^(loss|sigmoid|softmax|dropout)$/.test(name) ? 1e-6 : 0 });
      const stray = arena.findIndex((value, i) => !writable[i] && value !== args.arena[i]);
      expect(stray, what).toBe(-1);
    }
  });

  const at = (offset, stride) => ({ scope: Scope.batch, offset, stride });
  const runOnce = (kernels, arena, call, rows, tileRows = 6) =>
    kernels.runPlan({ arena, calls: encodeCalls([call]), rows, tileRows, lanes: 1, workers: 1, laneSize: 0 });

  test("the loss of an extreme logit is finite", () => {
    for (const kernels of backEnds) {
      const arena = Float32Array.of(0, 0, 200, 0, 1, 0, 0, -200, 1, 1, 0, 0, 0, 1, 2);
      runOnce(kernels, arena, { op: Op.loss, width: 1, operands: range(5).map((i) => at(i, 5)) }, 3);
      const results = range(3).flatMap((row) => [arena[5 * row], arena[5 * row + 1]]);
      expectClose(results, [200, 1, 200, -1, 2 * Math.LN2, -1], 1e-6);
    }
  });

  test("NaN passes through ReLU, so that a diverged run shows", () => {
    for (const kernels of backEnds) {
      const arena = new Float32Array(64).fill(1).fill(Number.NaN, 17, 18);
      const operands = [at(0, 17), at(17, 1), { scope: Scope.shared, offset: 32, stride: 0 }];
      runOnce(kernels, arena, { op: Op.product, width: 17, depth: 1, flags: Flag.relu, operands }, 1);
      expectClose(arena.subarray(0, 17), Array(17).fill(Number.NaN));
    }
  });

  test("a tile far taller than the batch takes no memory of its own", () => {
    for (const kernels of backEnds) {
      const arena = Float32Array.of(0, 2, 3);
      const operands = [{ scope: Scope.lane, offset: 0, stride: 1 }, undefined, at(1, 1), at(2, 1)];
      runOnce(kernels, arena, { op: Op.weightGradient, width: 1, depth: 1, operands }, 1, 2 ** 31 - 1);
      expect(arena[0]).toBe(6);
    }
  });
});
