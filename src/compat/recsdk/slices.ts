// RecSDK's tensors on disk: a folder with `slice.data`, raw little-endian values, and `slice.attribute`, their shape.

import { appendFile, open, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { asBytes } from "../../base/arrays.js";
import { explainFileError, InputError } from "../../base/errors.js";
import { makeFolders } from "../../base/folders.js";

export const SLICE_DATA = "slice.data";
const SLICE_SHAPE = "slice.attribute";

export interface Slice {
  folder: string;
  rows: number;
  /** 32-bit words in a row: 2 for keys. */
  words: number;
}

export async function openSlice(folder: string, kind: "keys" | "floats"): Promise<Slice> {
  const [shapePath, dataPath] = [join(folder, SLICE_SHAPE), join(folder, SLICE_DATA)];
  const sizeOf = async (path: string): Promise<number> =>
    (
      await stat(path).catch((error: unknown) => {
        throw explainFileError(error, "read", path);
      })
    ).size;
  const bytes = (await sizeOf(shapePath)) === (kind === "keys" ? 16 : 24) ? await readFile(shapePath) : Buffer.alloc(0);
  const shape = Array.from({ length: bytes.length / 8 }, (_, at) => Number(bytes.readBigInt64LE(8 * at)));
  const [rows, words] = kind === "keys" ? [shape[0], 2] : shape;
  if (shape.at(-1) !== (kind === "keys" ? 8 : 4) || !(rows >= 0 && words >= 1 && words <= 4097)) {
    throw new InputError(
      `${shapePath} is not the int64 values ${kind === "keys" ? "[rows, 8]" : "[rows, width, 4]"}; copy the table again`,
    );
  }
  const actual = await sizeOf(dataPath);
  if (actual !== 4 * rows * words) {
    throw new InputError(
      `${dataPath} has ${actual} bytes, but ${SLICE_SHAPE} promises ${4 * rows * words}; copy the table again`,
    );
  }
  return { folder, rows, words };
}

export async function readSliceRows({ folder, words }: Slice, first: number, count: number): Promise<Int32Array> {
  const values = new Int32Array(count * words);
  const file = await open(join(folder, SLICE_DATA));
  try {
    const { bytesRead } = await file.read(values, 0, values.byteLength, 4 * first * words);
    if (bytesRead < values.byteLength)
      throw new InputError(`${join(folder, SLICE_DATA)} became shorter while it was read; run again`);
    return values;
  } finally {
    await file.close();
  }
}

/** `width` is absent for keys. */
export async function createSlice(folder: string, rows: number, width?: number): Promise<void> {
  makeFolders(folder);
  await writeFile(
    join(folder, SLICE_SHAPE),
    BigInt64Array.from(width === undefined ? [rows, 8] : [rows, width, 4], BigInt),
  );
  await writeFile(join(folder, SLICE_DATA), "");
}

export function appendSliceRows(folder: string, values: ArrayBufferView): Promise<void> {
  return appendFile(join(folder, SLICE_DATA), asBytes(values));
}
