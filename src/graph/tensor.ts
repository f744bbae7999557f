import type { Sequence } from "./sequence.js";

/** The sizes of one example's axes: `[D]` for a vector, `[T, D]` for T vectors of D values. */
export type Shape = readonly number[];

/** A value in a graph that is being built. Each example of a batch has its own. */
export interface Tensor {
  readonly node: number;
  /** The number of values for one example, which is the product of `shape`. */
  readonly width: number;
  readonly shape: Shape;
  /** If it is set, an example has a value of this shape at each position of a sequence. */
  readonly sequence?: Sequence;
}

export function sizeOf(shape: Shape): number {
  return shape.reduce((size, axis) => size * axis, 1);
}

export function formatShape(shape: Shape): string {
  return `[${shape.join(", ")}]`;
}
