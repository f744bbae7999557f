// Values in Parquet's plain encoding to records of one column.
import { textOf } from "./cells.js";
import { RecordWriter, type Value } from "./record-writer.js";
import { Cursor, type RecordLayout, type ScanArgs, ScanStatus } from "./text.js";
import { commit, hasRoom } from "./text-scan.js";

/** Little-endian. Text has its length in four bytes before it. */
export const PlainType = { INT32: 0, INT64: 1, FLOAT: 2, DOUBLE: 3, BYTE_ARRAY: 4 } as const;

export interface PlainLayout extends RecordLayout {
  type: number;
  /** Whether the values are a list's items, whose text is never split. */
  items: boolean;
}

/** Past the bytes' end if the value is cut off. */
export function plainEnd(bytes: Buffer, at: number, type: number): number {
  if (type !== PlainType.BYTE_ARRAY) return at + (type % 2 === 0 ? 4 : 8);
  return at + 4 + (at + 4 <= bytes.length ? bytes.readUInt32LE(at) : 0);
}

export function plainValue(bytes: Buffer, at: number, type: number): Value {
  if (type === PlainType.INT32) return bytes.readInt32LE(at);
  if (type === PlainType.INT64) return bytes.readBigInt64LE(at);
  if (type === PlainType.BYTE_ARRAY) return textOf(bytes.subarray(at + 4, plainEnd(bytes, at, type)));
  return type === PlainType.FLOAT ? bytes.readFloatLE(at) : bytes.readDoubleLE(at);
}

/** Like `scanLines`, with a value for each row. */
export function scanPlain(args: ScanArgs<PlainLayout>): number {
  const { text, layout, records, cursor } = args;
  const writer = new RecordWriter(layout);
  for (let at = cursor[Cursor.offset]; at < text.length; at = cursor[Cursor.offset]) {
    if (!hasRoom(args)) return ScanStatus.full;
    const end = plainEnd(text, at, layout.type);
    if (end > text.length) return ScanStatus.badCell;
    const value = plainValue(text, at, layout.type);
    const status = writer.write([layout.items ? [value] : value], records, cursor[Cursor.words]);
    if (status !== ScanStatus.done) return status;
    commit(args, writer.used);
    cursor[Cursor.offset] = end;
  }
  return ScanStatus.done;
}
