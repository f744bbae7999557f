import { grown } from "../base/arrays.js";

const EXACT_ROWS = 10_000_000;
/** Past the exact limit, scores that agree in this many leading bits count as tied: 13 bits of mantissa. */
const BIN_BITS = 22;

const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

/** Bins ascend as scores do. */
function binOf(score: number): number {
  float[0] = score;
  return (floatBits[0] ^ ((floatBits[0] >> 31) | 0x80000000)) >>> (32 - BIN_BITS);
}

/** The areas under the ROC and the precision-recall curve, with ties as scikit-learn treats them. Scores must not be NaN. */
export class Auc {
  /** By label. */
  readonly #counts = [0, 0];
  #scores = [new Float32Array(0), new Float32Array(0)];
  #bins: Float64Array[] | undefined;

  constructor(private readonly exactRows = EXACT_ROWS) {}

  add(score: number, label: number): void {
    if (!this.#bins && this.#counts[0] + this.#counts[1] === this.exactRows) this.#switchToBins();
    const at = this.#counts[label]++;
    if (this.#bins) this.#bins[label][binOf(score + 0)]++;
    else {
      this.#scores[label] = grown(this.#scores[label], at + 1);
      this.#scores[label][at] = score + 0;
    }
  }

  /** Null unless both classes are present. */
  value(): number | null {
    const pairs = this.#counts[0] * this.#counts[1];
    if (pairs === 0) return null;
    let [wins, above] = [0, 0];
    this.#descend((negatives, positives) => {
      wins += negatives * (above + positives / 2);
      above += positives;
    });
    return wins / pairs;
  }

  /** The mean, over the positives, of the precision at each one's score. Null without a positive. */
  averagePrecision(): number | null {
    if (this.#counts[1] === 0) return null;
    let [total, found, taken] = [0, 0, 0];
    this.#descend((negatives, positives) => {
      found += positives;
      taken += negatives + positives;
      total += (positives * found) / taken;
    });
    return total / this.#counts[1];
  }

  #switchToBins(): void {
    this.#bins = this.#scores.map((scores, label) => {
      const bins = new Float64Array(2 ** BIN_BITS);
      for (const score of scores.subarray(0, this.#counts[label])) bins[binOf(score)]++;
      return bins;
    });
    this.#scores = [];
  }

  /** Visits each run of tied scores, from the highest down. */
  #descend(visit: (negatives: number, positives: number) => void): void {
    if (this.#bins) {
      const [negatives, positives] = this.#bins;
      for (let bin = negatives.length - 1; bin >= 0; bin--)
        if (negatives[bin] + positives[bin] > 0) visit(negatives[bin], positives[bin]);
      return;
    }
    const [negatives, positives] = this.#scores.map((scores, label) => scores.subarray(0, this.#counts[label]).sort());
    for (let [n, p] = this.#counts; n + p > 0; ) {
      const top = p === 0 || (n > 0 && negatives[n - 1] > positives[p - 1]) ? negatives[n - 1] : positives[p - 1];
      const [nBefore, pBefore] = [n, p];
      while (n > 0 && negatives[n - 1] === top) n--;
      while (p > 0 && positives[p - 1] === top) p--;
      visit(nBefore - n, pBefore - p);
    }
  }
}
