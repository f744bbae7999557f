// The values of a dictionary or a page. Each is decoded and encoded once, however many rows have it.
import type { DecodedArray } from "hyparquet";
import { convert } from "hyparquet/src/convert.js";
import { readPlain } from "hyparquet/src/plain.js";
import { asBytes } from "../../../base/arrays.js";
import type { Kernels } from "../../../native/kernels.js";
import { textOf } from "../../../native/scan/cells.js";
import { ColumnKind, Cursor, PlainType, ScanStatus } from "../../../native/scan/constants.js";
import { type PlainLayout, plainEnd, plainValue } from "../../../native/scan/formats/plain.js";
import { columnKind } from "../../../native/scan/record.js";
import { RecordWriter, type Value } from "../../../native/scan/record-writer.js";
import { Records } from "../../records.js";
import { appendValues } from "../../value-rows.js";
import { decimalValue, MAX_DECIMAL_SCALE } from "../typed-values.js";

/** Stands for the start of the record of a value that its field refuses. */
export const REFUSED = -1;
export type Encoding = Omit<PlainLayout, "type">;
export type ColumnDecoder = Parameters<typeof convert>[1];

export interface Pool {
  size: number;
  value(index: number): Value;
  /** Present if the values are in the plain encoding and need no conversion, so that a scanner can read them. */
  plain?: { bytes: Buffer; type: number; isUnsigned: boolean; offset(index: number): number };
}

function wholeOf(value: unknown): bigint {
  if (!(value instanceof Uint8Array)) return BigInt(value as number);
  return BigInt.asIntN(8 * value.length, BigInt(`0x0${asBytes(value).toString("hex")}`));
}

/** Undefined for a column that is not of decimals. */
function decimalScale({ converted_type, logical_type, scale = 0 }: ColumnDecoder["element"]): number | undefined {
  const found =
    logical_type?.type === "DECIMAL" ? logical_type.scale : converted_type === "DECIMAL" ? scale : undefined;
  if (found !== undefined && !(Math.abs(found) <= MAX_DECIMAL_SCALE)) throw new Error(`a decimal's scale is ${found}`);
  return found;
}

/** Of values that the library has decoded. */
export function decodedPool(data: DecodedArray, decoder: ColumnDecoder): Pool {
  const scale = decimalScale(decoder.element);
  let values: ArrayLike<unknown> | undefined;
  const value = (index: number): Value => {
    // The library would round a decimal.
    if (scale !== undefined) return decimalValue(wholeOf(data[index]), scale);
    values ??= convert(data, decoder);
    const one = values[index];
    return one instanceof Uint8Array ? textOf(asBytes(one)) : (one as Value);
  };
  return { size: data.length, value };
}

const PLAIN_TYPES: Partial<Record<ColumnDecoder["type"], number>> = {
  INT32: PlainType.int32,
  INT64: PlainType.int64,
  FLOAT: PlainType.float,
  DOUBLE: PlainType.double,
  BYTE_ARRAY: PlainType.bytes,
};
/** The annotations, or none, under which a value is just what its bytes hold. A date or a decimal is not. */
const PLAIN_ANNOTATION = /^(UTF8|ENUM|STRING|INTEGER|INT_\d+|UINT_(8|16|64))?$/;

export function plainPool(bytes: Buffer, size: number, decoder: ColumnDecoder): Pool {
  const { converted_type: converted = "", logical_type: logical, type_length: length } = decoder.element;
  const type = PLAIN_TYPES[decoder.type];
  const unsignedBits = logical?.type === "INTEGER" && !logical.isSigned ? logical.bitWidth : 0;
  if (size > 8 * bytes.length) throw new Error("a page has too few values");
  if (
    type === undefined ||
    unsignedBits === 32 ||
    !PLAIN_ANNOTATION.test(converted) ||
    !PLAIN_ANNOTATION.test(logical?.type ?? "")
  ) {
    const view = new DataView(new Uint8Array(bytes).buffer);
    return decodedPool(readPlain({ view, offset: 0 }, decoder.type, size, length), decoder);
  }
  // Offsets are found only as far as they are asked for, since sampling the first rows needs few.
  let offsets: Int32Array | undefined;
  let found = 0;
  const offset = (index: number): number => {
    offsets ??= new Int32Array(size + 1);
    for (; found <= index && found < size; found++) {
      const end = plainEnd(bytes, offsets[found], type);
      if (end > bytes.length) throw new Error("a page has too few values");
      offsets[found + 1] = end;
    }
    return offsets[index];
  };
  const isUnsigned = type === PlainType.int64 && (converted === "UINT_64" || unsignedBits === 64);
  const value = (index: number): Value =>
    isUnsigned ? bytes.readBigUInt64LE(offset(index)) : plainValue(bytes, offset(index), type);
  return { size, value, plain: { bytes, type, isUnsigned, offset } };
}

function appendPool({ size, value, plain }: Pool, encoding: Encoding, records: Records, kernels: Kernels): void {
  const writer = new RecordWriter(encoding);
  const [first, end] = [records.rows, records.rows + size];
  // An unsigned number has the same bits as a signed one only as an id.
  const scanned = plain?.isUnsigned && columnKind(encoding, 0) !== ColumnKind.id ? undefined : plain;
  const layout = { ...encoding, type: scanned?.type ?? 0 };
  const cursor = new Int32Array(Cursor.length);
  records.reserve(end);
  while (records.rows < end) {
    if (scanned) {
      cursor[Cursor.rows] = records.rows - first;
      cursor[Cursor.words] = records.used;
      const starts = records.starts.subarray(first, end);
      const status = kernels.scanPlain({ text: scanned.bytes, layout, records: records.words, starts, cursor });
      records.rows = first + cursor[Cursor.rows];
      records.used = cursor[Cursor.words];
      if (records.rows === end) return;
      if (status === ScanStatus.full) {
        records.widen();
        continue;
      }
      cursor[Cursor.offset] = scanned.offset(records.rows - first + 1);
    }
    const one = value(records.rows - first);
    if (appendValues(writer, [encoding.items ? [one] : one], records) !== ScanStatus.done)
      records.starts[records.rows++] = REFUSED;
  }
}

const NULL: Pool = { size: 1, value: () => null };

/** A record for each value of the pools in turn, after one for null. */
export function encodePools(pools: readonly Pool[], encoding: Encoding, kernels: Kernels): Records {
  const records = new Records(encoding.fixedWords);
  for (const pool of [NULL, ...pools]) appendPool(pool, encoding, records, kernels);
  return records;
}
