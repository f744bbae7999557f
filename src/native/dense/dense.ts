// Summing gradients, and updating dense weights.
import { applyRule, type Rule } from "./update.js";

export interface SumLanesArgs {
  values: Float32Array;
  length: number;
  lanes: number;
  laneSize: number;
}

/** Adds the first `length` values of every later lane to the first lane's, in lane order. */
export function sumLanes({ values, length, lanes, laneSize }: SumLanesArgs): void {
  for (let lane = 1; lane < lanes; lane++) {
    for (let i = 0; i < length; i++) values[i] += values[lane * laneSize + i];
  }
}

export interface UpdateDenseArgs {
  rule: Rule;
  weights: Float32Array;
  gradient: Float32Array;
  /** Each of the rule's slots in turn, as long as `weights`. */
  slots: Float32Array;
}

export function updateDense({ rule, weights, gradient, slots }: UpdateDenseArgs): void {
  for (let i = 0; i < weights.length; i++) {
    weights[i] = applyRule(rule, weights[i], gradient[i], slots, i, weights.length + i);
  }
}

export function countNonFinite({ values }: { values: Float32Array }): number {
  return values.reduce((total, value) => total + Number(!Number.isFinite(value)), 0);
}

/** In double precision, so it is finite if every value is. */
export function sumSquares({ values }: { values: Float32Array }): number {
  return values.reduce((total, value) => total + value * value, 0);
}
