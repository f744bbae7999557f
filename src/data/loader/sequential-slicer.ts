import type { Records } from "../records.js";
import { type Position, START } from "./batch.js";
import type { BatchSlice, BatchSlicer } from "./batch-slicer.js";
import type { EpochRows } from "./row-source.js";

/** Reads in file order, and parses only this rank's rows of each batch. In a position, each batch is a window. */
export class SequentialSlicer implements BatchSlicer {
  readonly isSharded = false;
  #next = START;

  constructor(
    private readonly source: EpochRows,
    private readonly records: Records,
    private readonly batchSize: number,
    private readonly ownRows: [number, number],
  ) {}

  async start(from: Position): Promise<void> {
    await this.source.seek(undefined, from.blocks, from.blockRows);
    const { isRereading } = this.source;
    this.source.isRereading = true;
    await this.source.skip(from.taken);
    this.source.isRereading = isRereading;
    this.#next = { ...from, window: from.window + Number(from.taken > 0) };
  }

  async next(): Promise<BatchSlice> {
    const { source, records, batchSize } = this;
    const [first, end] = this.ownRows;
    const window = { ...this.#next, blocks: source.blocks, blockRows: source.blockRows };
    records.drop(records.rows, () => 0);
    const before = await source.skip(first);
    await source.read(end - first);
    const rows = before + records.rows + (await source.skip(batchSize - end));
    this.#next.window++;
    return { rows, isFull: rows === batchSize, first: 0, end: records.rows, position: { ...window, taken: rows } };
  }
}
