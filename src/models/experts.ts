// The parts that the mixtures of experts share.
import { InputError } from "../base/errors.js";
import type { Ops, Tensor } from "../graph/ops.js";

export const times = <T>(length: number, make: (at: number) => T): T[] => Array.from({ length }, (_, at) => make(at));

export function requireTasks(type: string, labelCount: number): void {
  if (labelCount < 2)
    throw new InputError(
      `${type} shares experts among labels, and there is one; give --label twice or more, or leave out --model`,
    );
}

/** The experts' outputs, weighed by a softmax over what the gate reads. */
export function gate(ops: Ops, name: string, input: Tensor, experts: Tensor[]): Tensor {
  return ops.mix(ops.softmax(ops.linear(name, input, experts.length)), ops.concat(...experts));
}

/** A logit for each label, from that label's input. */
export function towers(ops: Ops, inputs: Tensor[], hidden: readonly number[]): Tensor {
  return ops.concat(...inputs.map((x, task) => ops.linear(`logit.${task}`, ops.mlp(`tower.${task}`, x, hidden), 1)));
}
