// Rows as TFRecord: a feature for each column, or one of RecSDK's layouts.

import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { count } from "../../base/words.js";
import type { Value } from "../../data/data-file.js";
import { MLPERF_SIZES, type RecsdkLayout } from "../../data/formats/tfrecord/packing.js";
import { frameRecord } from "../../data/formats/tfrecord/record-frame.js";
import { jsonText } from "../../data/lists/json-text.js";
import type { ConversionNotes } from "../notes.js";
import type { FixedColumns, FixedRows } from "../read/fixed-rows.js";
import { isWeighted, type Pair } from "../read/lists.js";
import { type ColumnRole, holdsNumbers } from "../read/roles.js";
import { type OutputType, scalarText, type TypedScalar, typedValue } from "./cells.js";
import { distinctNames, type TypedRows } from "./column-types.js";
import { ExampleBuilder, type ListKind } from "./example.js";
import { needsQuotes, pairText } from "./list-text.js";

const singles = (length: number): number[] => Array(length).fill(1);

export const RECSDK_LAYOUTS: Record<RecsdkLayout, { labels: number; numbers: number; widths: number[]; rows: number }> =
  {
    dlrm: { labels: 1, numbers: 13, widths: singles(26), rows: 1024 },
    multihot: { labels: 1, numbers: 13, widths: MLPERF_SIZES, rows: 1024 },
    widedeep: { labels: 1, numbers: 13, widths: singles(26), rows: 1 },
    mmoe: { labels: 2, numbers: 11, widths: singles(29), rows: 1024 },
  };

/** A fraction that is not read as a number, such as an id or a time, must keep every digit. */
function listKindOf({ kind, isList, hasGaps }: OutputType, role: ColumnRole): ListKind {
  const { use, list } = role;
  if (list?.type === "vector") return "float";
  // Only text can hold an id with its weight, or the place of a missing id.
  if (list && (isWeighted(role) || hasGaps)) return "bytes";
  if (kind === "int" || kind === "long" || (kind === "bool" && use !== "id")) return "int64";
  return kind === "float" && (holdsNumbers(role) || (isList && use !== "id")) ? "float" : "bytes";
}

/** A feature with one string is read as a cell of text is, so a lone item that would be split there goes in brackets. */
function featureValue(value: Value, type: OutputType, role: ColumnRole, isText: boolean): TypedScalar | TypedScalar[] {
  if (role.list?.type !== "ids" || value === null || value === undefined) return typedValue(value, type, role, isText);
  const items = isWeighted(role)
    ? (value as Pair[]).map((pair) => pairText(pair, role))
    : (typedValue(value, type, role, isText) as TypedScalar[]);
  const [first] = items;
  const isRisky = items.length === 1 && (first === null || (typeof first === "string" && needsQuotes(first, role)));
  return isRisky ? jsonText(items) : items;
}

export async function* columnRecords(
  { types, rows }: TypedRows,
  roles: readonly ColumnRole[],
  notes: ConversionNotes,
): AsyncGenerator<Buffer> {
  const names = distinctNames(roles, (line) => notes.add(line));
  const kinds = types.map((type, at) => listKindOf(type, roles[at]));
  const builder = new ExampleBuilder();
  const add = (value: TypedScalar, column: number): void => {
    const role = roles[column];
    if (value === null && !role.list) notes.count("a list's missing items are left out", role.name);
    else if (value === null && kinds[column] === "float") builder.float(Number.NaN);
    else if (kinds[column] === "bytes") builder.text(scalarText(value, role));
    else if (kinds[column] === "int64") builder.whole(typeof value === "bigint" ? value : Number(value));
    else {
      const [exact, single] = [Number(value), Math.fround(Number(value))];
      if (single !== exact && Number(single.toPrecision(7)) !== exact)
        notes.count("rounded to float32, as a model reads them", role.name);
      builder.float(single);
    }
  };
  for await (const { values, areText } of rows) {
    const records = values.map((row) => {
      for (let column = roles.length - 1; column >= 0; column--) {
        const value = featureValue(row[column], types[column], roles[column], areText);
        if (Array.isArray(value)) for (let at = value.length - 1; at >= 0; at--) add(value[at], column);
        else if (value !== null) add(value, column);
        if (value !== null && types[column].kind === "nested")
          notes.count("nested values are written as JSON text", names[column]);
        builder.feature(names[column], value === null ? undefined : kinds[column]);
      }
      return frameRecord(builder.finish());
    });
    yield Buffer.concat(records);
  }
}

export interface RecordPacking {
  layout: RecsdkLayout;
  linePerSample: number;
  dropsRemainder: boolean;
}

function checkValues(piece: FixedRows, columns: FixedColumns, layout: RecsdkLayout, notes: ConversionNotes): void {
  const { widths } = RECSDK_LAYOUTS[layout];
  if (piece.widths.join() !== widths.join())
    throw new InputError(
      `${piece.place(0)}: the features have ${piece.widths} ids, but the ${layout} layout has ${widths}; choose another ${option("layout")}, or none`,
    );
  const unlabelled = piece.labels.findIndex(Number.isNaN);
  if (unlabelled >= 0)
    throw new InputError(
      `${piece.place(Math.floor(unlabelled / columns.labels.length))}: a label is missing; fill it in`,
    );
  for (const [at, value] of piece.numbers.entries()) {
    if (Number.isNaN(value)) {
      notes.count("RecSDK's layouts hold a missing number as 0", columns.numbers[at % columns.numbers.length]);
      piece.numbers[at] = 0;
    } else if (layout === "widedeep" && !Number.isSafeInteger(value))
      throw new InputError(
        `${piece.place(Math.floor(at / columns.numbers.length))}: ${value} is not a whole number, which the widedeep layout needs; choose ${option("layout", "dlrm")}`,
      );
  }
}

/** Rows `from` to `to` of a piece. */
type RowRange = [piece: FixedRows, from: number, to: number];

function packedExample(ranges: readonly RowRange[], layout: RecsdkLayout, builder: ExampleBuilder): Buffer {
  const { labels, numbers, widths } = RECSDK_LAYOUTS[layout];
  const backwards = (width: number, add: (piece: FixedRows, at: number) => void): void => {
    for (const [piece, from, to] of ranges.toReversed())
      for (let at = to * width - 1; at >= from * width; at--) add(piece, at);
  };
  const isWhole = layout === "widedeep";
  backwards(numbers, (piece, at) => (isWhole ? builder.whole(piece.numbers[at]) : builder.float(piece.numbers[at])));
  builder.feature("dense_feature", isWhole ? "int64" : "float");
  backwards(sum(widths), ({ ids }, at) => builder.int64(ids[2 * at], ids[2 * at + 1]));
  builder.feature("sparse_feature", "int64");
  backwards(labels, (piece, at) => builder.whole(piece.labels[at]));
  builder.feature("label", "int64");
  return builder.finish();
}

export async function* packedRecords(
  pieces: AsyncIterable<FixedRows>,
  columns: FixedColumns,
  { layout, linePerSample, dropsRemainder }: RecordPacking,
  notes: ConversionNotes,
): AsyncGenerator<Buffer> {
  const builder = new ExampleBuilder();
  let [ranges, held, rows]: [RowRange[], number, number] = [[], 0, 0];
  for await (const piece of pieces) {
    checkValues(piece, columns, layout, notes);
    const records: Buffer[] = [];
    for (let from = 0; from < piece.rows; ) {
      const to = Math.min(piece.rows, from + linePerSample - held);
      ranges.push([piece, from, to]);
      [held, from] = [held + to - from, to];
      if (held < linePerSample) continue;
      records.push(frameRecord(packedExample(ranges, layout, builder)));
      [ranges, held] = [[], 0];
    }
    rows += piece.rows;
    yield Buffer.concat(records);
  }
  if (held === 0) return;
  if (dropsRemainder && held < rows) return notes.add(`Dropped the last ${count(held, "row")}, too few for a record.`);
  let divisor = linePerSample;
  while (rows % divisor !== 0) divisor--;
  throw new InputError(
    `${count(rows, "row")} do not fill records of ${linePerSample}, and RecSDK reads no short one; add ${option("linePerSample", divisor)}${held < rows ? `, or ${option("dropRemainder")}` : ""}`,
  );
}
