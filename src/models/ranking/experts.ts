// The parts that the mixtures of experts share.
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { layers, whole } from "../../base/setting-types.js";
import type { Ops, Tensor } from "../../graph/ops.js";
import { DEEP, modelSetting, withDefault } from "../settings.js";

export const MIXTURE = {
  ...DEEP,
  hidden: withDefault(DEEP.hidden, [32]),
  experts: withDefault(modelSetting(whole(1, 64), "The number of experts that all labels share."), 4),
  expert_hidden: withDefault(modelSetting(layers.min(1), "Each expert's layers."), [64, 32]),
};

export const times = <T>(length: number, make: (at: number) => T): T[] => Array.from({ length }, (_, at) => make(at));

export function requireSeveralLabels(type: string, labelCount: number): void {
  if (labelCount < 2)
    throw new InputError(
      `${type} shares experts among labels, and there is one; name two or more with ${option("data.label")}, or leave out ${option("model.type")}`,
    );
}

/** The experts' outputs, weighted by a softmax over a linear layer on `input`. */
export function gate(ops: Ops, name: string, input: Tensor, experts: Tensor[]): Tensor {
  return ops.mix(ops.softmax(ops.linear(name, input, experts.length)), ops.concat(...experts));
}

/** Each label's outputs, from that label's input. */
export function towers(ops: Ops, inputs: Tensor[], hidden: readonly number[], labelWidths: number[]): Tensor {
  return ops.concat(
    ...inputs.map((x, task) => ops.linear(`logit.${task}`, ops.mlp(`tower.${task}`, x, hidden), labelWidths[task])),
  );
}
