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

/** The area under the ROC curve, with a tie counting half, as in scikit-learn. */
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
    return pairs === 0 ? null : (this.#bins ? this.#binnedWins(this.#bins) : this.#exactWins()) / pairs;
  }

  #switchToBins(): void {
    this.#bins = this.#scores.map((scores, label) => {
      const bins = new Float64Array(2 ** BIN_BITS);
      for (const score of scores.subarray(0, this.#counts[label])) bins[binOf(score)]++;
      return bins;
    });
    this.#scores = [];
  }

  #exactWins(): number {
    const [negatives, positives] = this.#scores.map((scores, label) => scores.subarray(0, this.#counts[label]).sort());
    let [wins, below, notAbove] = [0, 0, 0];
    for (const score of positives) {
      while (below < negatives.length && negatives[below] < score) below++;
      while (notAbove < negatives.length && negatives[notAbove] <= score) notAbove++;
      wins += (below + notAbove) / 2;
    }
    return wins;
  }

  #binnedWins([negatives, positives]: Float64Array[]): number {
    let [wins, below] = [0, 0];
    for (let bin = 0; bin < negatives.length; bin++) {
      wins += positives[bin] * (below + negatives[bin] / 2);
      below += negatives[bin];
    }
    return wins;
  }
}
