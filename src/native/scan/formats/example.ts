// TFRecord frames of tf.Example to records.
import { count, withCommas } from "../../../base/words.js";
import { crc32c } from "../../checksum.js";
import {
  Cursor,
  FRAME_BYTES,
  FRAME_HEAD_BYTES,
  MAX_TFRECORD_BYTES,
  PackedColumn,
  PackedList,
  ScanStatus,
} from "../constants.js";
import { type RecordLayout, splitNames } from "../record.js";
import { RecordWriter, type Value } from "../record-writer.js";
import {
  commitRow,
  type Entries,
  hasRoom,
  MalformedRow,
  type ScanArgs,
  unlessMalformed,
  valuesByName,
} from "../scanner.js";
import { decodeExample, type ExampleFeature } from "./example-message.js";

/** The names of the `PackedList`s. */
export const PACKED_FEATURES = ["label", "dense_feature", "sparse_feature"];

export interface ExampleLayout extends RecordLayout {
  /** Empty if a record is a row. Else a `PackedColumn` for each column. */
  packing: Int32Array;
  /** The most rows that a packed record may hold. */
  maxRows: number;
}

const MASK_DELTA = 0xa282ead8;

export function maskedCrc(bytes: Uint8Array): number {
  const crc = crc32c(bytes);
  return (((crc >>> 15) | (crc << 17)) + MASK_DELTA) >>> 0;
}

export function isFrameHead(bytes: Buffer, at: number): boolean {
  return at + FRAME_HEAD_BYTES <= bytes.length && maskedCrc(bytes.subarray(at, at + 8)) === bytes.readUInt32LE(at + 8);
}

/** The bytes that the frame at `at` takes, or the least that any takes if its head is cut off. */
export function frameLength(bytes: Buffer, at: number): number {
  if (at + FRAME_HEAD_BYTES > bytes.length) return FRAME_BYTES;
  if (!isFrameHead(bytes, at))
    throw new MalformedRow("the checksum of its length is wrong", "fetch or write the file again");
  const length = Number(bytes.readBigUInt64LE(at));
  if (length > MAX_TFRECORD_BYTES)
    throw new MalformedRow(
      `it has ${count(length, "byte")}, more than the limit of 64 MiB`,
      "write fewer rows to a record",
    );
  return length + FRAME_BYTES;
}

/** The features of the whole frame at `at`. */
export function readFrame(bytes: Buffer, at: number): Map<string, ExampleFeature> {
  const end = at + frameLength(bytes, at) - 4;
  if (end + 4 > bytes.length) throw new MalformedRow("the file is cut off here", "fetch or write it again");
  const record = bytes.subarray(at + FRAME_HEAD_BYTES, end);
  if (maskedCrc(record) !== bytes.readUInt32LE(end))
    throw new MalformedRow("its checksum is wrong", "fetch or write the file again");
  return decodeExample(record);
}

const cellOf = (values: Value[]): Value => (values.length > 1 ? values : (values[0] ?? null));

export function exampleEntries(features: Map<string, ExampleFeature>): Entries {
  return new Map(Array.from(features, ([name, { values }]) => [name, cellOf(values)]));
}

export interface PackedRows {
  rows: number;
  row(index: number): Value[];
}

export function unpackRows(features: Map<string, ExampleFeature>, { packing, maxRows }: ExampleLayout): PackedRows {
  const lists = PACKED_FEATURES.map((name) => features.get(name)?.values ?? []);
  const columns = Array.from({ length: packing.length / PackedColumn.length }, (_, column) => ({
    list: packing[column * PackedColumn.length + PackedColumn.list],
    width: packing[column * PackedColumn.length + PackedColumn.width],
  }));
  const widths = lists.map(() => 0);
  for (const { list, width } of columns) widths[list] += width;
  const rows = Math.min(maxRows, Math.max(1, Math.floor(lists[PackedList.label].length / widths[PackedList.label])));
  const wrong = lists.findIndex((list, at) => list.length !== rows * widths[at]);
  if (wrong >= 0) {
    throw new MalformedRow(
      `it has the wrong length: ${PACKED_FEATURES[wrong]} holds ${count(lists[wrong].length, "value")} where ${count(rows, "row")} would have ${withCommas(rows * widths[wrong])}`,
      "write it again, or check data.line_per_sample",
    );
  }
  if (features.size > lists.length)
    throw new MalformedRow("it has features that the first record lacks", "write all records alike");
  const row = (index: number): Value[] => {
    const next = widths.map((width) => index * width);
    const values: Value[] = [];
    for (const { list, width } of columns) {
      values.push(width === 1 ? lists[list][next[list]] : lists[list].slice(next[list], next[list] + width));
      next[list] += width;
    }
    return values;
  };
  return { rows, row };
}

/** Like `scanLines`, over frames. It gives `incomplete` where the bytes end inside one. */
export function scanExamples(args: ScanArgs<ExampleLayout>): number {
  const { text, layout, records, cursor } = args;
  const writer = new RecordWriter(layout);
  const names = splitNames(layout);
  const rowsAt = (at: number): { rows: number; row(index: number): Value[] | undefined } => {
    if (layout.packing.length > 0) return unpackRows(readFrame(text, at), layout);
    return { rows: 1, row: () => (layout.countsOnly ? [] : valuesByName(exampleEntries(readFrame(text, at)), names)) };
  };
  const scan = (): number => {
    for (let at = cursor[Cursor.offset]; at < text.length; at = cursor[Cursor.offset]) {
      if (!hasRoom(args)) return ScanStatus.full;
      const end = at + frameLength(text, at);
      if (end > text.length) return ScanStatus.incomplete;
      for (const { rows, row } = rowsAt(at); cursor[Cursor.packedRow] < rows; cursor[Cursor.packedRow]++) {
        if (!hasRoom(args)) return ScanStatus.full;
        const values = row(cursor[Cursor.packedRow]);
        const status = values ? writer.write(values, records, cursor[Cursor.words]) : ScanStatus.badCell;
        if (status !== ScanStatus.done) return status;
        commitRow(args, writer.used);
      }
      cursor[Cursor.offset] = end;
      cursor[Cursor.packedRow] = 0;
    }
    return ScanStatus.done;
  };
  return unlessMalformed(scan) ?? ScanStatus.badCell;
}
