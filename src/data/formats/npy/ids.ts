import { InputError } from "../../../base/errors.js";
import { type NpyArray, readNpyRows } from "./npy.js";

export function requireIntegers({ name, dtype }: NpyArray): void {
  if (dtype.startsWith("f"))
    throw new InputError(`${name} holds floating-point values, which round large ids; save them as int32 or int64`);
}

/** Rows of ids as int32, each with the remainder that it had by its column's `limits`. */
export function readRemainders(array: NpyArray, first: number, rows: number, limits: readonly number[]): Int32Array {
  const values = readNpyRows(array, first, rows);
  if (values instanceof Int32Array) return values;
  const ids = new Int32Array(values.length);
  for (let at = 0; at < ids.length; at++) {
    const [id, limit] = [values[at], limits[at % limits.length]];
    ids[at] = typeof id === "bigint" ? Number(id % BigInt(limit)) : id % limit;
  }
  return ids;
}
