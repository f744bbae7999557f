// A plan is a flat list of calls over one arena of floats. Its rows are split among lanes, and a lane's
// rows into tiles. A worker runs every call on one tile; a lane's tiles run in order, on whichever worker is free.

/** Floats hold every whole number below this. */
export const DROPOUT_RANGE = 2 ** 24;

/**
 * `shared` is the same for all, and `batch` has a row for each row of the batch. `lane` is repeated for each lane, and
 * lasts from tile to tile. `worker` is repeated for each worker, and lasts for one tile.
 */
export const Scope = { shared: 1, batch: 2, lane: 3, worker: 4 } as const;

/** Rows of floats in the arena. With a stride of 0, one row stands for all. */
export interface Operand {
  scope: number;
  offset: number;
  stride: number;
}

/** Each operation's operands, in order. An output may be its own addend. */
export const Op = {
  /** out, in, weights, addend?, mask?: out = in × weights + addend, through ReLU if asked, and 0 where mask <= 0. */
  product: 0,
  /** weights, bias?, in, gradient: a lane's sums of inᵀ × gradient and of gradient. */
  weightGradient: 1,
  /** out, a, b?, addend?: out = a * b + addend. */
  multiplyAdd: 2,
  /** gradient, activation: gradient = 0 where activation <= 0. */
  mask: 3,
  /** out, in: out = the sum of in's columns. */
  rowSum: 4,
  /** out, in, addend?: every column of out = in + addend. */
  spread: 5,
  /** out, in: the dot products of `width` vectors of `depth` values, in the order (1,0), (2,0), (2,1)... */
  dots: 6,
  /** out, in, gradient, addend?: the gradient of `dots` for its input, + addend. */
  dotsGradient: 7,
  /** losses, gradient, logits, labels, weights: weighted binary cross-entropy. */
  loss: 8,
  /** out, in. */
  sigmoid: 9,
  /** out, result, gradient, addend?: the gradient for the input, + addend. */
  sigmoidGradient: 10,
  /** out, in: over a row's columns. */
  softmax: 11,
  /** As `sigmoidGradient`. */
  softmaxGradient: 12,
  /** out, weights, vectors: the weighted sum of `depth` vectors of `width` values. */
  mix: 13,
  /** out, vectors, gradient, addend?: the gradient of `mix` for its weights, + addend. */
  mixWeightsGradient: 14,
  /** out, weights, gradient, addend?: the gradient of `mix` for its vectors, + addend. */
  mixVectorsGradient: 15,
  /**
   * out, in, keys, addend?: zeroes `depth` in `DROPOUT_RANGE` of the values, chosen by each row's key, a whole number
   * below that range, and scales up the others; + addend. It is its own gradient.
   */
  dropout: 16,
} as const;

/** The options of `product` and `weightGradient`. */
export const Flag = {
  relu: 1,
  /** The weights are [width][depth], and not [depth][width]. */
  transposed: 2,
  /** These two change no result. They say that `in`, or `gradient`, may hold enough zeros to be worth skipping. */
  sparseInput: 4,
  sparseGradient: 8,
  /** The factors may be rounded to bf16. Only for kernels with `multipliesBf16`. */
  mixed: 16,
} as const;

export interface Call {
  op: number;
  width: number;
  depth?: number;
  flags?: number;
  operands: (Operand | undefined)[];
  /** What a profile counts it under. */
  label?: string;
}

export const OPERANDS = 5;
export const CALL_WORDS = 4 + 3 * OPERANDS;

export function encodeCalls(calls: readonly Call[]): Int32Array {
  const words = new Int32Array(calls.length * CALL_WORDS);
  for (const [index, call] of calls.entries()) {
    words.set([call.op, call.width, call.depth ?? 0, call.flags ?? 0], index * CALL_WORDS);
    for (const [slot, operand] of call.operands.entries()) {
      if (operand) words.set([operand.scope, operand.offset, operand.stride], index * CALL_WORDS + 4 + 3 * slot);
    }
  }
  return words;
}

/** A call as the TypeScript back end runs it, a row at a time. */
export interface Tile {
  arena: Float32Array;
  width: number;
  depth: number;
  flags: number;
  /** Where each operand's current row starts; -1 if it is absent. */
  at: number[];
  strides: number[];
}
