// Parquet. A block is a row group, of which only the wanted columns are read.
import { asFloats, sum } from "../../../base/arrays.js";
import { quote } from "../../../base/words.js";
import { MAX_LIST, ScanStatus } from "../../../native/scan/constants.js";
import { brokenLimit } from "../../../native/scan/record.js";
import {
  type BlockReader,
  cellText,
  type Format,
  type Input,
  type ReadContext,
  type Value,
  type ValueRun,
} from "../../data-file.js";
import type { Records } from "../../records.js";
import { rowLimits } from "../layout.js";
import { badField, type FieldFault } from "../problems.js";
import { FieldCells, type RowSlice } from "./field-cells.js";
import { damage, openParquet, type ParquetFile } from "./footer.js";
import { ColumnPages } from "./pages.js";

/** The records of so many rows stay in the cache while one column after another is written into them. */
const SLICE_ROWS = 512;
const RUN_ROWS = 1000;
const TYPICAL_CELL_BYTES = 8;

type Fault = Pick<FieldFault, "column" | "status">;

function inColumn<T>(file: ParquetFile, block: number, column: number, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw damage(`${file.name}, row group ${block + 1}, column ${quote(file.columns[column])}`, error);
  }
}

class GroupReader implements BlockReader {
  readonly #group: ParquetFile["groups"][number];
  readonly #fields: FieldCells[];
  readonly #lists: FieldCells[];
  readonly #pages = new Map<number, ColumnPages>();
  readonly #limits: Int32Array;
  readonly #slice: RowSlice;
  #row = 0;

  constructor(
    private readonly input: Input<ParquetFile>,
    private readonly block: number,
    private readonly context: ReadContext,
  ) {
    this.#group = input.file.groups[block];
    this.#fields = input.fields.map((field) => new FieldCells(field, this.#pagesOf(field.column), context.kernels));
    this.#lists = this.#fields.filter(({ isList }) => isList);
    this.#limits = rowLimits(input.fields);
    const [lengths, starts, faults] = [0, 1, 2].map(() => new Int32Array(SLICE_ROWS));
    this.#slice = { first: 0, rows: 0, lengths, starts, faults };
  }

  async read(records: Records, limit: number): Promise<boolean> {
    while (records.rows < limit) {
      const first = this.#row;
      if (first === this.#group.rows) return false;
      const ends = this.#fields.map((cells) =>
        inColumn(this.input.file, this.block, cells.pages.column, () => cells.moveTo(first)),
      );
      this.#row = Math.min(first + SLICE_ROWS, first + limit - records.rows, this.#group.rows, ...ends);
      Object.assign(this.#slice, { first, rows: this.#row - first });
      records.reserve(limit);
      this.#writeSlice(records);
      this.#addRows(records);
    }
    return true;
  }

  async skip(rows: number): Promise<number> {
    const passed = Math.min(rows, this.#group.rows - this.#row);
    this.#row += passed;
    return passed;
  }

  async close(): Promise<void> {
    this.#pages.clear();
  }

  #pagesOf(column: number): ColumnPages {
    const pages = this.#pages.get(column) ?? new ColumnPages(this.input.file, this.#group, column);
    this.#pages.set(column, pages);
    return pages;
  }

  #value(column: number, row: number): Value {
    return inColumn(this.input.file, this.block, column, () => this.#pagesOf(column).pageAt(row).value(row));
  }

  #writeSlice(records: Records): void {
    const slice = this.#slice;
    const { lengths, starts, faults, rows } = slice;
    faults.fill(0);
    lengths.fill(this.input.fixedWords);
    for (const cells of this.#lists) cells.copyLists(slice);
    for (let row = 0; row < rows; row++) {
      starts[row] = records.used;
      while (records.used + lengths[row] > records.words.length) records.widen();
      records.used += lengths[row];
    }
    lengths.fill(this.input.fixedWords);
    for (const cells of this.#lists) cells.copyLists(slice, records.words);
    for (const cells of this.#fields) if (!cells.isList) cells.copyValues(slice, records.words);
  }

  #addRows(records: Records): void {
    const { first, rows, starts, faults } = this.#slice;
    const { keep } = this.input;
    const floats = asFloats(records.words);
    for (let row = 0; row < rows; row++) {
      const fault =
        faults[row] === 0
          ? brokenLimit(this.#limits, floats, starts[row])
          : this.#cellFault(first + row, faults[row] - 1);
      if (fault) this.#report(first + row, fault);
      else {
        records.starts[records.rows++] = starts[row];
        if (keep?.length)
          records.notes.push({
            skipped: false,
            kept: keep.map((column) => cellText(this.#value(column, first + row))),
          });
      }
    }
  }

  #cellFault(row: number, column: number): Fault {
    const value = this.#value(column, row);
    const isLong = (Array.isArray(value) || typeof value === "string") && value.length > MAX_LIST;
    const isList = this.#lists.some(({ pages }) => pages.column === column);
    return { column, status: isLong && isList ? ScanStatus.longList : ScanStatus.badCell };
  }

  #report(row: number, { column, status }: Fault): void {
    const { file, fields, keep = [] } = this.input;
    const labels = fields.filter(({ kind }) => kind === "label" || kind === "total").map((field) => field.column);
    const values: Value[] = [];
    for (const wanted of [column, ...labels, ...keep]) values[wanted] = this.#value(wanted, row);
    const place = (): string =>
      `${file.name}, row ${this.#group.firstRow + row + 1}, column ${quote(file.columns[column])}`;
    this.context.onFault(badField(this.input, { values, column, status }, place));
  }
}

async function* values(file: ParquetFile, block: number): AsyncGenerator<ValueRun> {
  const group = file.groups[block];
  const columns = file.columns.map((_, column) => new ColumnPages(file, group, column));
  const rowBytes = Math.max(
    TYPICAL_CELL_BYTES * columns.length,
    sum(group.chunks.map(({ bytes }) => bytes)) / group.rows,
  );
  for (let next = 0; next < group.rows; ) {
    const first = next;
    const pages = columns.map((pages, column) => inColumn(file, block, column, () => pages.pageAt(first)));
    next = Math.min(first + RUN_ROWS, group.rows, ...pages.map(({ end }) => end));
    const row = (index: number): Value[] =>
      pages.map((page, column) => inColumn(file, block, column, () => page.value(first + index)));
    yield { rows: next - first, bytes: (next - first) * rowBytes, row };
  }
}

export const parquetFormat: Format<ParquetFile> = {
  open: async ({ source }) => openParquet(source),
  read: (input, block, context) => new GroupReader(input, block, context),
  values,
};
