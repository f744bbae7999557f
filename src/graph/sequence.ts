// A tensor of a sequence has its values once for each position, and each example has its own number of positions.
// They are packed: one example's positions follow the last one's, with no padding.
import { z } from "zod";
import { quote } from "../base/words.js";

/** The positions that a tensor has. */
export interface Sequence {
  /** The caller gives each example's length under this name. */
  readonly name: string;
  /** The positions that the graph has added to that length. */
  readonly appended: number;
  /** The most positions of one example, the appended ones included. */
  readonly maxLength: number;
}

export const sequenceSchema: z.ZodType<Sequence> = z.strictObject({
  name: z.string(),
  appended: z.int().min(0),
  maxLength: z.int().min(1),
});

export function isSameSequence(a: Sequence | undefined, b: Sequence | undefined): boolean {
  return a?.name === b?.name && a?.appended === b?.appended && a?.maxLength === b?.maxLength;
}

/** The same sequence with `count` more positions at the end of each example. */
export function lengthened({ name, appended, maxLength }: Sequence, count: number): Sequence {
  return { name, appended: appended + count, maxLength: maxLength + count };
}

export function requireSequence(op: string, sequence: Sequence | undefined): Sequence {
  if (!sequence) throw new RangeError(`${op} needs a sequence, and its input has one value for each example`);
  return sequence;
}

export function requireNoSequence(op: string, sequence: Sequence | undefined): void {
  if (sequence)
    throw new RangeError(`${op} needs one value for each example, not the sequence ${quote(sequence.name)}`);
}

/** The rule of an op that treats each position alike: its inputs all have the same positions, or none. */
export function commonSequence(op: string, inputs: readonly (Sequence | undefined)[]): Sequence | undefined {
  const [first] = inputs;
  if (inputs.every((other) => isSameSequence(first, other))) return first;
  const names = inputs.map((sequence) => (sequence ? quote(sequence.name) : "no sequence"));
  throw new RangeError(
    `${op} needs inputs with the same positions, not ${names.join(" and ")}; pool one of them first`,
  );
}
