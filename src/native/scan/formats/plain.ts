// Values in Parquet's plain encoding to records of one column.
import { textOf } from "../cells.js";
import { Cursor, PlainType, ScanStatus } from "../constants.js";
import type { RecordLayout } from "../record.js";
import { RecordWriter, type Value } from "../record-writer.js";
import { commitRow, hasRoom, type ScanArgs } from "../scanner.js";

export interface PlainLayout extends RecordLayout {
  /** A `PlainType`. */
  type: number;
  /** Whether the values are a list's items, whose text is never split. */
  items: boolean;
}

/** Past the bytes' end if the value is cut off. */
export function plainEnd(bytes: Buffer, at: number, type: number): number {
  if (type !== PlainType.bytes) return at + (type === PlainType.int32 || type === PlainType.float ? 4 : 8);
  return at + 4 + (at + 4 <= bytes.length ? bytes.readUInt32LE(at) : 0);
}

export function plainValue(bytes: Buffer, at: number, type: number): Value {
  if (type === PlainType.int32) return bytes.readInt32LE(at);
  if (type === PlainType.int64) return bytes.readBigInt64LE(at);
  if (type === PlainType.bytes) return textOf(bytes.subarray(at + 4, plainEnd(bytes, at, type)));
  return type === PlainType.float ? bytes.readFloatLE(at) : bytes.readDoubleLE(at);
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
    commitRow(args, writer.used);
    cursor[Cursor.offset] = end;
  }
  return ScanStatus.done;
}
