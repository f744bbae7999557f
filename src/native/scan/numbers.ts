// A batch's numbers to dense values and bucket ids. A missing number arrives as NaN.
import { MAX_DEVIATIONS, NumberKind, NumberOutput } from "./constants.js";

export interface EncodeNumbersArgs {
  rows: number;
  /** `[rows, numberCount]` */
  numbers: Float32Array;
  numberCount: number;
  /** `NumberOutput`s. */
  outputs: Int32Array;
  /** Doubles, as words: a mean and a deviation, or ascending edges. */
  constants: Int32Array;
  /** `[rows, denseWidth]`. The dense outputs go to consecutive columns, from `firstDense` on. */
  dense: Float32Array;
  denseWidth: number;
  firstDense: number;
  /** From the first bucket feature's first bag on. The caller sets `offsets[0]`. */
  offsets: Int32Array;
  ids: Int32Array;
}

/** ln(max(x, -2) + 3). Missing counts as 0. */
export const logOfCount = (count: number): number => Math.fround(Math.log(Math.fround(Math.max(count || 0, -2) + 3)));

function encode(kind: number, value: number, constants: Float64Array): number {
  if (kind === NumberKind.log) return logOfCount(value);
  if (kind === NumberKind.isMissing) return Number(Number.isNaN(value));
  if (Number.isNaN(value)) return kind < NumberKind.logBucket ? 0 : -1;
  if (kind === NumberKind.standardize)
    return Math.max(-MAX_DEVIATIONS, Math.min(MAX_DEVIATIONS, (value - constants[0]) / constants[1]));
  if (kind === NumberKind.logBucket) return Math.floor(2 * Math.fround(logOfCount(value) ** 2));
  return kind === NumberKind.edgeBucket ? constants.findLastIndex((edge) => edge <= value) + 1 : value;
}

export function encodeNumbers(args: EncodeNumbersArgs): void {
  const { rows, numbers, numberCount, outputs, dense, denseWidth, firstDense, offsets, ids } = args;
  const constants = new Float64Array(args.constants.slice().buffer);
  for (let at = 0, column = firstDense, bag = 0; at < outputs.length; at += NumberOutput.length) {
    const output = outputs.subarray(at, at + NumberOutput.length);
    const kind = output[NumberOutput.kind];
    const own = constants.subarray(output[NumberOutput.firstConstant], output[NumberOutput.endConstant]);
    for (let row = 0; row < rows; row++) {
      const value = numbers[row * numberCount + output[NumberOutput.number]];
      const result = encode(kind, output[NumberOutput.readsZero] && Number.isNaN(value) ? 0 : value, own);
      if (kind < NumberKind.logBucket) dense[row * denseWidth + column] = result;
      else {
        ids[2 * offsets[bag]] = result;
        ids[2 * offsets[bag] + 1] = result >> 31;
        offsets[bag + 1] = offsets[bag] + 1;
        bag++;
      }
    }
    if (kind < NumberKind.logBucket) column++;
  }
}
