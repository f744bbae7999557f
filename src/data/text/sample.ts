// Rows drawn from across the data, as text, for inferring and fitting columns.
import { parseNumber } from "../../kernels/cells.js";
import { mix32 } from "../../kernels/hash.js";
import type { Kernels } from "../../kernels/kernels.js";
import { splitRow } from "../../kernels/split-row.js";
import { Records } from "../records.js";
import { findColumn } from "../schema.js";
import { BlockReader } from "./block-reader.js";
import { STREAM_SAMPLE_ROWS } from "./head.js";
import { shapeLayout } from "./layout.js";
import { BLOCK_BYTES, blockCount } from "./ranges.js";
import { headPieces } from "./stream.js";
import type { TextFile } from "./text-file.js";

const MOST_FILES = 16;
const BYTES_READ = 16 * 2 ** 20;
const MOST_ROWS = 4096;

export interface Sample {
  /** The cells of each of the first file's columns, with a point as the decimal mark. */
  columns: string[][];
  /** Each sampled row's number among the rows read. */
  rowNumbers: number[];
}

function spreadOver(size: number, most: number): number[] {
  const picks = Math.min(size, most);
  return Array.from({ length: picks }, (_, pick) => Math.floor((pick * size) / picks));
}

/** Rows are picked by their number and not their bytes, so a small file gives one sample however it was saved. */
export async function sampleRows(files: readonly TextFile[], kernels: Kernels): Promise<Sample> {
  let picked: { number: number; text: Buffer; file: TextFile }[] = [];
  let rowsRead = 0;
  let bytesRead = 0;
  let threshold = 2 ** 32;
  const reader = new BlockReader(kernels, {
    onFault() {},
    onRows(text, rowOffsets, firstRow, file) {
      for (let row = firstRow; row < rowOffsets.length; row++) {
        const number = rowsRead++;
        const start = rowOffsets[row];
        bytesRead += (rowOffsets[row + 1] ?? start) - start;
        if (mix32(number) >= threshold) continue;
        const end = rowOffsets[row + 1] ?? splitRow(text, start, file.delimiter.charCodeAt(0)).end;
        if (picked.push({ number, text: Buffer.from(text.subarray(start, end)), file }) <= MOST_ROWS) continue;
        threshold /= 2;
        picked = picked.filter((one) => mix32(one.number) < threshold);
      }
    },
  });
  const chosen = spreadOver(files.length, MOST_FILES).map((number) => files[number]);
  const budget = BYTES_READ / chosen.length;
  for (const file of chosen) {
    for (const block of spreadOver(blockCount(file), Math.floor(budget / BLOCK_BYTES))) {
      const stop = bytesRead + budget;
      reader.open(file, shapeLayout(file), block, file.stream && headPieces(file, file.stream.head));
      while ((await reader.read(new Records(0), STREAM_SAMPLE_ROWS)) && !file.stream && bytesRead < stop);
      await reader.close();
    }
  }

  const order = new Map(chosen.map((file) => [file, files[0].columns.map((name) => findColumn(file.columns, name))]));
  const rows = picked.map(({ text, file }) => {
    const { cells } = splitRow(text, 0, file.delimiter.charCodeAt(0));
    return (order.get(file) as number[]).map((column) => {
      const cell = cells[column] ?? "";
      return file.decimal === "," && parseNumber(cell, ",") !== undefined ? cell.replace(",", ".") : cell;
    });
  });
  return {
    columns: files[0].columns.map((_, column) => rows.map((row) => row[column])),
    rowNumbers: picked.map((row) => row.number),
  };
}
