// One column of a block's record batches, a page at a time.
import { type Batch, type Column, type DataType, Precision, type Table, Type } from "@uwdata/flechette";
import { asBytes } from "../../../base/arrays.js";
import { PlainType } from "../../../native/scan/constants.js";
import type { Value } from "../../data-file.js";
import { type ColumnReader, flatPage, type Page, type Pool } from "../columnar/page.js";
import type { ArrowColumn } from "./columns.js";

const PAGE_ROWS = 2 ** 14;

/** The buffers of a batch. The library's types leave out those that only some kinds of batch have. */
type Cells = Batch<unknown> & { dictionary?: Column<unknown>; view?(index: number): Uint8Array };
type Plain = NonNullable<Pool["plain"]>;

/** Undefined unless a scanner can read the values where they lie. */
function plainTypeOf(type: DataType): number | undefined {
  if (type.typeId === Type.Int && type.bitWidth === 64) return PlainType.int64;
  if (type.typeId === Type.Int && type.bitWidth === 32 && type.signed) return PlainType.int32;
  if (type.typeId !== Type.Float || type.precision === Precision.HALF) return undefined;
  return type.precision === Precision.SINGLE ? PlainType.float : PlainType.double;
}

function plainNumbers({ values, type }: Cells, first: number, end: number): Plain | undefined {
  const plainType = plainTypeOf(type);
  if (plainType === undefined) return undefined;
  const numbers = (values as Float64Array).subarray(first, end);
  const isUnsigned = type.typeId === Type.Int && !type.signed;
  return { bytes: asBytes(numbers), type: plainType, isUnsigned, offset: (index) => index * numbers.BYTES_PER_ELEMENT };
}

/** Scanners take each text after its length, where Arrow keeps a list of offsets. Null cells become empty. */
function plainTexts(cells: Cells, first: number, end: number): Plain {
  const places = new Int32Array(end - first + 1);
  const { offsets, values } = cells as { offsets: Int32Array | BigInt64Array; values: Uint8Array };
  const views =
    cells.view &&
    Array.from({ length: end - first }, (_, at) => (isNull(cells, first + at) ? undefined : cells.view?.(first + at)));
  for (let at = 0; at < end - first; at++) {
    const length = views ? (views[at]?.length ?? 0) : Number(offsets[first + at + 1]) - Number(offsets[first + at]);
    places[at + 1] = places[at] + 4 + length;
  }
  const bytes = Buffer.allocUnsafe(places[end - first]);
  for (let at = 0; at < end - first; at++) {
    const text = views?.[at] ?? values;
    let from = views ? 0 : Number(offsets[first + at]);
    let to = bytes.writeUInt32LE(places[at + 1] - places[at] - 4, places[at]);
    while (to < places[at + 1]) bytes[to++] = text[from++];
  }
  return { bytes, type: PlainType.bytes, isUnsigned: false, offset: (index) => places[index] };
}

/** A column of the type null has no bitmap, and neither has one in runs. Their values say so themselves. */
function isNull(cells: Cells, index: number): boolean {
  return cells.nullCount > 0 && cells.validity !== undefined && !cells.isValid(index);
}

/** The library reads past a buffer's end without a word, which would turn damage into empty or missing values. */
function requireWhole(cells: Cells): void {
  const { length, values, offsets, children, type, nullCount, validity, sizes } = cells;
  const isShort =
    (nullCount > 0 && validity !== undefined && 8 * validity.length < length) ||
    ((type.typeId === Type.Int || type.typeId === Type.Float || type.typeId === Type.Dictionary) &&
      (values?.length ?? 0) < length) ||
    (type.typeId === Type.FixedSizeList && !(type.stride >= 0 && type.stride * length <= (children?.[0].length ?? 0)));
  if (isShort) throw new Error("a buffer is too short for its rows");
  if (offsets && !sizes && type.typeId !== Type.Union && length > 0) {
    let isOrdered = offsets[0] >= 0 && offsets[length] <= (children?.[0] ?? values ?? []).length;
    for (let at = 0; isOrdered && at < length; at++) isOrdered = offsets[at] <= offsets[at + 1];
    if (!isOrdered) throw new Error("a cell lies outside its buffer");
  }
  for (const child of children ?? []) requireWhole(child as Cells);
}

function poolOf(cells: Cells, first: number, end: number, convert: ArrowColumn["convert"]): Pool {
  const { typeId } = cells.type;
  const isText = typeId === Type.Utf8 || typeId === Type.LargeUtf8 || typeId === Type.Utf8View;
  return {
    size: end - first,
    value(index): Value {
      const cell = cells.at(first + index);
      return cell === null || cell === undefined ? null : convert(cell);
    },
    // Sampling asks only for a few values, and so never for this.
    get plain() {
      return isText ? plainTexts(cells, first, end) : plainNumbers(cells, first, end);
    },
  };
}

export class BatchPages implements ColumnReader {
  /** A cell that is a list is one value of its pool. */
  readonly isList = false;
  #page: Page | undefined;
  #checked: Cells | undefined;
  #dictionary: { column: Column<unknown>; pool: Pool } | undefined;

  /** `decode` gives the block's batches. */
  constructor(
    private readonly decode: () => Table,
    private readonly spec: ArrowColumn,
  ) {}

  pageAt(row: number): Page {
    if (!this.#page || row >= this.#page.end) this.#page = this.#readPage(row);
    return this.#page;
  }

  #readPage(row: number): Page {
    const [field, ...inStructs] = this.spec.path;
    const { data, offsets } = this.decode().getChildAt(field);
    const batch = offsets.findLastIndex((first) => first <= row);
    if (batch >= data.length) throw new Error("a column has fewer rows than its record batch");
    // The structs on the way to the column. Where one of them is null, so is the column.
    const nested = [data[batch] as Cells];
    for (const child of inStructs) nested.push(nested[nested.length - 1].children?.[child] as Cells);
    const cells = nested[nested.length - 1];
    if (cells !== this.#checked) requireWhole(cells);
    this.#checked = cells;
    const first = row - offsets[batch];
    const end = Math.min(first + PAGE_ROWS, nested[0].length);
    const { dictionary, values: keys } = cells;
    const indices = new Int32Array(end - first);
    for (let at = 0; at < indices.length; at++) indices[at] = 1 + (dictionary ? Number(keys?.[first + at]) : at);
    for (const level of nested.filter(({ nullCount }) => nullCount > 0))
      for (let at = 0; at < indices.length; at++) if (isNull(level, first + at)) indices[at] = 0;
    if (!dictionary) return flatPage(row, { indices, pool: poolOf(cells, first, end, this.spec.convert) });
    if (indices.some((index) => index < 0 || index > dictionary.length))
      throw new Error("a cell names a value that its dictionary lacks");
    return flatPage(row, { indices, pool: this.#dictionaryPool(dictionary) });
  }

  /** Pages that share a dictionary get the same pool, so that its values are encoded once. */
  #dictionaryPool(column: Column<unknown>): Pool {
    if (this.#dictionary?.column !== column) {
      const { convert } = this.spec;
      for (const part of column.data) requireWhole(part as Cells);
      const value = (index: number): Value => (column.at(index) === null ? null : convert(column.at(index)));
      const isPlain = column.data.length === 1 && column.nullCount === 0;
      const pool = isPlain
        ? poolOf(column.data[0] as Cells, 0, column.length, convert)
        : { size: column.length, value };
      this.#dictionary = { column, pool };
    }
    return this.#dictionary.pool;
  }
}
