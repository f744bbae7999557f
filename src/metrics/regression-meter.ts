import type { TaskMetrics } from "./figures.js";
import type { Meter } from "./meter.js";

/** The score is the prediction, in the label's unit. */
export class RegressionMeter implements Meter {
  #weight = 0;
  #predicted = 0;
  #squaredErrors = 0;
  #absoluteErrors = 0;
  /** The labels' mean and their squared distances from it, by Welford's method, which suits labels far from 0. */
  #mean = 0;
  #squaredDeviations = 0;

  add(scores: Float32Array, at: number, label: number, weight: number): void {
    const error = scores[at] - label;
    this.#weight += weight;
    this.#predicted += weight * scores[at];
    this.#squaredErrors += weight * error * error;
    this.#absoluteErrors += weight * Math.abs(error);
    const deviation = label - this.#mean;
    this.#mean += deviation * (weight / this.#weight);
    this.#squaredDeviations += weight * deviation * (label - this.#mean);
  }

  result(): Partial<TaskMetrics> {
    if (this.#weight === 0) return {};
    return {
      rmse: Math.sqrt(this.#squaredErrors / this.#weight),
      mae: this.#absoluteErrors / this.#weight,
      r2: this.#squaredDeviations > 0 ? 1 - this.#squaredErrors / this.#squaredDeviations : null,
      calibration: this.#mean > 0 ? this.#predicted / this.#weight / this.#mean : null,
    };
  }
}
