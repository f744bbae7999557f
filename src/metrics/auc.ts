import { asFloats, grown } from "../base/arrays.js";

/** Up to this many examples are kept and sorted. Past it, scores are counted in bins, so that memory stays bounded. */
const MAX_EXACT_ROWS = 10_000_000;
/** Scores that agree in this many leading bits share a bin, and count as tied: 13 bits of mantissa. */
const BIN_BITS = 22;

const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

/** A float32's bits, changed so that as unsigned integers they ascend as the floats do. */
function sortKey(score: number): number {
  // Adding 0 turns -0 into 0.
  float[0] = score + 0;
  return floatBits[0] ^ ((floatBits[0] >> 31) | 0x80000000);
}

const binOf = (key: number): number => key >>> (32 - BIN_BITS);

/** The scores of the negatives, or of the positives, each with its weight. */
class ClassScores {
  weight = 0;
  /** Pairs of a weight's bits and a sort key. Read as 64-bit integers, they sort by key. */
  #pairs = new Int32Array(0);
  #pairsAsFloats: Float32Array = new Float32Array(0);
  #count = 0;
  /** The weight in each bin, once the pairs have been given up. */
  bins: Float64Array | undefined;

  add(key: number, exactWeight: number): void {
    const weight = Math.fround(exactWeight);
    this.weight += weight;
    if (this.bins) {
      this.bins[binOf(key)] += weight;
      return;
    }
    const at = 2 * this.#count++;
    if (at + 2 > this.#pairs.length) {
      this.#pairs = grown(this.#pairs, at + 32);
      this.#pairsAsFloats = asFloats(this.#pairs);
    }
    this.#pairsAsFloats[at] = weight;
    this.#pairs[at + 1] = key;
  }

  switchToBins(): void {
    this.bins = new Float64Array(2 ** BIN_BITS);
    for (let at = 0; at < 2 * this.#count; at += 2) this.bins[binOf(this.#pairs[at + 1])] += this.#pairsAsFloats[at];
    this.#pairs = new Int32Array(0);
    this.#pairsAsFloats = new Float32Array(0);
  }

  /** Sorts the pairs, and returns their number. */
  sort(): number {
    new BigUint64Array(this.#pairs.buffer, 0, this.#count).sort();
    return this.#count;
  }

  /** Below every key, where the index is before the first pair. */
  keyAt(index: number): number {
    return index < 0 ? -1 : this.#pairs[2 * index + 1] >>> 0;
  }

  weightAt(index: number): number {
    return this.#pairsAsFloats[2 * index];
  }
}

/** The areas under the ROC and the precision-recall curve, with ties as scikit-learn treats them. Scores must not be NaN. */
export class Auc {
  readonly #negatives = new ClassScores();
  readonly #positives = new ClassScores();
  #rows = 0;

  constructor(private readonly maxExactRows = MAX_EXACT_ROWS) {}

  /** The example counts as `weight * label` positives and `weight * (1 - label)` negatives. */
  add(score: number, label: number, weight = 1): void {
    if (this.#rows++ === this.maxExactRows) {
      this.#negatives.switchToBins();
      this.#positives.switchToBins();
    }
    const key = sortKey(score);
    if (label < 1) this.#negatives.add(key, weight * (1 - label));
    if (label > 0) this.#positives.add(key, weight * label);
  }

  /** Null unless both classes are present. */
  value(): number | null {
    const pairs = this.#negatives.weight * this.#positives.weight;
    if (pairs === 0) return null;
    let [wins, above] = [0, 0];
    this.#forEachScore((negatives, positives) => {
      wins += negatives * (above + positives / 2);
      above += positives;
    });
    return wins / pairs;
  }

  /** The mean, over the positives, of the precision at each one's score. Null without a positive. */
  averagePrecision(): number | null {
    if (this.#positives.weight === 0) return null;
    let [total, found, taken] = [0, 0, 0];
    this.#forEachScore((negatives, positives) => {
      found += positives;
      taken += negatives + positives;
      if (positives > 0) total += (positives * found) / taken;
    });
    return total / this.#positives.weight;
  }

  /** Visits each distinct score, from the highest down, with the weight of its negatives and of its positives. */
  #forEachScore(visit: (negatives: number, positives: number) => void): void {
    const [negatives, positives] = [this.#negatives, this.#positives];
    if (negatives.bins && positives.bins) {
      for (let bin = 2 ** BIN_BITS - 1; bin >= 0; bin--)
        if (negatives.bins[bin] + positives.bins[bin] > 0) visit(negatives.bins[bin], positives.bins[bin]);
      return;
    }
    for (let n = negatives.sort() - 1, p = positives.sort() - 1; n >= 0 || p >= 0; ) {
      const key = Math.max(negatives.keyAt(n), positives.keyAt(p));
      let negativeWeight = 0;
      let positiveWeight = 0;
      while (negatives.keyAt(n) === key) negativeWeight += negatives.weightAt(n--);
      while (positives.keyAt(p) === key) positiveWeight += positives.weightAt(p--);
      visit(negativeWeight, positiveWeight);
    }
  }
}
