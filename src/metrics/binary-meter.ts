import { logLoss, sigmoid } from "../base/logits.js";
import { Auc } from "./auc.js";
import type { TaskMetrics } from "./figures.js";
import { GroupedAuc } from "./grouped-auc.js";
import type { Meter } from "./meter.js";

/** The score is a logit. A label between 0 and 1 counts as that share of a positive, and the rest of a negative. */
export class BinaryMeter implements Meter {
  readonly #auc = new Auc();
  readonly #grouped = new GroupedAuc();
  #weight = 0;
  #positives = 0;
  #predicted = 0;
  #loss = 0;

  add(scores: Float32Array, at: number, label: number, weight: number, groupLow?: number, groupHigh = 0): void {
    const logit = scores[at];
    this.#weight += weight;
    this.#positives += weight * label;
    this.#predicted += weight * sigmoid(logit);
    this.#loss += weight * logLoss(logit, label);
    this.#auc.add(logit, label, weight);
    if (groupLow !== undefined) this.#grouped.add(logit, label, weight, groupLow, groupHigh);
  }

  result(): Partial<TaskMetrics> {
    if (this.#weight === 0) return {};
    const rate = this.#positives / this.#weight;
    const entropy = -rate * Math.log(rate) - (1 - rate) * Math.log(1 - rate);
    const logloss = this.#loss / this.#weight;
    return {
      auc: this.#auc.value(),
      logloss,
      pr_auc: this.#auc.averagePrecision(),
      normalized_entropy: entropy > 0 ? logloss / entropy : null,
      calibration: this.#positives > 0 ? this.#predicted / this.#positives : null,
      grouped_auc: this.#grouped.value(),
    };
  }
}
