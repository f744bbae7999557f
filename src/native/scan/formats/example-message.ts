// Decodes a tf.Example: Example{1: Features{1: entry{1: name, 2: Feature{1: bytes | 2: floats | 3: int64s}}}}.
import { textOf } from "../cells.js";
import { MalformedRow } from "../scanner.js";

export interface ExampleFeature {
  kind?: "bytes" | "float" | "int64";
  values: (string | number | bigint)[];
}

const Wire = { varint: 0, fixed64: 1, delimited: 2, fixed32: 5 } as const;
const KINDS = [undefined, "bytes", "float", "int64"] as const;

function malformed(): never {
  throw new MalformedRow("it is not a tf.Example", "write the file again, with an Example in each record");
}

function varintEnd(bytes: Buffer, from: number): number {
  for (let at = from; at < bytes.length && at < from + 10; at++) if (bytes[at] < 0x80) return at + 1;
  return malformed();
}

/** A number where that is exact. */
function int64Of(bytes: Buffer, from: number, end: number): number | bigint {
  let small = 0;
  for (let at = end - 1; at >= from; at--) small = 128 * small + (bytes[at] & 0x7f);
  if (small < 2 ** 53) return small;
  let large = 0n;
  for (let at = end - 1; at >= from; at--) large = (large << 7n) | BigInt(bytes[at] & 0x7f);
  large = BigInt.asIntN(64, large);
  return Number.isSafeInteger(Number(large)) ? Number(large) : large;
}

/** Calls `visit` with the number, wire type and content of each field. */
function eachField(bytes: Buffer, visit: (field: number, wire: number, content: Buffer) => void): void {
  let at = 0;
  const size = (): number => {
    const from = at;
    at = varintEnd(bytes, at);
    const value = Number(int64Of(bytes, from, at));
    return value >= 0 && value < 2 ** 32 ? value : malformed();
  };
  while (at < bytes.length) {
    const tag = size();
    const wire = tag & 7;
    let length = wire === Wire.fixed32 ? 4 : 8;
    if (wire === Wire.delimited) length = size();
    else if (wire === Wire.varint) length = varintEnd(bytes, at) - at;
    else if (wire !== Wire.fixed32 && wire !== Wire.fixed64) malformed();
    if (tag < 8 || at + length > bytes.length) malformed();
    visit(tag >>> 3, wire, bytes.subarray(at, at + length));
    at += length;
  }
}

function eachMessage(bytes: Buffer, visit: (field: number, content: Buffer) => void): void {
  eachField(bytes, (field, wire, content) => (wire === Wire.delimited ? visit(field, content) : malformed()));
}

/** Numbers may be packed, or be a field each. */
function readList(list: Buffer, { kind, values }: ExampleFeature): void {
  eachField(list, (field, wire, content) => {
    const unpacked = kind === "float" ? Wire.fixed32 : kind === "int64" ? Wire.varint : Wire.delimited;
    if (field !== 1 || (wire !== Wire.delimited && wire !== unpacked)) malformed();
    if (kind === "bytes") values.push(textOf(content));
    else if (kind === "float") {
      if (content.length % 4 !== 0) malformed();
      for (let at = 0; at < content.length; at += 4) values.push(content.readFloatLE(at));
    } else {
      for (let at = 0, end = 0; at < content.length; at = end) {
        end = varintEnd(content, at);
        values.push(int64Of(content, at, end));
      }
    }
  });
}

function readEntry(entry: Buffer): [string, ExampleFeature] {
  let name = "";
  let feature: ExampleFeature = { values: [] };
  eachMessage(entry, (field, content) => {
    if (field === 1) name = textOf(content);
    if (field !== 2) return;
    eachMessage(content, (number, list) => {
      const kind = KINDS[number] ?? malformed();
      if (kind !== feature.kind) feature = { kind, values: [] };
      readList(list, feature);
    });
  });
  return [name, feature];
}

/** A SequenceExample is refused: reading only its context would lose its lists. */
export function decodeExample(record: Buffer): Map<string, ExampleFeature> {
  const features = new Map<string, ExampleFeature>();
  eachMessage(record, (field, content) => {
    if (field !== 1) malformed();
    eachMessage(content, (inner, entry) => (inner === 1 ? features.set(...readEntry(entry)) : malformed()));
  });
  return features;
}
