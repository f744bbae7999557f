// Reads a side table's rows as records, with the readers of its format.
import { setting } from "../../base/option-names.js";
import type { Log } from "../../base/words.js";
import type { Kernels } from "../../native/kernels.js";
import { findColumn } from "../column-names.js";
import { schemaInput } from "../columns.js";
import { type BadRow, cellText, type DataFile, type Input, type Value } from "../data-file.js";
import { openKnownData } from "../dataset.js";
import { BLOCK_BUFFER_BYTES } from "../formats/bytes.js";
import { type BadField, badRowError } from "../formats/problems.js";
import { loadFormat } from "../formats/registry.js";
import { Records } from "../records.js";
import type { DataSchema } from "../schema/data-schema.js";
import type { DataConfig, JoinConfig } from "../settings.js";
import type { Join } from "./join.js";
import { tableSchema } from "./side-table.js";
import { readingOf } from "./table-files.js";

const ROWS_TOGETHER = 4096;

export interface TableReading {
  badRows: DataConfig["bad_rows"];
  kernels: Kernels;
  log: Log;
}

/** Consecutive rows of one block. */
export interface TableChunk {
  file: DataFile;
  block: number;
  words: Int32Array;
  starts: Int32Array;
  /** How many rows of the block were read before it. */
  rowsBefore: number;
  /** The block's bad rows so far, each with the count of rows that were read before it. */
  skipped: { after: number; isMalformed: boolean }[];
}

/** A row of a side table, by its block and its number among the rows that the block's `values` has. */
export interface TableRow {
  file: DataFile;
  block: number;
  row: number;
}

export function tableRowOf({ file, block, rowsBefore, skipped }: TableChunk, row: number): TableRow {
  const withBadCells = skipped.filter(({ after, isMalformed }) => !isMalformed && after <= rowsBefore + row);
  return { file, block, row: rowsBefore + row + withBadCells.length };
}

/** For each of these columns, its value in each of the rows. It is undefined where there is no row. */
export async function valuesAt(
  rows: readonly (TableRow | null | undefined)[],
  columns: readonly string[],
  kernels: Kernels,
): Promise<Value[][]> {
  const values = new Map<TableRow, Value[]>();
  const wanted = [...new Set(rows)].filter((row) => !!row).sort((a, b) => b.row - a.row);
  for (const file of new Set(wanted.map((row) => row.file))) {
    const format = await loadFormat(file.format);
    const order = columns.map((name) => findColumn(file.columns, name));
    const inFile = wanted.filter((row) => row.file === file);
    for (const block of new Set(inFile.map((row) => row.block))) {
      // The next row is the last of these.
      const left = inFile.filter((row) => row.block === block);
      let first = 0;
      for await (const run of format.values(file, block, { kernels, onFault() {}, warn() {} })) {
        while (left.length > 0 && left[left.length - 1].row < first + run.rows) {
          const next = left.pop() as TableRow;
          const row = run.row(next.row - first);
          values.set(
            next,
            order.map((column) => row[column]),
          );
        }
        first += run.rows;
        if (left.length === 0) break;
      }
    }
  }
  return columns.map((_, column) => rows.map((row) => (row ? values.get(row)?.[column] : undefined)));
}

export interface RowPlace {
  /** The file, the row and the key's first column. */
  place: string;
  key: string[];
}

/** Stops a reader in the middle of its block. */
class RowFound extends Error {}

export class TableReader {
  /** Bad rows that the last reading skipped, and what was wrong with the first. */
  skipped = 0;
  firstFinding = "";

  private constructor(
    /** The layout of the records, with the table's own names for the columns. */
    readonly schema: DataSchema,
    readonly files: readonly DataFile[],
    private readonly reading: TableReading,
  ) {}

  /** `model` says how the join's columns are parsed. */
  static async open(settings: JoinConfig, model: DataSchema, join: Join, reading: TableReading): Promise<TableReader> {
    const header = [...join.keys, ...join.columns].map(({ tableColumn }) => tableColumn);
    const layout = tableSchema(model, join);
    const schema = {
      ...layout,
      header,
      columns: layout.columns.map((column, at) => ({ ...column, name: header[at] })),
    };
    // The files have been opened before, to find their columns, and any notices were given then.
    const files = await openKnownData([settings.file], schema, readingOf(settings), () => {});
    return new TableReader(schema, files, reading);
  }

  /** Each chunk is valid until the next. */
  async *chunks(): AsyncGenerator<TableChunk> {
    const blockBuffer = Buffer.allocUnsafe(BLOCK_BUFFER_BYTES);
    this.skipped = 0;
    for (const file of this.files) {
      const input = { ...schemaInput(file, this.schema, "predict"), isLabelled: true };
      const records = new Records(input.fixedWords);
      for (let block = 0; block < file.blocks; block++) yield* this.#chunksOf(input, block, records, blockBuffer);
    }
  }

  async *#chunksOf(input: Input, block: number, records: Records, blockBuffer: Buffer): AsyncGenerator<TableChunk> {
    const { file } = input;
    const { kernels, badRows, log } = this.reading;
    const skipped: TableChunk["skipped"] = [];
    let rowsBefore = 0;
    const onFault = (row: BadRow): void => {
      if (badRows !== "skip") throw badRowError(row, setting("data.bad_rows", "skip"));
      if (this.skipped++ === 0) this.firstFinding = row.describe().finding;
      skipped.push({ after: rowsBefore + records.rows, isMalformed: row.field === undefined });
    };
    const reader = (await loadFormat(file.format)).read(input, block, { kernels, blockBuffer, onFault, warn: log });
    try {
      for (let hasMore = true; hasMore; ) {
        records.clear();
        hasMore = await reader.read(records, ROWS_TOGETHER);
        const [words, starts] = [records.words, records.starts.subarray(0, records.rows)];
        yield { file, block, words, starts, rowsBefore, skipped };
        rowsBefore += records.rows;
      }
    } finally {
      await reader.close();
    }
  }

  /**
   * Where a row of a chunk lies in its file, and its key as it is written there. Readers work out the place only of a
   * bad row, so the row is read again with a field that accepts no value.
   */
  async locate(chunk: TableChunk, row: number, keyColumns: number): Promise<RowPlace> {
    const { file, block, rowsBefore, skipped } = chunk;
    const names = this.schema.header.slice(0, keyColumns);
    const labels = [{ name: names[0], optional: false, values: { kind: "class" as const, classes: [] } }];
    const input = schemaInput(file, { ...this.schema, columns: [], labels }, "evaluate");
    let found: RowPlace = { place: file.name, key: [] };
    const onFault = (bad: BadRow): never => {
      const { place, values } = bad as BadField;
      found = { place: place(), key: names.map((name) => cellText(values[findColumn(file.columns, name)])) };
      throw new RowFound();
    };
    const context = { kernels: this.reading.kernels, warn() {}, onFault };
    const reader = (await loadFormat(file.format)).read(input, block, context);
    try {
      await reader.skip(rowsBefore + row + skipped.filter(({ after }) => after <= rowsBefore + row).length);
      await reader.read(new Records(input.fixedWords), 1);
    } catch (error) {
      if (!(error instanceof RowFound)) throw error;
    } finally {
      await reader.close();
    }
    return found;
  }
}
