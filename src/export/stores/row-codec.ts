// A row's floats as stored words, and back.
import { asFloats, asWords } from "../../base/arrays.js";

export const ENCODINGS = ["fp32", "fp16", "int8"] as const;
export type Encoding = (typeof ENCODINGS)[number];

/** An array under both of its views. */
export interface Words {
  words: Int32Array;
  floats: Float32Array;
}

export function viewsOf(array: Int32Array | Float32Array): Words {
  return array instanceof Int32Array
    ? { words: array, floats: asFloats(array) }
    : { words: asWords(array), floats: array };
}

export interface RowCodec {
  /** In a stored row. */
  words: number;
  /** The words that it writes to must be zero. */
  encode(from: Words, start: number, into: Words, at: number): void;
  decode(from: Words, at: number, into: Float32Array, start: number): void;
}

export const LARGEST_HALF = 65_504;
/** Adding it to a small number leaves a double no bits for the fraction, so that it rounds to nearest, ties to even. */
const ROUNDER = 1.5 * 2 ** 52;

function toHalf(value: number, bits: number): number {
  const sign = (bits >>> 16) & 0x8000;
  const magnitude = bits & 0x7fffffff;
  if (magnitude < 0x38800000) return sign | (Math.abs(value) * 2 ** 24 + ROUNDER - ROUNDER);
  return sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >>> 13) & 1)) >>> 13);
}

let halves: Float32Array | undefined;

function valuesOfHalves(): Float32Array {
  halves ??= Float32Array.from({ length: 2 ** 16 }, (_, half) => {
    const [exponent, fraction] = [(half >> 10) & 31, half & 1023];
    return (half >> 15 ? -1 : 1) * (exponent === 0 ? fraction : 1024 + fraction) * 2 ** (Math.max(1, exponent) - 25);
  });
  return halves;
}

const CODECS: Record<Encoding, (width: number) => RowCodec> = {
  fp32: (width) => ({
    words: width,
    encode({ words }, start, { words: into }, at) {
      for (let j = 0; j < width; j++) into[at + j] = words[start + j];
    },
    decode({ floats }, at, into, start) {
      for (let j = 0; j < width; j++) into[start + j] = floats[at + j];
    },
  }),
  fp16: (width, values = valuesOfHalves()) => ({
    words: Math.ceil(width / 2),
    encode({ words, floats }, start, { words: into }, at) {
      for (let j = 0; j < width; j++)
        into[at + (j >> 1)] |= toHalf(floats[start + j], words[start + j]) << (16 * (j & 1));
    },
    decode({ words }, at, into, start) {
      for (let j = 0; j < width; j++) into[start + j] = values[(words[at + (j >> 1)] >>> (16 * (j & 1))) & 0xffff];
    },
  }),
  // A float32 scale, and then each value over it as a signed byte.
  int8: (width) => ({
    words: 1 + Math.ceil(width / 4),
    encode({ floats }, start, into, at) {
      let largest = 0;
      for (let j = 0; j < width; j++) largest = Math.max(largest, Math.abs(floats[start + j]));
      into.floats[at] = largest / 127;
      for (let j = 0; j < width && largest > 0; j++) {
        const level = Math.round((floats[start + j] / largest) * 127);
        into.words[at + 1 + (j >> 2)] |= (level & 0xff) << (8 * (j & 3));
      }
    },
    decode({ words, floats }, at, into, start) {
      const scale = floats[at];
      for (let j = 0; j < width; j++)
        into[start + j] = scale * ((words[at + 1 + (j >> 2)] << (24 - 8 * (j & 3))) >> 24);
    },
  }),
};

export function codecOf({ encoding, width }: { encoding: Encoding; width: number }): RowCodec {
  return CODECS[encoding](width);
}
