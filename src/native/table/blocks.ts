// Finding ids in an export's blocks, which a cache keeps in a ring. src/export/stores/block-cache.ts owns the arrays.
import { GOLDEN, hashId, mix32 } from "../hash.js";
import { Block, CachedTable, Key, Place, RingSlot } from "./constants.js";

/** Its top 10 bits are the id's partition, so a checkpoint's order is the order of blocks. */
export function blockHash(low: number, high: number): number {
  return mix32(hashId(low, high, GOLDEN) ^ high ^ GOLDEN);
}

export function blockOfHash(hash: number, bits: number): number {
  return (hash >>> 1) >>> (31 - bits);
}

/** Copies the stored words of a key's embedding from a block, or zeros if it has none, and returns the key's place. */
export function readFromBlock(block: Int32Array, key: Int32Array, into: Int32Array): number {
  const count = block[Block.count];
  for (let at = 0; at < count; at++) {
    if (block[Block.ids + 2 * at] !== key[Key.low] || block[Block.ids + 2 * at + 1] !== key[Key.high]) continue;
    const first = Block.ids + 2 * count + at * into.length;
    into.set(block.subarray(first, first + into.length));
    return Place.firstSlot;
  }
  into.fill(0);
  return Place.absent;
}

export interface ReadCachedArgs {
  /** A `Key` for each id. */
  keys: Int32Array;
  /** A `CachedTable` for each table that the keys name. */
  tables: Int32Array;
  /** The words of a Float64Array, with a `RingSlot` for each slot. Block number n may be in slot n modulo their count. */
  directory: Int32Array;
  ring: Int32Array;
  /** The words ever written to the ring, and how many of those were written before it last wrapped around. */
  written: number;
  wrappedAt: number;
  /** The length of a stored embedding. */
  words: number;
  /** Receives `[keys, words]`. */
  stored: Int32Array;
  /** Receives each key's place, which is `Place.waiting` if its block is not in the ring. */
  places: Int32Array;
}

/** Returns how many keys wait for their blocks. */
export function readCached({
  keys,
  tables,
  ring,
  written,
  wrappedAt,
  words,
  stored,
  places,
  ...args
}: ReadCachedArgs): number {
  const directory = new Float64Array(args.directory.buffer, args.directory.byteOffset, args.directory.length / 2);
  let waiting = 0;
  for (let at = 0; at < keys.length / Key.length; at++) {
    const key = keys.subarray(Key.length * at);
    const table = CachedTable.length * key[Key.table];
    const block = blockOfHash(blockHash(key[Key.low], key[Key.high]), tables[table + CachedTable.bits]);
    const number = tables[table + CachedTable.firstBlock] + block;
    const slot = (RingSlot.length * number) % directory.length;
    const position = directory[slot + RingSlot.position];
    if (directory[slot + RingSlot.tag] === number + 1 && position >= written - ring.length) {
      const start = position - wrappedAt + (position < wrappedAt ? ring.length : 0);
      places[at] = readFromBlock(ring.subarray(start), key, stored.subarray(at * words, (at + 1) * words));
    } else {
      places[at] = Place.waiting;
      waiting++;
    }
  }
  return waiting;
}
