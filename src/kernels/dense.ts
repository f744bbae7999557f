// Preparing and updating dense weights.
import { PANEL, packedSize } from "./plan.js";
import { applyRule, type Rule } from "./update.js";

export interface PackWeightsArgs {
  arena: Float32Array;
  /**
   * Five words a matrix: source, target, width, depth, and 1 if the source is [width][depth] and not
   * [depth][width]. The last panel is padded with zeros.
   */
  jobs: Int32Array;
}

export function packWeights({ arena, jobs }: PackWeightsArgs): void {
  for (let at = 0; at < jobs.length; at += 5) {
    const [source, target, width, depth, transposed] = jobs.subarray(at, at + 5);
    arena.fill(0, target, target + packedSize(width, depth));
    for (let column = 0; column < width; column++) {
      const top = target + (column - (column % PANEL)) * depth + (column % PANEL);
      for (let k = 0; k < depth; k++) {
        arena[top + k * PANEL] = arena[source + (transposed ? column * depth + k : k * width + column)];
      }
    }
  }
}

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
