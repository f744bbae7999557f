// How ranks divide the data. Either all follow one process's order and each takes a stripe of every batch, or each is
// dealt blocks of its own.
import { sum } from "../../base/arrays.js";
import type { Launch } from "../../base/launcher.js";
import type { Stretch } from "./batch.js";
import type { ReadJob } from "./read-job.js";

/** Dealt shares may exceed an even one by this part of it. */
const MAX_IMBALANCE = 0.25;

/** A rank's rows of a global batch: from the first to before the second. */
export function stripeOf({ rank, size }: Launch, batchSize: number): [number, number] {
  return [Math.floor((rank * batchSize) / size), Math.floor(((rank + 1) * batchSize) / size)];
}

/** Blocks are dealt where the rows' order is free, and the blocks are small or equal enough to make even shares. */
export function dealsBlocks({ inputs, order, anyOrder, batchSize }: ReadJob, ranks: number): boolean {
  const isFree = order ? order.shuffleRows > 0 && order.shuffleBlocks && !order.holdout : anyOrder;
  if (!isFree || ranks === 1 || batchSize < ranks) return false;
  const files = inputs.map(({ file }) => file);
  const even = sum(files.map(({ rows }) => rows)) / ranks;
  const largest = files.reduce((most, { rows, blocks }) => Math.max(most, rows / blocks), 0);
  const blocks = Math.ceil(sum(files.map((file) => file.blocks)) / ranks);
  return largest <= MAX_IMBALANCE * even || blocks * largest <= (1 + MAX_IMBALANCE) * even;
}

/** One rank's part of what is left to read. All parts have about as many rows, and together each row once. */
export function deal(left: readonly Stretch[], { rank, size }: Launch, rowsPerBlock: number): Stretch[] {
  const rowsOf = ({ rows, blocks, blockRows, end }: Stretch): number =>
    Math.max(1, rows ? rows[1] - rows[0] : (end - blocks) * rowsPerBlock - blockRows);
  const total = sum(left.map(rowsOf));
  let before = 0;
  return left.flatMap((stretch) => {
    const [from, to] = stretch.rows ?? [stretch.blocks, stretch.end];
    const [first, end] = [rank, rank + 1].map((border) => {
      const part = border === size ? 1 : ((border * total) / size - before) / rowsOf(stretch);
      return from + Math.round(Math.max(0, Math.min(1, part)) * (to - from));
    });
    before += rowsOf(stretch);
    if (first === end) return [];
    if (stretch.rows) return { ...stretch, rows: [first, end] };
    return { ...stretch, blocks: first, blockRows: first === from ? stretch.blockRows : 0, end };
  });
}
