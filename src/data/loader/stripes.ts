import type { Records } from "../records.js";
import { type Position, START } from "./batch.js";
import type { Cut, Cutter } from "./read-job.js";
import type { RowSource } from "./row-source.js";

/** Cuts batches in file order, and parses only one rank's stripe of each. A batch counts as a window. */
export class StripeCutter implements Cutter {
  readonly isDealt = false;
  #next = START;

  constructor(
    private readonly source: RowSource,
    private readonly records: Records,
    private readonly batchSize: number,
    private readonly stripe: [number, number],
  ) {}

  async start(from: Position): Promise<void> {
    await this.source.seek(undefined, from.blocks, from.blockRows);
    const { repeating } = this.source;
    this.source.repeating = true;
    await this.source.skip(from.taken);
    this.source.repeating = repeating;
    this.#next = { ...from, window: from.window + Number(from.taken > 0) };
  }

  async next(): Promise<Cut> {
    const { source, records, batchSize } = this;
    const [first, end] = this.stripe;
    const window = { ...this.#next, blocks: source.blocks, blockRows: source.blockRows };
    records.drop(records.rows, () => 0);
    const before = await source.skip(first);
    await source.read(end - first);
    const rows = before + records.rows + (await source.skip(batchSize - end));
    this.#next.window++;
    return { rows, isFull: rows === batchSize, first: 0, end: records.rows, position: { ...window, taken: rows } };
  }
}
