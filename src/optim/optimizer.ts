// From an optimizer's settings to what the update kernels take.
import { Update } from "../native/dense/constants.js";
import type { Rule } from "../native/dense/update.js";
import type { OptimizerSettings } from "./settings.js";

const ADAM_SLOTS = ["momentum", "velocity"];
const SLOTS: Record<OptimizerSettings["name"], string[]> = {
  sgd: [],
  momentum: ["momentum"],
  adagrad: ["accumulator"],
  adam: ADAM_SLOTS,
  lazy_adam: ADAM_SLOTS,
  ftrl: ["accumulator", "linear"],
};

/** A slot is one value of state that an optimizer keeps for each weight. */
export function slotNames({ name }: OptimizerSettings): string[] {
  return SLOTS[name];
}

/** Each slot's first value. */
export function slotStarts(optimizer: OptimizerSettings): number[] {
  return slotNames(optimizer).map((slot) => (slot === "accumulator" ? optimizer.initial_accumulator : 0));
}

/** One update: its step, from 0, and what the base rates and the gradients are multiplied by. */
export interface UpdateStep {
  step: number;
  factor: number;
  scale: number;
}

export function rateAt({ lr, max_lr }: OptimizerSettings, factor: number): number {
  return Math.min(lr * factor, max_lr);
}

/**
 * FTRL divides by its rate, so it has no rule at a rate of 0.
 * Embeddings that a batch does not use are never updated, which makes `adam` and `lazy_adam` the same.
 */
export function ruleAt(optimizer: OptimizerSettings, { step, factor, scale }: UpdateStep): Rule | undefined {
  const { name, beta1, beta2, l1, l2 } = optimizer;
  const rate = rateAt(optimizer, factor);
  const rule = {
    update: Update.sgd,
    rate,
    scale,
    decay: optimizer.weight_decay,
    beta1,
    beta2,
    epsilon: optimizer.eps,
    l1,
    l2,
  };
  switch (name) {
    case "momentum":
      return { ...rule, update: optimizer.nesterov ? Update.nesterov : Update.momentum, beta1: optimizer.momentum };
    case "adam":
    case "lazy_adam":
      return {
        ...rule,
        update: Update.adam,
        rate: (rate * Math.sqrt(1 - beta2 ** (step + 1))) / (1 - beta1 ** (step + 1)),
      };
    default:
      return name === "ftrl" && rate === 0 ? undefined : { ...rule, update: Update[name] };
  }
}
