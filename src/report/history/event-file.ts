// TensorBoard's event files: `Event` messages, each in a TFRecord frame.
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { frameRecord } from "../../data/formats/tfrecord/record-frame.js";

const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2 };
const SESSION_LOG = { status: 1, start: 1 };

export interface Scalars {
  /** Unix seconds. */
  time: number;
  step: number;
  values: [tag: string, value: number][];
}

function eventAt(time: number, step: number): BinaryWriter {
  return new BinaryWriter()
    .tag(EVENT.wallTime, WireType.Bit64)
    .double(time)
    .tag(EVENT.step, WireType.Varint)
    .int64(step);
}

/** How a file begins. The session's start makes a running TensorBoard forget the folder's earlier files. */
export function eventFileStart(time: number): Buffer {
  const version = eventAt(time, 0).tag(EVENT.fileVersion, WireType.LengthDelimited).string("brain.Event:2");
  const start = eventAt(time, 0).tag(EVENT.sessionLog, WireType.LengthDelimited).fork();
  start.tag(SESSION_LOG.status, WireType.Varint).int32(SESSION_LOG.start).join();
  return Buffer.concat([version, start].map((event) => frameRecord(event.finish())));
}

export function scalarEvent({ time, step, values }: Scalars): Buffer {
  const event = eventAt(time, step).tag(EVENT.summary, WireType.LengthDelimited).fork();
  for (const [tag, value] of values) {
    event.tag(SUMMARY.value, WireType.LengthDelimited).fork();
    event.tag(VALUE.tag, WireType.LengthDelimited).string(tag);
    event.tag(VALUE.simpleValue, WireType.Bit32).float(Math.fround(value)).join();
  }
  return frameRecord(event.join().finish());
}
