// Drives a scanning kernel over one block's bytes.
import { grown } from "../../base/arrays.js";
import { RecordWriter } from "../../native/scan/record-writer.js";
import { Cursor, type RecordLayout, type ScanArgs, ScanStatus } from "../../native/scan/text.js";
import { type BlockReader, cellText, type Input, type ReadContext, type Value, type ValueRun } from "../data-file.js";
import { Records } from "../records.js";
import { appendValues } from "../value-rows.js";
import { badValue } from "./problems.js";

const RUN_ROWS = 1000;
const SKIPPED_TOGETHER = 4096;

export const ROOM_BYTES = 2 ** 20;

/** Fresh memory for each block would cost as much in page faults as reading it does. */
const spareRooms: Buffer[] = [];
/** Shared by all readers, as a scan is over before another starts. */
let rowOffsets = new Int32Array(0);

export abstract class ScanReader<File extends Input["file"], Layout extends RecordLayout> implements BlockReader {
  /** The bytes at hand: whole lines or records. */
  protected text: Buffer = Buffer.alloc(0);
  protected readonly cursor = new Int32Array(Cursor.length);
  #room: Buffer | undefined;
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
  /** Decodes the rows of one scan, which began `inner` rows into a record that holds several. */
  protected abstract decoder(text: Buffer, offsets: Int32Array, inner: number): (row: number) => Value[];

  /** Memory for the block's bytes until `close`, unless they must outlast the reader. */
  protected room(): Buffer | undefined {
    if (!this.#onRun) this.#room ??= spareRooms.pop() ?? Buffer.allocUnsafe(ROOM_BYTES);
    return this.#room;
  }

  async close(): Promise<void> {
    if (this.#room) spareRooms.push(this.#room);
    this.#room = undefined;
  }

  read(records: Records, limit: number): Promise<boolean> {
    return this.#fill(records, limit, this.layout);
  }

  async skip(rows: number): Promise<number> {
    const layout = { ...this.layout, columns: new Int32Array(this.layout.columns.length), fixedWords: 0, skims: true };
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
      for (let hasMore = true; hasMore; yield* runs.splice(0)) hasMore = await this.read(new Records(0), RUN_ROWS);
    } finally {
      await this.close();
    }
  }

  /** Adds a row that the scanner left, or reports it. */
  protected settle(values: Value[], records: Records, layout: Layout, place: () => string): void {
    const writer = new RecordWriter(layout);
    const status = appendValues(writer, values, records);
    if (status !== ScanStatus.done)
      this.context.onFault(badValue(this.input, values, writer.faultColumn, status, place));
    else if (!layout.skims) this.#added({ rows: 1, bytes: 0, row: () => values }, records);
  }

  #added(run: ValueRun, records: Records): void {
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
      } else if (status !== ScanStatus.openQuote || !(await this.extend())) this.recover(status, records, layout);
    }
    return true;
  }

  #scanInto(records: Records, limit: number, layout: Layout): number {
    const { cursor, text } = this;
    const [first, from, inner] = [records.rows, cursor[Cursor.offset], cursor[Cursor.inner]];
    records.reserve(limit);
    rowOffsets = grown(rowOffsets, limit - first);
    const starts = records.starts.subarray(first, limit);
    cursor[Cursor.rows] = 0;
    cursor[Cursor.words] = records.used;
    const status = this.scan({ text, layout, records: records.words, starts, rowOffsets, cursor });
    const rows = cursor[Cursor.rows];
    records.used = cursor[Cursor.words];
    records.rows += rows;
    if (rows > 0 && !layout.skims && (this.#onRun || this.input.keep?.length)) {
      const row = this.decoder(text, rowOffsets.slice(0, rows), inner);
      this.#added({ rows, bytes: cursor[Cursor.offset] - from, row }, records);
    }
    return status;
  }
}
