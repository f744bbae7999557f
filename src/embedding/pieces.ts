// A table's state as bounded pieces, out and in. A piece does not depend on where rows are kept.
import { asFloats, asWords, grown } from "../base/arrays.js";
import type { Kernels } from "../native/kernels.js";
import { KEY_WORDS } from "../native/table/bags.js";
import {
  CHANGED,
  Changed,
  type CopyColumnArgs,
  copyByPartition,
  Entry,
  Header,
  Place,
} from "../native/table/id-index.js";
import { narrowToBf16, weightWords } from "../native/table/rows.js";
import type { TableHandle } from "./embeddings.js";
import { KeyList } from "./key-list.js";
import { clockOf } from "./settings.js";
import type { TableGroup } from "./table-group.js";

export const PIECE_BYTES = 8 * 2 ** 20;
const ID_WORDS = [Entry.low, Entry.high];

/** Ids of one kind, in the order of their partitions. Removed ids have nothing but `ids`. */
export interface TablePiece {
  kind: "removed" | "rows" | "waiting";
  /** Low and high words. */
  ids: Int32Array;
  counts?: Int32Array;
  lastSteps?: Int32Array;
  lastTimes?: Int32Array;
  weights?: Float32Array;
  /** For each row, each slot in turn. */
  slots?: Float32Array;
}

/** Arrays that pieces are written into, so that a large table makes no garbage. */
export class PieceBuffers {
  readonly #arrays = new Map<string, Int32Array>();

  take(name: string, length: number): Int32Array {
    const array = grown(this.#arrays.get(name) ?? new Int32Array(0), length);
    this.#arrays.set(name, array);
    return array.subarray(0, length);
  }
}

/** A column is an array from its first word on, and a stride. */
type Column = [words: Int32Array, stride: number];

function copy(
  kernels: Kernels,
  [from, fromStride]: Column,
  [into, stride]: Column,
  changed: CopyColumnArgs["changed"] = Changed.kept,
): Int32Array {
  kernels.copyColumn({ from, fromStride, into, stride, changed });
  return into;
}

function keysOf(kernels: Kernels, ids: Int32Array, table: number, buffers: PieceBuffers): Int32Array {
  const keys = buffers.take("keys", (KEY_WORDS * ids.length) / 2).fill(table);
  for (const word of ID_WORDS) copy(kernels, [ids.subarray(word), 2], [keys.subarray(word), KEY_WORDS]);
  return keys;
}

function toPiece(
  { group, number }: TableHandle,
  entries: Int32Array,
  waiting: boolean,
  buffers: PieceBuffers,
): TablePiece {
  const { store, kernels } = group;
  const words = group.index.entryWords(number);
  const count = entries.length / words;
  const field = (name: string, word: number): Int32Array =>
    copy(
      kernels,
      [entries.subarray(word), words],
      [buffers.take(name, count), 1],
      word === Entry.count ? Changed.cleared : Changed.kept,
    );
  const ids = buffers.take("ids", 2 * count);
  for (const word of ID_WORDS) copy(kernels, [entries.subarray(word), words], [ids.subarray(word), 2]);
  const recency = words > Entry.lastStep && {
    lastSteps: field("steps", Entry.lastStep),
    lastTimes: clockOf(group.tables[number]) ? field("times", Entry.lastTime) : undefined,
  };
  const piece = { ids, counts: field("counts", Entry.count), ...recency };
  if (waiting) return { kind: "waiting", ...piece };

  const [keys, places] = [keysOf(kernels, ids, number, buffers), field("places", Entry.place)];
  const weights = asFloats(buffers.take("weights", count * store.width));
  const [from, stride] = [weightWords(store), store.slots * store.width];
  const slots = buffers.take("slots", count * stride);
  group.gather({ keys, places }, weights);
  kernels.readRecords({ store, places, from, to: from + stride, buffer: slots, stride });
  if (stride > 0)
    group.disk?.peek(keys, places, (i, records, at) =>
      slots.set(records.subarray(at + from, at + from + stride), i * stride),
    );
  return { kind: "rows", ...piece, weights, slots: asFloats(slots) };
}

/**
 * The whole table, or what changed since `markSaved`. Each piece lies in the buffers that `nextBuffers` gave for it.
 * The table must not change meanwhile.
 */
export function* exportPieces(
  table: TableHandle,
  changedOnly: boolean,
  nextBuffers: () => PieceBuffers,
): Generator<TablePiece> {
  const { group, number } = table;
  group.checkUsable();
  const scratch = new PieceBuffers();
  const { removed } = group.tables[number];
  if (changedOnly && removed) {
    const ids = new Int32Array(2 * removed.count);
    copyByPartition(
      removed.ids,
      Array.from({ length: removed.count }, (_, i) => 2 * i),
      2,
      ids,
    );
    for (let at = 0; at < ids.length; at += PIECE_BYTES / 4)
      yield { kind: "removed", ids: ids.subarray(at, at + PIECE_BYTES / 4) };
  }
  const words = group.index.entryWords(number);
  for (const waiting of [false, true]) {
    const size = waiting ? group.index.size(number) - group.tables[number].rows : group.tables[number].rows;
    const most = Math.min(
      size,
      Math.ceil(PIECE_BYTES / 4 / (words + (waiting ? 0 : (1 + group.store.slots) * group.store.width))),
    );
    const entries = scratch.take("entries", most * words);
    let filled = 0;
    for (const segment of size > 0 ? group.index.segments(number) : []) {
      const selected = scratch.take("selected", segment[Header.size] * words);
      const count = group.kernels.selectEntries({
        entries: segment.subarray(Header.words),
        words,
        waiting,
        changedOnly,
        selected,
      });
      for (let left = selected.subarray(0, count * words); left.length > 0; ) {
        const taken = left.subarray(0, entries.length - filled);
        entries.set(taken, filled);
        filled += taken.length;
        left = left.subarray(taken.length);
        if (filled < entries.length) continue;
        yield toPiece(table, entries, waiting, nextBuffers());
        filled = 0;
      }
    }
    if (filled > 0) yield toPiece(table, entries.subarray(0, filled), waiting, nextBuffers());
  }
}

/** From now on, changes and removals are tracked against the table as it is. */
export function markSaved({ group, number }: TableHandle): void {
  const words = group.index.entryWords(number);
  for (const segment of group.index.segments(number)) {
    for (let at = Header.words + Entry.count; at < segment.length; at += words)
      if (segment[at] < 0) segment[at] &= ~CHANGED;
  }
  group.tables[number].removed = { ids: new Int32Array(0), count: 0 };
}

/** Sets when every id of a table that evicts by time was last seen. */
export function markSeen({ group, number }: TableHandle, time: number): void {
  const words = group.index.entryWords(number);
  for (const segment of group.index.segments(number)) {
    for (let at = Header.words; at < segment.length; at += words)
      if (segment[at + Entry.place] !== Place.absent) segment[at + Entry.lastTime] = time;
  }
}

function writeRows(
  { store, kernels }: TableGroup,
  places: Int32Array,
  weights: Float32Array,
  slots: Float32Array | undefined,
): void {
  const words = weightWords(store);
  const buffer = store.bf16 ? new Int32Array(places.length * words) : asWords(weights);
  for (let i = 0; store.bf16 && i < places.length; i++) {
    for (let j = 0; j < store.width; j++)
      buffer[i * words + (j >> 1)] |= narrowToBf16(weights[i * store.width + j]) << (16 * (j & 1));
  }
  kernels.writeRecords({ store, places, from: 0, to: words, buffer, stride: words });
  const stride = store.slots * store.width;
  if (slots && stride > 0)
    kernels.writeRecords({ store, places, from: words, to: words + stride, buffer: asWords(slots), stride });
}

/** Lists the keys that need a new row, and marks them as waiting. A row is kept only if all of it will be written over. */
function pickFresh(
  { group, number }: TableHandle,
  keys: Int32Array,
  places: Int32Array,
  keepsRows: boolean,
  fresh: KeyList,
): void {
  fresh.reset(places.length);
  for (let i = 0; i < places.length; i++) {
    const hasRow = places[i] !== Place.absent && places[i] !== Place.waiting;
    if (hasRow && keepsRows) continue;
    if (hasRow) group.remove(number, keys[KEY_WORDS * i], keys[KEY_WORDS * i + 1]);
    places[i] = Place.waiting;
    fresh.pick(keys, i, Place.absent);
  }
}

const importing = { buffers: new PieceBuffers(), fresh: new KeyList() };

/**
 * Adds a piece's ids, which must be distinct, or replaces them. Rows without slots get new ones, ids without
 * counts count as just admitted, and ids without a last step and time count as seen at `seen`. Other
 * shards' ids are passed over.
 */
export function importPiece(table: TableHandle, piece: TablePiece, seen: { step: number; time: number }): void {
  const { width, slots } = table.group.store;
  const count = piece.ids.length / 2;
  const fits = (values: Float32Array | undefined, perRow: number): boolean =>
    !values || perRow === 0 || values.length === count * perRow;
  if (!fits(piece.weights, width) || !fits(piece.slots, slots * width))
    throw new RangeError(`a piece does not hold ${count} rows of width ${width} with ${slots} slots`);
  const { shard } = table.group;
  table.group.change(() => applyPiece(table, shard.cluster.size > 1 ? shard.ownPart(piece) : piece, seen));
}

function applyPiece({ group, number }: TableHandle, piece: TablePiece, seen: { step: number; time: number }): void {
  const { ids, counts, lastSteps, lastTimes, weights, slots } = piece;
  const count = ids.length / 2;
  if (piece.kind === "removed") {
    for (let i = 0; i < count; i++) group.remove(number, ids[2 * i], ids[2 * i + 1]);
    return;
  }
  const { kernels } = group;
  const { buffers, fresh } = importing;
  const { width } = group.store;
  const words = group.index.entryWords(number);
  const threshold = group.tables[number].accessThreshold;
  const most = Math.min(2 ** 13, group.budget?.rows ?? count);
  for (let first = 0; first < count; first += most) {
    const end = Math.min(count, first + most);
    const keys = keysOf(kernels, ids.subarray(2 * first, 2 * end), number, buffers);
    const places = buffers.take("places", end - first);
    const isWhole = weights && (slots || group.store.slots === 0);
    group.find({ keys, places });
    pickFresh({ group, number }, keys, places, Boolean(isWhole), fresh);
    if (weights) {
      group.createRows(keys, places, fresh);
      const perRow = (slots?.length ?? 0) / count;
      writeRows(
        group,
        places,
        weights.subarray(first * width, end * width),
        slots?.subarray(first * perRow, end * perRow),
      );
    }
    const entries = buffers.take("entries", places.length * words);
    const entryColumn = (word: number): Column => [entries.subarray(word), words];
    const given = (values: Int32Array | undefined, otherwise: number): Column =>
      values ? [values.subarray(first, end), 1] : [Int32Array.of(otherwise), 0];
    for (const word of ID_WORDS) copy(kernels, [keys.subarray(word), KEY_WORDS], entryColumn(word));
    copy(kernels, [places, 1], entryColumn(Entry.place));
    copy(kernels, given(counts, threshold), entryColumn(Entry.count), Changed.set);
    if (words > Entry.lastStep) {
      copy(kernels, given(lastSteps, seen.step), entryColumn(Entry.lastStep));
      copy(kernels, given(lastTimes, seen.time), entryColumn(Entry.lastTime));
    }
    group.index.put(number, entries);
  }
}
