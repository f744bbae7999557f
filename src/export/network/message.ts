import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

/** A number is a varint, bytes are bytes or a message, and a list is a repeated field. */
type Value = number | string | Uint8Array;

/** A protocol buffer, from its fields by number. */
export function message(fields: Record<number, Value | readonly Value[]>): Uint8Array {
  const writer = new BinaryWriter();
  for (const [key, values] of Object.entries(fields)) {
    for (const value of [values].flat()) {
      if (typeof value === "number") writer.tag(Number(key), WireType.Varint).int64(value);
      else
        writer.tag(Number(key), WireType.LengthDelimited).bytes(typeof value === "string" ? Buffer.from(value) : value);
    }
  }
  return writer.finish();
}
