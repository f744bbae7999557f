// Tables of label counts. An id's row is its `dim` totals, and then the same for each of the `FOLDS` folds.
import { hashId, mix32, randomWord } from "../hash.js";
import type { ArrayPages } from "../pages.js";
import { type Bags, KEY_WORDS } from "./bags.js";
import { FOLDS, Key, Lookup, Place } from "./constants.js";
import type { PagedEmbeddings } from "./embeddings.js";

export interface FoldArgs extends Bags {
  /** Each row's fold. */
  folds: Int32Array;
  dim: number;
  /** `[keys, (1 + FOLDS) * dim]`. */
  values: Float32Array;
  /** `[rows, stride]`. */
  pooled: Float32Array;
  stride: number;
}

/** `column` is the look-up's, and `valueAt` is where the id's row starts in `values`. */
function forEachId(args: FoldArgs, visit: (row: number, column: number, valueAt: number) => void): void {
  const { rows, lookups, offsets, inverse, dim } = args;
  for (let lookup = 0; lookup < lookups.length; lookup += Lookup.length) {
    for (let row = 0, bag = lookups[lookup + Lookup.feature] * rows; row < rows; row++, bag++) {
      for (let i = offsets[bag]; i < offsets[bag + 1]; i++)
        visit(row, lookups[lookup + Lookup.column], inverse[i] * (1 + FOLDS) * dim);
    }
  }
}

/**
 * Sums the counts of each bag's ids over every fold but the row's own. Subtracting that fold from the totals would
 * leave a trace of the row's label in the rounding. The sums are scaled up to the size of the totals, which scoring reads.
 */
export function poolOtherFolds(args: FoldArgs): void {
  const { rows, lookups, folds, dim, values, pooled, stride } = args;
  for (let lookup = 0; lookup < lookups.length; lookup += Lookup.length) {
    for (let row = 0, at = lookups[lookup + Lookup.column]; row < rows; row++, at += stride)
      pooled.fill(0, at, at + dim);
  }
  forEachId(args, (row, column, valueAt) => {
    for (let fold = 0; fold < FOLDS; fold++) {
      if (fold === folds[row]) continue;
      for (let j = 0; j < dim; j++) pooled[row * stride + column + j] += values[valueAt + (1 + fold) * dim + j];
    }
  });
  for (let lookup = 0; lookup < lookups.length; lookup += Lookup.length) {
    for (let row = 0, at = lookups[lookup + Lookup.column]; row < rows; row++, at += stride)
      for (let j = 0; j < dim; j++) pooled[at + j] *= Math.fround(FOLDS / (FOLDS - 1));
  }
}

/** Adds the first `dim` values of each row of `pooled` to its ids' totals in `values`, and to its fold there. */
export function sumByFold(args: FoldArgs): void {
  const { folds, dim, values, pooled, stride } = args;
  forEachId(args, (row, _, valueAt) => {
    for (let j = 0; j < dim; j++) {
      values[valueAt + j] += pooled[row * stride + j];
      values[valueAt + (1 + folds[row]) * dim + j] += pooled[row * stride + j];
    }
  });
}

export interface AddCountsArgs {
  /** Of float32 weights. */
  store: PagedEmbeddings;
  places: Int32Array;
  keys: Int32Array;
  /** `[places, width]`. */
  sums: Float32Array;
  step: number;
}

const double = new Float64Array(1);
const doubleWords = new Uint32Array(double.buffer);
/** The bits that a float32 lacks of a double's mantissa. */
const DROPPED = 2 ** 29 - 1;

/**
 * Adds `sums` to the rows that are in memory. A sum that float32 cannot hold is rounded stochastically, by (id, step,
 * column): rounded to nearest, a count would stop at 2^24 while rarer ones beside it went on.
 */
export function addCounts({ store, places, keys, sums, step }: AddCountsArgs): void {
  const { width, slots, pageShift } = store;
  for (const [i, place] of places.entries()) {
    if (place < Place.firstSlot) continue;
    const page = (store.pages as ArrayPages).floats[place >>> pageShift];
    const at = (place % 2 ** pageShift) * (1 + slots) * width;
    const noise = hashId(keys[KEY_WORDS * i + Key.low], keys[KEY_WORDS * i + Key.high], mix32(step + 1));
    for (let j = 0; j < width; j++) {
      double[0] = page[at + j] + sums[i * width + j];
      const low = doubleWords[0] + (randomWord(noise, j) & DROPPED);
      doubleWords[0] = low & ~DROPPED;
      doubleWords[1] += Math.floor(low / 2 ** 32);
      page[at + j] = double[0];
    }
  }
}
