// An embedding's floats as stored words, and back.
import { asFloats, asWords } from "../../base/arrays.js";

export const ENCODINGS = ["fp32", "fp16", "int8"] as const;
export type EmbeddingEncoding = (typeof ENCODINGS)[number];

/** One buffer, seen as integers and as floats. */
export interface WordViews {
  words: Int32Array;
  floats: Float32Array;
}

export function viewsOf(array: Int32Array | Float32Array): WordViews {
  return array instanceof Int32Array
    ? { words: array, floats: asFloats(array) }
    : { words: asWords(array), floats: array };
}

export interface EmbeddingCodec {
  /** The length of one stored embedding. */
  words: number;
  /** The words that it writes to must be zero. */
  encode(from: WordViews, start: number, into: WordViews, at: number): void;
  decode(from: WordViews, at: number, into: Float32Array, start: number): void;
}

export const LARGEST_HALF = 65_504;
/** Adding and then subtracting this rounds a small number to a whole one, with ties to even. */
const ROUNDER = 1.5 * 2 ** 52;

/** A float32, given as its value and its bits, as the bits of the nearest float16. */
function toHalf(value: number, bits: number): number {
  const sign = (bits >>> 16) & 0x8000;
  const magnitude = bits & 0x7fffffff;
  if (magnitude < 0x38800000) return sign | (Math.abs(value) * 2 ** 24 + ROUNDER - ROUNDER);
  return sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >>> 13) & 1)) >>> 13);
}

let halves: Float32Array | undefined;

/** The value of every float16, by its bits. */
function valuesOfHalves(): Float32Array {
  halves ??= Float32Array.from({ length: 2 ** 16 }, (_, half) => {
    const [exponent, fraction] = [(half >> 10) & 31, half & 1023];
    return (half >> 15 ? -1 : 1) * (exponent === 0 ? fraction : 1024 + fraction) * 2 ** (Math.max(1, exponent) - 25);
  });
  return halves;
}

const CODECS: Record<EmbeddingEncoding, (width: number) => EmbeddingCodec> = {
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
  // A float32 scale, and then each value divided by it as a signed byte.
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

export function codecOf({ encoding, width }: { encoding: EmbeddingEncoding; width: number }): EmbeddingCodec {
  return CODECS[encoding](width);
}
