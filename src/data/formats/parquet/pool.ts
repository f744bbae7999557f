// The values of a dictionary or a page, from its bytes.
import type { DecodedArray } from "hyparquet";
import { convert } from "hyparquet/src/convert.js";
import { readPlain } from "hyparquet/src/plain.js";
import { asBytes } from "../../../base/arrays.js";
import { textOf } from "../../../native/scan/cells.js";
import { PlainType } from "../../../native/scan/constants.js";
import { plainEnd, plainValue } from "../../../native/scan/formats/plain.js";
import type { Value } from "../../data-file.js";
import { decimalValue, MAX_DECIMAL_SCALE } from "../columnar/decimals.js";
import type { Pool } from "../columnar/page.js";
import { timeOfDayText } from "../columnar/time-of-day.js";

export type ColumnDecoder = Parameters<typeof convert>[1];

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

const TICKS_PER_SECOND: Partial<Record<string, number>> = { MILLIS: 1e3, MICROS: 1e6, NANOS: 1e9 };

/** Undefined for a column that is not of times of day. */
function timeOfDayTicks({ converted_type, logical_type }: ColumnDecoder["element"]): number | undefined {
  if (logical_type?.type === "TIME") return TICKS_PER_SECOND[logical_type.unit];
  return converted_type?.startsWith("TIME_") ? TICKS_PER_SECOND[converted_type.slice("TIME_".length)] : undefined;
}

/** Of values that the library has decoded. */
export function decodedPool(data: DecodedArray, decoder: ColumnDecoder): Pool {
  const scale = decimalScale(decoder.element);
  let values: ArrayLike<unknown> | undefined;
  const converted = (index: number): Value => {
    values ??= convert(data, decoder);
    const one = values[index];
    return one instanceof Uint8Array ? textOf(asBytes(one)) : (one as Value);
  };
  const ticksPerSecond = timeOfDayTicks(decoder.element);
  if (ticksPerSecond !== undefined) {
    const value = (index: number): Value => timeOfDayText(data[index], ticksPerSecond);
    return { size: data.length, value, releasedValue: converted };
  }
  if (scale === undefined) return { size: data.length, value: converted };
  // The library rounds a decimal.
  const value = (index: number): Value => decimalValue(wholeOf(data[index]), scale);
  return { size: data.length, value, releasedValue: scale > 0 ? converted : undefined };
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
