// One block of a day, column by column.

import type { ReadContext, Value } from "../../data-file.js";
import { toCounts } from "./counts.js";
import { BLOCK_ROWS, type DayFile } from "./day-file.js";
import { readRemainders } from "./ids.js";
import { Expander } from "./multi-hot-expander.js";
import { type NpyArray, type NpyValues, readNpyRows } from "./npy.js";

const TABLE_MEMORY = 2 ** 27;

/** Row r has `width` values, from `start + r * stride`. */
export interface DayColumn {
  values: NpyValues;
  start: number;
  stride: number;
  width: number;
  isList: boolean;
  areFiniteFloats: boolean;
  /** For messages. */
  name: string;
}

export interface DayBlock {
  /** The rows of the day before it. */
  first: number;
  rows: number;
  columns: DayColumn[];
}

// All the days of a data set share the tables that are in memory.
const expanders = new WeakMap<ReadContext, Expander>();

function sideBySide({ columns, name }: NpyArray, values: NpyValues): DayColumn[] {
  const areFiniteFloats = values instanceof Float32Array && !values.includes(Number.POSITIVE_INFINITY);
  const shared = { values, stride: columns, width: 1, isList: false, areFiniteFloats, name };
  return Array.from({ length: columns }, (_, start) => ({ ...shared, start }));
}

function listColumn(name: string, values: NpyValues, width: number): DayColumn {
  return { values, start: 0, stride: width, width, isList: true, areFiniteFloats: false, name };
}

export function readBlock(file: DayFile, block: number, context: ReadContext): DayBlock {
  const { labels, dense, sparse, bags = [], tables } = file;
  const first = block * BLOCK_ROWS;
  const rows = Math.min(BLOCK_ROWS, file.rows - first);
  const read = (array: NpyArray): NpyValues => readNpyRows(array, first, rows);
  const expand = (array: NpyArray, { path, spec }: NonNullable<DayFile["tables"]>): DayColumn[] => {
    const expander = expanders.get(context) ?? Expander.open(path, spec, TABLE_MEMORY, context.kernels);
    expanders.set(context, expander);
    const ids = readRemainders(array, first, rows, spec.rows);
    return spec.sizes.map((size, feature) => {
      const values = new Int32Array(rows * size);
      expander.expand(ids, feature, values);
      return listColumn(array.name, values, size);
    });
  };
  const columns = [
    labels ? sideBySide(labels, read(labels)) : [],
    dense ? sideBySide(dense, toCounts(read(dense))) : [],
    sparse ? (tables ? expand(sparse, tables) : sideBySide(sparse, read(sparse))) : [],
    bags.map((array) => listColumn(array.name, read(array), array.columns)),
  ];
  return { first, rows, columns: columns.flat() };
}

export function valueAt({ values, start, stride, width, isList }: DayColumn, row: number): Value {
  const at = start + row * stride;
  return isList ? [...values.subarray(at, at + width)] : values[at];
}
