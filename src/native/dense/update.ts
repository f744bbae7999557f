// Optimizer formulas, shared by dense weights and embeddings.
import { Update } from "./constants.js";

/** One step's constants. Adam's bias correction is already in `rate`; `beta1` is also the momentum. */
export interface Rule {
  /** One of `Update`. */
  update: number;
  rate: number;
  /** Multiplies the gradient. */
  scale: number;
  decay: number;
  beta1: number;
  beta2: number;
  epsilon: number;
  l1: number;
  l2: number;
}

/** Returns a weight's next value. Its slots are at `first` and `second`, if its rule has them. */
export function applyRule(
  rule: Rule,
  weight: number,
  gradient: number,
  slots: Float32Array,
  first: number,
  second: number,
): number {
  const { update, rate, epsilon } = rule;
  const beta1 = Math.fround(rule.beta1);
  const beta2 = Math.fround(rule.beta2);
  const g = gradient * rule.scale + rule.decay * weight;
  switch (update) {
    case Update.sgd:
      return weight - rate * g;
    case Update.momentum:
    case Update.nesterov:
      slots[first] = beta1 * slots[first] + g;
      return weight - rate * (update === Update.nesterov ? g + beta1 * slots[first] : slots[first]);
    case Update.adagrad:
      slots[first] += g * g;
      return weight - (rate * g) / (Math.sqrt(slots[first]) + epsilon);
    case Update.adam:
      slots[first] = beta1 * slots[first] + (1 - beta1) * g;
      slots[second] = beta2 * slots[second] + (1 - beta2) * g * g;
      return weight - (rate * slots[first]) / (Math.sqrt(slots[second]) + epsilon);
    default: {
      const before = Math.sqrt(slots[first]);
      slots[first] += g * g;
      const root = Math.sqrt(slots[first]);
      slots[second] += g - (weight * (root - before)) / rate;
      const z = slots[second];
      return Math.abs(z) <= rule.l1 ? 0 : (Math.sign(z) * rule.l1 - z) / (root / rate + 2 * rule.l2);
    }
  }
}
