// The safetensors format: a length, a JSON header, and then each tensor's little-endian bytes.
import { z } from "zod";
import { asBytes } from "../base/arrays.js";

const ELEMENT_WORDS = { I64: 2, I32: 1, U32: 1, F32: 1 };

export interface StoredTensor {
  dtype: keyof typeof ELEMENT_WORDS;
  shape: number[];
  data: Int32Array | Float32Array;
}

/** The file's parts, which share the tensors' memory. List 64-bit tensors first, so that they are aligned. */
export function encodeSafetensors(tensors: ReadonlyMap<string, StoredTensor>): Uint8Array[] {
  let end = 0;
  const entries = [...tensors].map(([name, { dtype, shape, data }]) => {
    end += data.byteLength;
    return [name, { dtype, shape, data_offsets: [end - data.byteLength, end] }];
  });
  const json = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const header = Buffer.alloc(8 + 8 * Math.ceil(json.length / 8), " ");
  header.writeBigUInt64LE(BigInt(header.length - 8));
  json.copy(header, 8);
  return [header, ...[...tensors.values()].map(({ data }) => asBytes(data))];
}

const size = z.int().min(0);
const entrySchema = z.object({
  dtype: z.enum(["I64", "I32", "U32", "F32"]),
  shape: z.array(size),
  data_offsets: z.tuple([size, size]),
});

/** The tensors share the file's memory, which must start on a multiple of 4. Throws if it is malformed. */
export function decodeSafetensors(file: Buffer): Map<string, StoredTensor> {
  const start = 8 + Number(file.readBigUInt64LE());
  if (start > file.length) throw new RangeError("the header is longer than the file");
  const tensors = new Map<string, StoredTensor>();
  for (const [name, entry] of Object.entries(JSON.parse(file.toString("utf8", 8, start)) as object)) {
    if (name === "__metadata__") continue;
    const {
      dtype,
      shape,
      data_offsets: [from, to],
    } = entrySchema.parse(entry);
    const words = shape.reduce((product, length) => product * length, ELEMENT_WORDS[dtype]);
    if (to - from !== 4 * words || start + to > file.length)
      throw new RangeError(`tensor ${name} does not fit its bytes`);
    const [buffer, offset] = [file.buffer, file.byteOffset + start + from];
    tensors.set(name, {
      dtype,
      shape,
      data: dtype === "F32" ? new Float32Array(buffer, offset, words) : new Int32Array(buffer, offset, words),
    });
  }
  return tensors;
}
