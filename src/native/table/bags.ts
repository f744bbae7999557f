// A batch's bags of ids: de-duplication, pooling and its gradient.
import { hashId } from "../hash.js";

/** A key is an id's low and high word, and the number of its table. */
export const KEY_WORDS = 3;

export interface Bags {
  rows: number;
  /** Row r of feature f holds the ids from `offsets[f * rows + r]` to the next offset. */
  offsets: Int32Array;
  /** Four words a feature, sorted by table: table, feature, 1 for mean pooling, and its first pooled column. */
  lookups: Int32Array;
  /** For each id of the batch, the number of its key. */
  inverse: Int32Array;
}

export interface DedupeArgs extends Bags {
  ids: Int32Array;
  /** Each row's time, as unsigned seconds. */
  times?: Int32Array;
  /** Receives the distinct keys, table by table, in order of first appearance. */
  keys: Int32Array;
  /** Receives each table's first key, and then the number of keys. */
  starts: Int32Array;
  occurrences: Int32Array;
  /** Receives the greatest time of each key. */
  latest?: Int32Array;
}

function forEachBag(bags: Bags, table: number | "all", visit: (lookup: number, row: number, at: number) => void): void {
  for (let lookup = 0; lookup < bags.lookups.length; lookup += 4) {
    if (table !== "all" && bags.lookups[lookup] !== table) continue;
    for (let row = 0; row < bags.rows; row++) visit(lookup, row, bags.lookups[lookup + 1] * bags.rows + row);
  }
}

export function dedupe(args: DedupeArgs): void {
  const { ids, offsets, times, keys, starts, occurrences, latest, inverse } = args;
  let count = 0;
  for (let table = 0; table < starts.length - 1; table++) {
    starts[table] = count;
    const seen = new Map<number, number>();
    forEachBag(args, table, (_, row, at) => {
      for (let i = offsets[at]; i < offsets[at + 1]; i++) {
        const [low, high] = [ids[2 * i], ids[2 * i + 1]];
        let hash = hashId(low, high, 0) >>> 2;
        let key = seen.get(hash);
        while (key !== undefined && (keys[3 * key] !== low || keys[3 * key + 1] !== high)) key = seen.get(++hash);
        if (key === undefined) {
          key = count++;
          seen.set(hash, key);
          keys.set([low, high, table], KEY_WORDS * key);
          occurrences[key] = 0;
          if (latest) latest[key] = 0;
        }
        occurrences[key]++;
        if (latest && times) latest[key] = Math.max(latest[key] >>> 0, times[row] >>> 0);
        inverse[i] = key;
      }
    });
  }
  starts[starts.length - 1] = count;
}

export interface PoolArgs extends Bags {
  /** A row of `rowWidth` for each key, of which the columns [from, to) are pooled. */
  values: Float32Array;
  rowWidth: number;
  from: number;
  to: number;
  /** A row of `stride` for each row of the batch. */
  pooled: Float32Array;
  stride: number;
}

function forEachTerm(args: PoolArgs, visit: (pooledAt: number, valueAt: number, scale: number) => void): void {
  const { offsets, lookups, inverse } = args;
  forEachBag(args, "all", (lookup, row, at) => {
    const scale = lookups[lookup + 2] ? 1 / (offsets[at + 1] - offsets[at]) : 1;
    for (let i = offsets[at]; i < offsets[at + 1]; i++) {
      visit(row * args.stride + lookups[lookup + 3], inverse[i] * args.rowWidth + args.from, scale);
    }
  });
}

/** An empty bag pools to zeros. */
export function pool(args: PoolArgs): void {
  const { values, pooled, lookups } = args;
  const width = args.to - args.from;
  forEachBag(args, "all", (lookup, row) => {
    const start = row * args.stride + lookups[lookup + 3];
    pooled.fill(0, start, start + width);
  });
  forEachTerm(args, (to, from, scale) => {
    for (let j = 0; j < width; j++) pooled[to + j] += scale * values[from + j];
  });
}

export interface UnpoolArgs extends PoolArgs {
  starts: Int32Array;
}

/** Adds the gradient in `pooled` to the keys' rows in `values`. A call with `from` 0 clears the whole rows first. */
export function unpool(args: UnpoolArgs): void {
  const { values, pooled, starts } = args;
  const width = args.to - args.from;
  if (args.from === 0) values.fill(0, 0, starts[starts.length - 1] * args.rowWidth);
  forEachTerm(args, (from, to, scale) => {
    for (let j = 0; j < width; j++) values[to + j] += scale * pooled[from + j];
  });
}
