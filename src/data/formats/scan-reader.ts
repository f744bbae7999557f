// Drives a scanning kernel over one block's bytes.
import { quote } from "../../base/words.js";
import { Cursor, ScanStatus } from "../../native/scan/constants.js";
import type { RecordLayout } from "../../native/scan/record.js";
import { RecordWriter } from "../../native/scan/record-writer.js";
import type { ScanArgs } from "../../native/scan/scanner.js";
import { type BlockReader, cellText, type Input, type ReadContext, type Value, type ValueRun } from "../data-file.js";
import { Records } from "../records.js";
import { appendValues } from "../value-rows.js";
import { badField, infinityNotice } from "./problems.js";

const RUN_ROWS = 1000;
const SKIPPED_TOGETHER = 4096;

export abstract class ScanReader<File extends Input["file"], Layout extends RecordLayout> implements BlockReader {
  /** The bytes being scanned: whole lines or records. */
  protected text: Buffer = Buffer.alloc(0);
  protected readonly cursor = new Int32Array(Cursor.length);
  /** Set while `values` reads. */
  #onRun: ((run: ValueRun) => void) | undefined;

  constructor(
    protected readonly input: Input<File>,
    protected readonly layout: Layout,
    protected readonly context: ReadContext,
  ) {}

  protected abstract scan(args: ScanArgs<Layout>): number;
  /** Joins the block's next bytes to those from the cursor on. False if there are none. */
  protected abstract extend(): Promise<boolean>;
  /** Deals with the row at which the scanner stopped, and moves the cursor past it. */
  protected abstract recover(status: number, records: Records, layout: Layout): void;
  /** Decodes the rows of one scan, which began `packedRow` rows into a record that holds several. */
  protected abstract decoder(text: Buffer, offsets: Int32Array, packedRow: number): (row: number) => Value[];
  abstract prefetch(): number;
  abstract close(): Promise<void>;

  /** Reusable memory for the block's bytes. There is none for `values`, whose rows outlast the reader. */
  protected get blockBuffer(): Buffer | undefined {
    return this.#onRun ? undefined : this.context.blockBuffer;
  }

  async read(records: Records, limit: number): Promise<boolean> {
    const hasMore = await this.#fill(records, limit, this.layout);
    for (const field of this.input.fields)
      if (this.layout.infinities?.[field.column]) this.context.warn(infinityNotice(field));
    return hasMore;
  }

  async skip(rows: number): Promise<number> {
    const [columns, limits] = [new Int32Array(this.layout.columns.length), new Int32Array(0)];
    const layout = { ...this.layout, columns, limits, fixedWords: 0, countsOnly: true };
    let passed = 0;
    for (let hasMore = true; hasMore && passed < rows; ) {
      const records = new Records(0);
      hasMore = await this.#fill(records, Math.min(SKIPPED_TOGETHER, rows - passed), layout);
      passed += records.rows;
    }
    return passed;
  }

  async *values(): AsyncGenerator<ValueRun> {
    const runs: ValueRun[] = [];
    this.#onRun = (run) => runs.push(run);
    try {
      for (let hasMore = true; hasMore; ) {
        hasMore = await this.read(new Records(0), RUN_ROWS);
        yield* runs.splice(0);
      }
    } finally {
      await this.close();
    }
  }

  /** Adds a row that the scanner left to its caller, or reports it as bad. */
  protected appendRow(values: Value[], records: Records, layout: Layout, place: () => string): void {
    const writer = new RecordWriter(layout);
    const status = appendValues(writer, values, records);
    if (status !== ScanStatus.done) {
      const column = writer.faultColumn;
      const cell = (): string => `${place()}, column ${quote(this.input.file.columns[column])}`;
      this.context.onFault(badField(this.input, { values, column, status }, cell));
    } else if (!layout.countsOnly) this.#onAdded({ rows: 1, bytes: 0, row: () => values }, records);
  }

  #onAdded(run: ValueRun, records: Records): void {
    this.#onRun?.(run);
    const { keep } = this.input;
    for (let row = 0; keep?.length && row < run.rows; row++) {
      const values = run.row(row);
      records.notes.push({ skipped: false, kept: keep.map((column) => cellText(values[column])) });
    }
  }

  async #fill(records: Records, limit: number, layout: Layout): Promise<boolean> {
    while (records.rows < limit) {
      const status = this.#scanInto(records, limit, layout);
      if (records.rows === limit) break;
      if (status === ScanStatus.full) records.widen();
      else if (status === ScanStatus.done) {
        if (!(await this.extend())) return false;
      } else if (status !== ScanStatus.incomplete || !(await this.extend())) this.recover(status, records, layout);
    }
    return true;
  }

  #scanInto(records: Records, limit: number, layout: Layout): number {
    const { cursor, text } = this;
    const [from, packedRow] = [cursor[Cursor.offset], cursor[Cursor.packedRow]];
    const decodesRows = !layout.countsOnly && (this.#onRun || this.input.keep?.length);
    records.reserve(limit);
    const starts = records.starts.subarray(records.rows, limit);
    const rowOffsets = decodesRows ? new Int32Array(starts.length) : undefined;
    cursor[Cursor.rows] = 0;
    cursor[Cursor.words] = records.used;
    const status = this.scan({ text, layout, records: records.words, starts, rowOffsets, cursor });
    const rows = cursor[Cursor.rows];
    records.used = cursor[Cursor.words];
    records.rows += rows;
    if (rowOffsets && rows > 0) {
      const row = this.decoder(text, rowOffsets.slice(0, rows), packedRow);
      this.#onAdded({ rows, bytes: cursor[Cursor.offset] - from, row }, records);
    }
    return status;
  }
}
