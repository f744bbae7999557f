import { sum } from "../base/arrays.js";
import type { TaskMetrics } from "./figures.js";
import type { Meter } from "./meter.js";

/** The number of the class with the highest of the scores from `at` on; of equals, the first. */
export function likeliestClass(scores: Float32Array, at: number, classes: number): number {
  let best = 0;
  for (let other = 1; other < classes; other++) if (scores[at + other] > scores[at + best]) best = other;
  return best;
}

/** The log loss of the logits from `at` on, where `label` is the number of the right class. */
export function multiclassLogLoss(scores: Float32Array, at: number, classes: number, label: number): number {
  // Subtracting the highest logit keeps exp from overflowing.
  const highest = scores[at + likeliestClass(scores, at, classes)];
  let total = 0;
  for (let other = 0; other < classes; other++) total += Math.exp(scores[at + other] - highest);
  return highest - scores[at + label] + Math.log(total);
}

/** The scores are a logit or a log-probability for each class, and the label is a class's number. */
export class MulticlassMeter implements Meter {
  readonly #classWeights: Float64Array;
  #correct = 0;
  #loss = 0;

  constructor(private readonly classes: number) {
    this.#classWeights = new Float64Array(classes);
  }

  add(scores: Float32Array, at: number, label: number, weight: number): void {
    this.#classWeights[label] += weight;
    if (likeliestClass(scores, at, this.classes) === label) this.#correct += weight;
    this.#loss += weight * multiclassLogLoss(scores, at, this.classes, label);
  }

  result(): Partial<TaskMetrics> {
    const total = sum(this.#classWeights);
    if (total === 0) return {};
    const shares = this.#classWeights.filter((weight) => weight > 0).map((weight) => weight / total);
    const entropy = -sum(shares.map((share) => share * Math.log(share)));
    const logloss = this.#loss / total;
    return { accuracy: this.#correct / total, logloss, normalized_entropy: entropy > 0 ? logloss / entropy : null };
  }
}
