import { describe, expect, test } from "vitest";
import { asFloats } from "../../../dist/base/arrays.js";
import { Update } from "../../../dist/native/dense/constants.js";
import { recordWords, weightWords } from "../../../dist/native/table/embeddings.js";
import { joined, makeStore } from "../inputs.js";
import { backEnds, expectAgreement, expectClose, nativeTest, range, ruleOf, SLOT_COUNTS, seeded } from "../support.js";

const WIDTHS = [1, 2, 3, 8, 15, 16, 17, 65];
const shapesOf = (slots) => WIDTHS.flatMap((width) => [false, true].map((bf16) => ({ width, slots, bf16 })));

/** New embeddings in scattered slots over pages of junk, among places that are absent, waiting or on disk. */
function initialized(kernels, shape, count, deviation = 0.01) {
  const random = seeded(5);
  const store = makeStore(kernels, shape, 2 * count + 4, count > 100 ? 8 : 3);
  for (const view of store.views) asFloats(view).fill(0.123);
  const places = Int32Array.from(range(count), (i) => (i % 7 === 3 ? random.pick([0, 1, -9]) : 2 * (count - i)));
  const keys = Int32Array.from(range(count).flatMap((i) => [i >> 2, i & 2 ? -1 : 0, i & 1]));
  const selection = { store, places, keys, seeds: Int32Array.of(-5, 2 ** 31 - 1) };
  kernels.initEmbeddings({
    ...selection,
    deviation,
    slotStarts: random.floats(shape.slots * shape.width).map(Math.abs),
  });
  return selection;
}

function gathered(kernels, { store, places }) {
  const values = new Float32Array(places.length * store.width).fill(9);
  kernels.gatherEmbeddings({ store, places, values });
  return values;
}

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

describe("initEmbeddings and gatherEmbeddings", () => {
  nativeTest.each([0, 1, 2])("give the same bits on every back end, with %i slots", (slots) => {
    for (const shape of shapesOf(slots)) {
      for (const count of [0, 1, shape.width === 65 ? 600 : 30]) {
        expectAgreement(JSON.stringify({ ...shape, count }), (kernels) => {
          const selection = initialized(kernels, shape, count);
          return { pages: joined(selection.store.views), values: gathered(kernels, selection) };
        });
      }
    }
  });

  test.each([false, true])("give unrelated embeddings of mean 0 and deviation 0.01 (bf16: %s)", (bf16) => {
    const { values, places } = expectAgreement("rows", (kernels) => {
      const selection = initialized(kernels, { width: 32, slots: 0, bf16 }, 3000);
      return { values: gathered(kernels, selection), places: selection.places };
    });
    const drawn = values.filter((_, i) => places[i >> 5] >= 2);
    expect(values.some((value, i) => places[i >> 5] < 2 && value !== 0)).toBe(false);
    expect(Math.abs(mean(drawn))).toBeLessThan(1.5e-4);
    expect(Math.sqrt(mean(drawn.map((value) => value * value)))).toBeCloseTo(0.01, 3.7);
    for (const lag of [1, 32, 64, 128]) {
      const correlation = mean(drawn.subarray(lag).map((value, i) => value * drawn[i])) / 1e-4;
      expect(Math.abs(correlation)).toBeLessThan(0.015);
    }
  });
});

describe("updateEmbeddings", () => {
  nativeTest.each(Object.keys(Update))("agrees with its reference on %s", (name) => {
    for (const shape of shapesOf(SLOT_COUNTS[name])) {
      const { width } = shape;
      for (const columns of [{}, { to: width - 1 }, { from: width - 1 }]) {
        const run = (kernels) => {
          const selection = initialized(kernels, shape, width === 65 ? 300 : 20, 0.3);
          const gradient = seeded(6).floats(selection.places.length * width);
          const rule = ruleOf(Update[name]);
          kernels.updateEmbeddings({ ...selection, rule, gradient, from: 0, to: width, ...columns, step: 3 });
          const { store } = selection;
          const everywhere = Int32Array.from(range(store.views.length << store.pageShift));
          const [records, words] = [joined(store.views), recordWords(shape)];
          for (let at = 0; at < records.length; at += words) records.fill(0, at, at + weightWords(shape));
          const slots = asFloats(records);
          return { weights: gathered(kernels, { store, places: everywhere }), slots };
        };
        // A last-bit difference can tip bfloat16's rounding; the next test checks its noise exactly.
        const tolerances = { weights: shape.bf16 ? 2 ** -7 : 2e-6, slots: 1e-5 };
        expectAgreement(JSON.stringify({ ...shape, ...columns }), run, tolerances);
      }
    }
  });

  test("rounds bfloat16 alike everywhere, and without bias", () => {
    const nudge = 2 ** -12;
    const { moves } = expectAgreement("rounding", (kernels) => {
      const selection = initialized(kernels, { width: 33, slots: 0, bf16: true }, 400, 1);
      const before = gathered(kernels, selection);
      const update = { rule: ruleOf(Update.sgd, { rate: 1, decay: 0 }), gradient: before.map(() => -nudge) };
      for (const step of range(16)) {
        kernels.updateEmbeddings({ ...selection, ...update, from: 0, to: 5, step });
        kernels.updateEmbeddings({ ...selection, ...update, from: 5, to: 33, step });
      }
      const moves = gathered(kernels, selection).map((value, i) => value - before[i]);
      return { moves: moves.filter((_, i) => Math.abs(before[i]) > 0.5) };
    });
    // Each nudge is at most an eighth of these weights' spacing: rounding to nearest would lose them all.
    expect(mean(moves) / (16 * nudge)).toBeCloseTo(1, 1);
  });
});

nativeTest.each(["readRecords", "writeRecords"])("%s agrees with its reference", (name) => {
  for (const shape of shapesOf(2)) {
    const words = recordWords(shape);
    for (const part of [{}, { from: 1 }, { to: 1 }, { to: 0 }]) {
      expectAgreement(JSON.stringify({ ...shape, ...part }), (kernels) => {
        const selection = initialized(kernels, shape, shape.width === 65 ? 200 : (shape.width - 1) * 2);
        const buffer = seeded(7).words(selection.places.length * (words + 1));
        kernels[name]({ ...selection, from: 0, to: words, ...part, buffer, stride: words + 1 });
        return { buffer, pages: joined(selection.store.views) };
      });
    }
  }
});

test("a moved page keeps its embeddings, and a replaced one starts at zero", () => {
  for (const kernels of backEnds) {
    const store = makeStore(kernels, { width: 1, slots: 0, bf16: false }, 16);
    asFloats(store.views[0]).fill(5);
    store.pages.move(0, 1);
    store.pages.allocate(0, 8);
    expectClose(gathered(kernels, { store, places: Int32Array.of(2, 8, 15) }), [0, 5, 5]);
  }
});
