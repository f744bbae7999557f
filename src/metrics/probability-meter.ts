import { sigmoid } from "../base/logits.js";
import { BinaryMeter } from "./binary-meter.js";
import type { TaskMetrics } from "./figures.js";
import type { Meter } from "./meter.js";
import { RegressionMeter } from "./regression-meter.js";

/** For a label that is itself a probability or a rate: the binary figures, and how far the predictions are from it. */
export class ProbabilityMeter implements Meter {
  readonly #binary = new BinaryMeter();
  readonly #errors = new RegressionMeter();
  readonly #probability = new Float32Array(1);

  add(scores: Float32Array, at: number, label: number, weight: number, groupLow?: number, groupHigh?: number): void {
    this.#binary.add(scores, at, label, weight, groupLow, groupHigh);
    this.#probability[0] = sigmoid(scores[at]);
    this.#errors.add(this.#probability, 0, label, weight);
  }

  result(): Partial<TaskMetrics> {
    return { ...this.#errors.result(), ...this.#binary.result() };
  }
}
