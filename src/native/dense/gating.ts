// The operations of a plan that weigh or drop values. Each handles one row.
import { mix32, randomWord } from "../hash.js";
import { DROPOUT_RANGE, Op, type Tile } from "./plan.js";

const plus = (arena: Float32Array, addend: number, column: number): number => (addend < 0 ? 0 : arena[addend + column]);

function sigmoid({ arena, width, at: [out, input] }: Tile): void {
  for (let j = 0; j < width; j++) arena[out + j] = 1 / (1 + Math.exp(-arena[input + j]));
}

function sigmoidGradient({ arena, width, at: [out, result, gradient, addend] }: Tile): void {
  for (let j = 0; j < width; j++)
    arena[out + j] = arena[gradient + j] * arena[result + j] * (1 - arena[result + j]) + plus(arena, addend, j);
}

function softmax({ arena, width, at: [out, input] }: Tile): void {
  let [largest, total] = [Number.NEGATIVE_INFINITY, 0];
  for (let j = 0; j < width; j++) largest = Math.max(largest, arena[input + j]);
  for (let j = 0; j < width; j++) total += Math.exp(arena[input + j] - largest);
  for (let j = 0; j < width; j++) arena[out + j] = Math.exp(arena[input + j] - largest) / total;
}

function softmaxGradient({ arena, width, at: [out, result, gradient, addend] }: Tile): void {
  let mean = 0;
  for (let j = 0; j < width; j++) mean += arena[result + j] * arena[gradient + j];
  for (let j = 0; j < width; j++)
    arena[out + j] = arena[result + j] * (arena[gradient + j] - mean) + plus(arena, addend, j);
}

function mix({ arena, width, depth, at: [out, weights, vectors] }: Tile): void {
  for (let j = 0; j < width; j++) {
    let sum = 0;
    for (let k = 0; k < depth; k++) sum += arena[weights + k] * arena[vectors + k * width + j];
    arena[out + j] = sum;
  }
}

function mixWeightsGradient({ arena, width, depth, at: [out, vectors, gradient, addend] }: Tile): void {
  for (let k = 0; k < depth; k++) {
    let sum = plus(arena, addend, k);
    for (let j = 0; j < width; j++) sum += arena[vectors + k * width + j] * arena[gradient + j];
    arena[out + k] = sum;
  }
}

function mixVectorsGradient({ arena, width, depth, at: [out, weights, gradient, addend] }: Tile): void {
  for (let k = 0, at = 0; k < depth; k++) {
    for (let j = 0; j < width; j++, at++)
      arena[out + at] = arena[weights + k] * arena[gradient + j] + plus(arena, addend, at);
  }
}

function dropout({ arena, width, depth, at: [out, input, keys, addend] }: Tile): void {
  const stream = mix32(arena[keys] | 0);
  const scale = DROPOUT_RANGE / (DROPOUT_RANGE - depth);
  for (let j = 0; j < width; j++)
    arena[out + j] = (randomWord(stream, j) >>> 8 < depth ? 0 : scale) * arena[input + j] + plus(arena, addend, j);
}

export const GATING = {
  [Op.sigmoid]: sigmoid,
  [Op.sigmoidGradient]: sigmoidGradient,
  [Op.softmax]: softmax,
  [Op.softmaxGradient]: softmaxGradient,
  [Op.mix]: mix,
  [Op.mixWeightsGradient]: mixWeightsGradient,
  [Op.mixVectorsGradient]: mixVectorsGradient,
  [Op.dropout]: dropout,
};
