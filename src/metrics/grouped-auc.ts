import { grown } from "../base/arrays.js";
import { Auc } from "./auc.js";

/** The mean of each group's AUC, weighted by its rows' weights, over the groups that have both classes. */
export class GroupedAuc {
  #rows = 0;
  /** Each row's group as two words. */
  #groups = new Int32Array(0);
  #scores = new Float32Array(0);
  #labels = new Float32Array(0);
  #weights = new Float32Array(0);

  add(score: number, label: number, weight: number, low: number, high: number): void {
    const row = this.#rows++;
    this.#groups = grown(this.#groups, 2 * this.#rows);
    this.#scores = grown(this.#scores, this.#rows);
    this.#labels = grown(this.#labels, this.#rows);
    this.#weights = grown(this.#weights, this.#rows);
    this.#groups[2 * row] = low;
    this.#groups[2 * row + 1] = high;
    this.#scores[row] = score;
    this.#labels[row] = label;
    this.#weights[row] = weight;
  }

  /** Null if no group has both classes. */
  value(): number | null {
    const order = this.#byGroup();
    let [weightedAreas, totalWeight] = [0, 0];
    for (let first = 0, end = 0; first < this.#rows; first = end) {
      const auc = new Auc();
      let weight = 0;
      for (; end < this.#rows && order[2 * end + 1] === order[2 * first + 1]; end++) {
        const row = order[2 * end];
        auc.add(this.#scores[row], this.#labels[row], this.#weights[row]);
        weight += this.#weights[row];
      }
      const area = auc.value();
      if (area === null) continue;
      weightedAreas += area * weight;
      totalWeight += weight;
    }
    return totalWeight > 0 ? weightedAreas / totalWeight : null;
  }

  /** Pairs of a row and its group's number, sorted by that number. A `Map` would stop at 16 million groups. */
  #byGroup(): Int32Array {
    const ids = new BigUint64Array(this.#groups.buffer, 0, this.#rows);
    const sorted = ids.toSorted();
    const pairs = new Int32Array(2 * this.#rows);
    for (let row = 0; row < this.#rows; row++) {
      let low = 0;
      for (let high = this.#rows; low < high; ) {
        const middle = (low + high) >>> 1;
        if (sorted[middle] < ids[row]) low = middle + 1;
        else high = middle;
      }
      pairs[2 * row] = row;
      pairs[2 * row + 1] = low;
    }
    new BigUint64Array(pairs.buffer).sort();
    return pairs;
  }
}
