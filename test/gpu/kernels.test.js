// The kernels that are no op's, and sizes that a graph on its references would be too slow for.
import { expect, onTestFinished, test } from "vitest";
import { DeviceMemory } from "../../dist/backend/gpu/device/memory.js";
import { pool, Unpooling } from "../../dist/backend/gpu/kernels/bags.js";
import { copyRows, readRows } from "../../dist/backend/gpu/kernels/copy.js";
import { multiply, multiplyInParts } from "../../dist/backend/gpu/kernels/matmul.js";
import { UPDATE } from "../../dist/backend/gpu/kernels/records.js";
import { sampledSoftmax } from "../../dist/backend/gpu/kernels/sampled-softmax.js";
import { sumColumns } from "../../dist/backend/gpu/kernels/sums.js";
import { readBands, writeBands } from "../../dist/embedding/device/bands.js";
import { Update } from "../../dist/native/dense/constants.js";
import { packLookups } from "../../dist/native/table/bags.js";
import { Combiner } from "../../dist/native/table/constants.js";
import { expectClose, range, reference, seeded } from "../native/support.js";
import { expectNear, theGpu } from "./support.js";

async function workspace(maxWords) {
  const memory = new DeviceMemory(await theGpu(maxWords));
  onTestFinished(() => memory.release());
  const matrix = (values, stride) => {
    const view = memory.create(stride, values.length);
    memory.gpu.write(view, values);
    return view;
  };
  return { memory, matrix, random: seeded(1) };
}

const LAYOUTS = [
  [false, false],
  [false, true],
  [true, false],
];

// The sizes choose each of the three tiles, and a depth that is split.
test.each([
  [125, 37, 250],
  [190, 21, 61],
  [7, 801, 5],
  [1, 1, 1],
  [3, 0, 2],
])("a matmul of %i × %i × %i is exact in every layout", async (height, depth, width) => {
  const { memory, matrix, random } = await workspace();
  const [a, b, before] = [height * depth, depth * width, height * width].map(random.quarters);
  for (const [isLeft, isRight] of LAYOUTS) {
    const expected = before.map((total, at) => {
      const [i, j] = [Math.floor(at / width), at % width];
      for (let k = 0; k < depth; k++)
        total += a[isLeft ? k * height + i : i * depth + k] * b[isRight ? j * depth + k : k * width + j];
      return total;
    });
    const left = { view: matrix(a, isLeft ? height : depth), transposed: isLeft };
    const right = { view: matrix(b, isRight ? depth : width), transposed: isRight };
    const out = matrix(before, width);
    multiplyInParts(memory, { left, right, height, depth, width }, { out, accumulates: true });
    expectClose(await readRows(memory, out, height, width), expected);
  }
});

test("a row's product has the same bits in a batch that is large enough for other tiles", async () => {
  const { memory, matrix, random } = await workspace();
  const [depth, width] = [19, 128];
  const [left, right] = [
    { view: matrix(random.floats(depth), 0) },
    { view: matrix(random.floats(depth * width), width) },
  ];
  const lastRows = [1, 2 ** 13, 2 ** 15].map((height) => {
    const out = memory.create(width, height * width);
    multiply(memory, { left, right, height, depth, width }, { out });
    return readRows(memory, { ...out, offset: (height - 1) * width }, 1, width);
  });
  const [alone, ...others] = await Promise.all(lastRows);
  expect(new Set(alone).size).toBe(width);
  expect(others).toEqual([alone, alone]);
});

test("a dispatch of more workgroups than one dimension holds, and a sum over all its rows", async () => {
  const { memory, matrix } = await workspace();
  const [rows, width] = [65_537, 256];
  const [all, out] = [memory.create(width, rows * width), memory.create(width, width)];
  copyRows(memory, matrix(new Float32Array(width).fill(1), 0), all, rows, width);
  sumColumns(memory, { ...all, offset: width - 2 }, rows, 2, { out });
  expectClose(await readRows(memory, out, 1, 2), [rows, rows]);
});

test.each([0, 1, 300])("pooling and its gradient on %i rows, with ids that fill many chunks", async (rows) => {
  const { memory, matrix, random } = await workspace();
  const [keys, rowWidth, stride] = [40, 7, 17];
  const offsets = new Int32Array(4 * rows + 1);
  for (let bag = 0; bag < 4 * rows; bag++) offsets[bag + 1] = offsets[bag] + random.below(4);
  const inverse = Int32Array.from(range(offsets.at(-1)), () =>
    random.below(2) ? random.below(2) : random.below(keys - 1),
  );
  const lookups = packLookups(
    Object.values(Combiner).map((combiner, at) => ({ table: 0, feature: 3 - at, combiner, column: 1 + 5 * at })),
  );
  const bags = { rows, offsets, inverse, lookups, weights: random.floats(inverse.length), from: 1, to: 6 };
  const [values, pooled] = [random.floats(keys * rowWidth), new Float32Array(rows * stride)];
  const [ofValues, ofPooled] = [matrix(values, rowWidth), matrix(pooled, stride)];
  pool(memory, bags, ofValues, ofPooled);
  new Unpooling(memory, reference).add(bags, ofPooled, ofValues, keys);
  const args = { ...bags, values, rowWidth, pooled, stride };
  reference.pool(args);
  reference.unpool({ ...args, starts: Int32Array.of(0, keys), clear: false });
  expectNear(await readRows(memory, ofPooled, rows, stride), pooled, 1e-6, "pooled");
  expectNear(await readRows(memory, ofValues, keys, rowWidth), values, 1e-5, "sums");
});

test.each([
  [70, 45, undefined],
  [70, 45, 1024],
  [1, 1, undefined],
  [0, 3, undefined],
])(
  "the sampled softmax of %i queries and %i candidates, in buffers of %s words",
  async (count, candidates, maxWords) => {
    const { memory, matrix, random } = await workspace(maxWords);
    const dim = 6;
    const args = {
      dim,
      queries: random.floats(count * dim).map((value) => 9 * value),
      candidates: random.floats(candidates * dim),
      targets: Int32Array.from(range(count), () => random.below(candidates)),
      weights: Float32Array.from(range(count), (query) => (query % 5 === 4 ? 0 : 1 + random.below(3))),
      corrections: random.floats(candidates),
      masked: Int32Array.from(range(200), () => random.below(candidates + 9) - 1),
      maskRanges: Int32Array.from(range(count).flatMap((query) => [query, query + random.below(40)])),
      queryGradients: new Float32Array(count * dim),
      candidateGradients: new Float32Array(candidates * dim),
    };
    const names = ["queries", "candidates", "queryGradients", "candidateGradients"];
    const views = Object.fromEntries(names.map((name) => [name, matrix(args[name], dim)]));
    expectClose([await sampledSoftmax(memory, { ...args, ...views })], [reference.sampledSoftmax(args)], 1e-5);
    for (const name of names.slice(2))
      expectNear(await readRows(memory, views[name], args[name].length / dim, dim), args[name], 2e-5, name);
  },
);

test.each([0, 10, 50])("embeddings of %i keys go to the device and back, in bands of columns", async (rows) => {
  const { memory, random } = await workspace(160);
  const values = random.floats(50 * 7);
  const bands = writeBands(memory, values, rows, 7);
  expect(bands.map(({ width }) => width)).toEqual(rows === 50 ? [3, 3, 1] : [7]);
  for (const { view, width, firstColumn } of bands) {
    const columns = range(rows).flatMap((row) => range(width).map((at) => values[7 * row + firstColumn + at]));
    expectClose(await readRows(memory, view, rows, width), columns);
  }
  expect(await readBands(memory.gpu, bands)).toEqual(values.subarray(0, rows * 7));
});

test("a bf16 weight that becomes NVIDIA's NaN stays NaN", async () => {
  const { memory, matrix } = await workspace();
  const page = matrix(new Int32Array(1), 1);
  const gradients = matrix(Int32Array.of(0x7fffffff, 0x7fffffff), 2);
  const record = { dim: 2, weightWords: 1, isBf16: 1, start: 0, end: 2, salt: 1 };
  const pairs = matrix(Int32Array.of(0, 0), 2);
  const rule = { update: Update.sgd, rate: 1, scale: 1 };
  memory.gpu.run(UPDATE, 1, { ...record, ...rule, page, gradients, pairs, rows: 1, width: 1 });
  const halves = new Uint16Array(await memory.gpu.read(page, 1));
  expect([...new Float32Array(Uint32Array.from(halves, (half) => half << 16).buffer)]).toEqual([
    Number.NaN,
    Number.NaN,
  ]);
});
