// DLRM's days of NumPy arrays, one-hot or multi-hot.
import { sum } from "../../../base/arrays.js";
import { quote } from "../../../base/words.js";
import { type BlockReader, cellText, type Format, type Input, type ReadContext, type Value } from "../../data-file.js";
import type { Records } from "../../records.js";
import { badField } from "../problems.js";
import { type DayBlock, readBlock, valueAt } from "./block.js";
import { BLOCK_ROWS, type DayFile, openDayFile } from "./day-file.js";
import { BlockFiller } from "./fill.js";
import { prefetchNpyRows } from "./npy.js";

/** The records that are filled together stay in the cache. */
const SPAN_WORDS = 2 ** 15;

const valuesOf = ({ columns }: DayBlock, row: number): Value[] => columns.map((column) => valueAt(column, row));

interface Loaded {
  block: DayBlock;
  filler: BlockFiller;
}

class DayReader implements BlockReader {
  readonly #rows: number;
  #next = 0;
  #loaded: Loaded | undefined;

  constructor(
    private readonly input: Input<DayFile>,
    private readonly number: number,
    private readonly context: ReadContext,
  ) {
    this.#rows = Math.min(BLOCK_ROWS, input.file.rows - number * BLOCK_ROWS);
  }

  #load(): Loaded {
    const block = readBlock(this.input.file, this.number, this.context);
    return { block, filler: new BlockFiller(this.input, block.columns) };
  }

  async read(records: Records, limit: number): Promise<boolean> {
    while (records.rows < limit) {
      if (this.#next === this.#rows) return false;
      this.#loaded ??= this.#load();
      records.reserve(limit);
      this.#readSpan(this.#loaded, records, limit);
    }
    return true;
  }

  #readSpan({ block, filler }: Loaded, records: Records, limit: number): void {
    const [{ keep }, { length }] = [this.input, filler];
    const most = Math.min(limit - records.rows, this.#rows - this.#next, Math.ceil(SPAN_WORDS / length));
    while (records.words.length < records.used + most * length) records.widen();
    const { rows, fault } = filler.fill({ first: this.#next, rows: most, words: records.words, start: records.used });
    for (const end = this.#next + rows; this.#next < end; this.#next++, records.used += length) {
      records.starts[records.rows++] = records.used;
      if (!keep?.length) continue;
      const kept = keep.map((column) => cellText(valueAt(block.columns[column], this.#next)));
      records.notes.push({ skipped: false, kept });
    }
    if (!fault) return;
    const row = this.#next++;
    const name = quote(this.input.file.columns[fault.column]);
    const place = (): string => `${block.columns[fault.column].name}, row ${block.first + row + 1} (${name})`;
    this.context.onFault(badField(this.input, { ...fault, values: valuesOf(block, row) }, place));
  }

  prefetch(): number {
    const { labels, dense, sparse, bags = [] } = this.input.file;
    const arrays = [labels, dense, sparse, ...bags].filter((array) => array !== undefined);
    return sum(arrays.map((array) => prefetchNpyRows(array, this.number * BLOCK_ROWS, this.#rows)));
  }

  async skip(rows: number): Promise<number> {
    const passed = Math.min(rows, this.#rows - this.#next);
    this.#next += passed;
    return passed;
  }

  async close(): Promise<void> {
    this.#loaded = undefined;
  }
}

export const npyFormat: Format<DayFile> = {
  open: openDayFile,
  read: (input, block, context) => new DayReader(input, block, context),
  async *values(file, number, context) {
    const block = readBlock(file, number, context);
    yield { rows: block.rows, bytes: (file.bytes / file.rows) * block.rows, row: (row) => valuesOf(block, row) };
  },
};
