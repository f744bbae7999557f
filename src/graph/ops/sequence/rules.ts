// What the rules of several ops on sequences share.
import { z } from "zod";
import type { Op } from "../../op.js";
import { requireNoSequence, requireSequence, type Sequence, sequenceSchema } from "../../sequence.js";
import { type Shape, sizeOf, type Tensor } from "../../tensor.js";

export type SequenceAttribute = { sequence: Sequence };

export const sequenceOf = ({ sequence }: Tensor): SequenceAttribute => ({ sequence: sequence as Sequence });

/** A reference finds the length by dividing by the width, which therefore cannot be 0. */
export function requireColumns(op: string, shape: Shape): Shape {
  if (sizeOf(shape) === 0) throw new RangeError(`${op} needs at least one column`);
  return shape;
}

type Rules<Attributes> = Pick<Op<Attributes>, "name" | "arity" | "attributes" | "shape" | "sequence">;

/** Of an op from the positions of a sequence to one value of the same shape. */
export function fromPositions(name: string): Rules<Record<string, never>> {
  return {
    name,
    arity: 1,
    attributes: z.strictObject({}),
    shape: ([x]) => requireColumns(name, x),
    sequence([x]) {
      requireSequence(name, x);
      return undefined;
    },
  };
}

/** Of an op from one value to a value of the same shape at each position of `sequence`. */
export function toPositions(name: string): Rules<SequenceAttribute> {
  return {
    name,
    arity: 1,
    attributes: z.strictObject({ sequence: sequenceSchema }),
    shape: ([x]) => requireColumns(name, x),
    sequence([x], { sequence }) {
      requireNoSequence(name, x);
      return sequence;
    },
  };
}
