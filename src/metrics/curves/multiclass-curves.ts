import type { Meter } from "../meter.js";
import { likeliestClass, multiclassLogLoss } from "../multiclass-meter.js";
import type { Curves } from "./curves.js";
import { rounded } from "./points.js";

/** A label may have thousands of classes. Only the commonest are listed, so that a report stays small and readable. */
const MAX_LISTED_CLASSES = 100;
const MAX_CONFUSION_CLASSES = 12;

/** The sums of weights for one class. */
interface ClassTotals {
  name: string;
  observed: number;
  predicted: number;
  loss: number;
  /** Of this class's rows, by the class that was predicted. */
  predictedAs: Map<ClassTotals, number>;
}

/** The confusion table, and figures for each class. The scores are a logit for each class. */
export class MulticlassCurves implements Meter<Curves> {
  readonly #classes: ClassTotals[];
  #rows = 0;

  constructor(names: readonly string[]) {
    this.#classes = names.map((name) => ({ name, observed: 0, predicted: 0, loss: 0, predictedAs: new Map() }));
  }

  add(scores: Float32Array, at: number, label: number, weight: number): void {
    const observed = this.#classes[label];
    const predicted = this.#classes[likeliestClass(scores, at, this.#classes.length)];
    this.#rows++;
    predicted.predicted += weight;
    observed.observed += weight;
    observed.loss += weight * multiclassLogLoss(scores, at, this.#classes.length, label);
    observed.predictedAs.set(predicted, (observed.predictedAs.get(predicted) ?? 0) + weight);
  }

  result(): Curves {
    if (this.#rows === 0) return { rows: 0 };
    const bySize = this.#classes.toSorted((a, b) => b.observed - a.observed);
    const present = bySize.filter(({ observed }) => observed > 0);
    const commonest = present.slice(0, MAX_LISTED_CLASSES).map((one) => {
      const correct = one.predictedAs.get(one) ?? 0;
      return {
        name: one.name,
        rows: rounded(one.observed),
        precision: one.predicted > 0 ? rounded(correct / one.predicted) : null,
        recall: rounded(correct / one.observed),
        logloss: rounded(one.loss / one.observed),
      };
    });
    const classes = { commonest, others: present.length - commonest.length };
    return { rows: this.#rows, classes, confusion: this.#confusionOf(bySize.slice(0, MAX_CONFUSION_CLASSES)) };
  }

  #confusionOf(commonest: readonly ClassTotals[]): Curves["confusion"] {
    // The model's order is kept, as classes such as ratings have a natural one.
    const shown = this.#classes.filter((one) => commonest.includes(one));
    const size = Math.min(this.#classes.length, shown.length + 1);
    const placeOf = (one: ClassTotals): number => (shown.includes(one) ? shown.indexOf(one) : shown.length);
    const rows = Array.from({ length: size }, () => new Float64Array(size));
    for (const observed of this.#classes)
      for (const [predicted, weight] of observed.predictedAs) rows[placeOf(observed)][placeOf(predicted)] += weight;
    return { classes: shown.map(({ name }) => name), rows: rows.map((row) => Array.from(row, rounded)) };
  }
}
