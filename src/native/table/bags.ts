// De-duplication, pooling and its gradient. A bag is the ids that one feature has in one row of a batch.
import { hashId } from "../hash.js";
import { Combiner, Key, Lookup } from "./constants.js";

export const KEY_WORDS = Key.length;

/** The `lookups` of the kernels below. They must be sorted by table. */
export function packLookups(
  lookups: { table: number; feature: number; combiner?: number; column?: number }[],
): Int32Array {
  const words = new Int32Array(Lookup.length * lookups.length);
  for (const [i, { table, feature, combiner = Combiner.sum, column = 0 }] of lookups.entries()) {
    const at = Lookup.length * i;
    words[at + Lookup.table] = table;
    words[at + Lookup.feature] = feature;
    words[at + Lookup.combiner] = combiner;
    words[at + Lookup.column] = column;
  }
  return words;
}

export interface Bags {
  rows: number;
  /** Row r of feature f holds the ids from `offsets[f * rows + r]` to the next offset. */
  offsets: Int32Array;
  /** A `Lookup` for each feature, sorted by table. */
  lookups: Int32Array;
  /** For each id of the batch, the number of its key. */
  inverse: Int32Array;
  /** For each id of the batch, its weight. Only those of `weighted` features are read. */
  weights?: Float32Array;
}

export interface DedupeArgs extends Bags {
  /** `[ids, 2]`: low and high words. */
  ids: Int32Array;
  /** Each row's time, as unsigned seconds. */
  times?: Int32Array;
  /** Receives a `Key` for each distinct id, table by table, in order of first appearance. */
  keys: Int32Array;
  /** Receives each table's first key, and then the number of keys. */
  starts: Int32Array;
  /** Receives how often each key occurs. */
  occurrences: Int32Array;
  /** Receives the greatest time of each key. */
  latest?: Int32Array;
}

/** `lookup` is the first word of the bag's `Lookup`, and `bag` its place in `offsets`. */
type BagVisitor = (lookup: number, row: number, bag: number) => void;

function forEachBag({ rows, lookups }: Bags, table: number | "all", visit: BagVisitor): void {
  for (let lookup = 0; lookup < lookups.length; lookup += Lookup.length) {
    if (table !== "all" && lookups[lookup + Lookup.table] !== table) continue;
    for (let row = 0; row < rows; row++) visit(lookup, row, lookups[lookup + Lookup.feature] * rows + row);
  }
}

export function dedupe(args: DedupeArgs): void {
  const { ids, offsets, times, keys, starts, occurrences, latest, inverse } = args;
  const hasId = (key: number, low: number, high: number): boolean =>
    keys[KEY_WORDS * key + Key.low] === low && keys[KEY_WORDS * key + Key.high] === high;
  let count = 0;
  for (let table = 0; table < starts.length - 1; table++) {
    starts[table] = count;
    const keyByHash = new Map<number, number>();
    forEachBag(args, table, (_, row, bag) => {
      for (let i = offsets[bag]; i < offsets[bag + 1]; i++) {
        const [low, high] = [ids[2 * i], ids[2 * i + 1]];
        // 30 bits, which V8 keeps as a small integer. Ids with the same hash take the next free one.
        let hash = hashId(low, high, 0) >>> 2;
        let key = keyByHash.get(hash);
        while (key !== undefined && !hasId(key, low, high)) key = keyByHash.get(++hash);
        if (key === undefined) {
          key = count++;
          keyByHash.set(hash, key);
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
  /** `[keys, rowWidth]`: the embeddings, of which the columns [from, to) are pooled. */
  values: Float32Array;
  rowWidth: number;
  from: number;
  to: number;
  /** `[rows, stride]`. */
  pooled: Float32Array;
  stride: number;
}

function forEachTerm(args: PoolArgs, visit: (pooledAt: number, valueAt: number, scale: number) => void): void {
  const { offsets, lookups, inverse, weights = [] } = args;
  forEachBag(args, "all", (lookup, row, bag) => {
    const combiner = lookups[lookup + Lookup.combiner];
    const share = combiner === Combiner.mean ? 1 / (offsets[bag + 1] - offsets[bag]) : 1;
    for (let i = offsets[bag]; i < offsets[bag + 1]; i++) {
      const scale = combiner === Combiner.weighted ? weights[i] : share;
      visit(row * args.stride + lookups[lookup + Lookup.column], inverse[i] * args.rowWidth + args.from, scale);
    }
  });
}

/** An empty bag pools to zeros. */
export function pool(args: PoolArgs): void {
  const { values, pooled, lookups } = args;
  const columns = args.to - args.from;
  forEachBag(args, "all", (lookup, row) => {
    const start = row * args.stride + lookups[lookup + Lookup.column];
    pooled.fill(0, start, start + columns);
  });
  forEachTerm(args, (pooledAt, valueAt, scale) => {
    for (let j = 0; j < columns; j++) pooled[pooledAt + j] += scale * values[valueAt + j];
  });
}

export interface UnpoolArgs extends PoolArgs {
  /** As `dedupe` gave them. */
  starts: Int32Array;
  /** Whether to zero every column of `values` first. */
  clear: boolean;
}

/** The gradient of `pool`: adds the gradient in `pooled` to that of each key in `values`. */
export function unpool(args: UnpoolArgs): void {
  const { values, pooled, starts } = args;
  const columns = args.to - args.from;
  if (args.clear) values.fill(0, 0, starts[starts.length - 1] * args.rowWidth);
  forEachTerm(args, (pooledAt, valueAt, scale) => {
    for (let j = 0; j < columns; j++) values[valueAt + j] += scale * pooled[pooledAt + j];
  });
}
