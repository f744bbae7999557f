// Writes tf.Example records, in any encoding that protobuf allows.
import { frameRecord } from "../../dist/data/formats/tfrecord/record-frame.js";

function varint(value) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

const field = (number, bytes) => [8 * number + 2, ...varint(bytes.length), ...bytes];

function feature({ bytes, floats, ints, unpacked }) {
  if (bytes)
    return field(
      1,
      bytes.flatMap((text) => field(1, [...Buffer.from(text)])),
    );
  if (floats) return field(2, field(1, [...new Uint8Array(Float32Array.from(floats).buffer)]));
  if (!ints) return [];
  return field(3, unpacked ? ints.flatMap((value) => [8, ...varint(value)]) : field(1, ints.flatMap(varint)));
}

/** Each feature is `{ bytes }`, `{ floats }`, `{ ints, unpacked }` or `{}`. */
export function example(features) {
  const entry = ([name, one]) => field(1, [...field(1, [...Buffer.from(name)]), ...field(2, feature(one))]);
  return Buffer.from(field(1, Object.entries(features).flatMap(entry)));
}

export const framed = (...records) => Buffer.concat(records.map(frameRecord));
