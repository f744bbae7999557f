// A batch's numbers to dense values and bucket ids. A missing number arrives as NaN.

/** The kinds before `logBucket` make a dense column, and the others an id feature. */
export const NumberKind = { plain: 0, log: 1, standardize: 2, isMissing: 3, logBucket: 4, edgeBucket: 5 } as const;
const OUTPUT_WORDS = 5;
const MAX_DEVIATIONS = 10;

export interface EncodeNumbersArgs {
  rows: number;
  /** A row of `numberCount` for each row. */
  numbers: Float32Array;
  numberCount: number;
  /** Five words an output: its kind, its number, 1 if a missing one is read as 0, and its constants [from, to). */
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
  for (let at = 0, column = firstDense, bag = 0; at < outputs.length; at += OUTPUT_WORDS) {
    const [kind, number, readsZero, from, to] = outputs.subarray(at, at + OUTPUT_WORDS);
    const own = constants.subarray(from, to);
    for (let row = 0; row < rows; row++) {
      const value = numbers[row * numberCount + number];
      const result = encode(kind, readsZero && Number.isNaN(value) ? 0 : value, own);
      if (kind < NumberKind.logBucket) dense[row * denseWidth + column] = result;
      else {
        ids[2 * offsets[bag]] = result;
        ids[2 * offsets[bag] + 1] = result >> 31;
        offsets[bag + 1] = offsets[bag++] + 1;
      }
    }
    if (kind < NumberKind.logBucket) column++;
  }
}
