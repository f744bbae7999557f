// A quick stand-in for the real model: a label's logit, or its value, is a sum of one effect for each group that a row is in.
// It tells how much a further way of grouping the rows would explain, in one pass over them.
import { type Groups, slotCount } from "./groups.js";

/** One thing to predict of each row. */
export interface Target {
  /** Whether the values are events or probabilities. Otherwise they are numbers, with mean 0 and variance 1. */
  isEvent: boolean;
  values: Float32Array;
  /** Their mean is about 1. */
  weights: Float32Array;
}

/** A term's effects are taken to be random, with a variance of 1 over one of these. The likeliest one is used. */
const PRECISIONS = Array.from({ length: 15 }, (_, at) => 2 ** (at - 1));
/** A Newton step overshoots where the loss is far from quadratic. */
const MAX_STEP = 2;
const MIN_VARIANCE = 1e-4;
/** Curvatures are put in classes by the exponent of their float32 and two more bits. */
const CLASS_SHIFT = 21;
const CLASSES = 2 ** (31 - CLASS_SHIFT);

/** Of a row, and summed over a group: the loss's slope downhill, its curvature, and the slope's square less the curvature. */
const [SLOPE, CURVATURE, EXCESS, STRIDE] = [0, 1, 2, 3];

interface Term {
  groups: Groups;
  effects: Float32Array;
}

export class AdditiveModel {
  readonly #terms: Term[] = [];
  readonly #predictions: Float32Array;
  /** `[rows, STRIDE]` */
  readonly #ofRow: Float32Array;
  /** `[groups, STRIDE]`, all zero between calls. */
  readonly #ofGroup: Float32Array;
  readonly #ofGroupBits: Int32Array;
  /** For each class of curvature: its groups, their curvatures and their squared slopes. */
  readonly #classes = new Float64Array(3 * CLASSES);

  constructor(private readonly target: Target) {
    const { isEvent, values, weights } = target;
    const rows = values.length;
    let [total, weight] = [0.5, 1];
    for (let row = 0; row < rows; row++) {
      total += weights[row] * values[row];
      weight += weights[row];
    }
    this.#predictions = new Float32Array(rows).fill(isEvent ? Math.log(total / (weight - total)) : 0);
    this.#ofRow = new Float32Array(STRIDE * rows);
    this.#ofGroup = new Float32Array(STRIDE * slotCount(rows));
    this.#ofGroupBits = new Int32Array(this.#ofGroup.buffer);
    this.#differentiate();
  }

  /** For each group, the sums of its rows' slopes and curvatures. */
  totals({ ofRow, count }: Groups): { slopes: Float64Array; curvatures: Float64Array } {
    const [slopes, curvatures] = [new Float64Array(count), new Float64Array(count)];
    for (let row = 0; row < ofRow.length; row++) {
      slopes[ofRow[row]] += this.#ofRow[STRIDE * row + SLOPE];
      curvatures[ofRow[row]] += this.#ofRow[STRIDE * row + CURVATURE];
    }
    return { slopes, curvatures };
  }

  /**
   * The logarithm of how much likelier the labels are if these groups have effects than if they have none: a Bayes factor.
   * Where they have none, it passes x with a probability of about exp(-x), however many groups there are.
   */
  evidence(groups: Groups): number {
    this.#sumByGroup(groups);
    return this.#likeliestPrecision(groups).evidence;
  }

  add(groups: Groups): void {
    const term = { groups, effects: new Float32Array(groups.count) };
    this.#terms.push(term);
    this.#fit(term);
  }

  /** Fits each term again, given all the others. */
  refit(): void {
    for (const term of this.#terms) this.#fit(term);
  }

  #fit({ groups, effects }: Term): void {
    const [sums, predictions] = [this.#ofGroup, this.#predictions];
    const { ofRow, count } = groups;
    this.#sumByGroup(groups);
    const [slopes, curvatures] = [new Float32Array(count), new Float32Array(count)];
    for (let group = 0; group < count; group++) {
      curvatures[group] = sums[STRIDE * group + CURVATURE];
      // The slope as it would be without this term.
      sums[STRIDE * group + SLOPE] += curvatures[group] * effects[group];
      slopes[group] = sums[STRIDE * group + SLOPE];
    }
    const { precision } = this.#likeliestPrecision(groups);
    const steps = effects.map((effect, group) =>
      Math.max(-MAX_STEP, Math.min(MAX_STEP, slopes[group] / (curvatures[group] + precision) - effect)),
    );
    for (let group = 0; group < count; group++) effects[group] += steps[group];
    for (let row = 0; row < ofRow.length; row++) predictions[row] += steps[ofRow[row]];
    this.#differentiate();
  }

  #differentiate(): void {
    const { isEvent, values, weights } = this.target;
    const [predictions, ofRow] = [this.#predictions, this.#ofRow];
    let variance = 0;
    if (!isEvent)
      for (let row = 0; row < values.length; row++) variance += weights[row] * (values[row] - predictions[row]) ** 2;
    variance = Math.max(MIN_VARIANCE, variance / values.length);
    for (let row = 0; row < values.length; row++) {
      const mean = isEvent ? 1 / (1 + Math.exp(-predictions[row])) : predictions[row];
      const slope = (weights[row] * (values[row] - mean)) / (isEvent ? 1 : variance);
      const curvature = weights[row] * (isEvent ? mean * (1 - mean) : 1 / variance);
      ofRow[STRIDE * row + SLOPE] = slope;
      ofRow[STRIDE * row + CURVATURE] = curvature;
      ofRow[STRIDE * row + EXCESS] = slope * slope - curvature;
    }
  }

  #sumByGroup({ ofRow: groupOf }: Groups): void {
    const [ofRow, ofGroup] = [this.#ofRow, this.#ofGroup];
    for (let row = 0, from = 0; row < groupOf.length; row++, from += STRIDE) {
      const to = STRIDE * groupOf[row];
      ofGroup[to + SLOPE] += ofRow[from + SLOPE];
      ofGroup[to + CURVATURE] += ofRow[from + CURVATURE];
      ofGroup[to + EXCESS] += ofRow[from + EXCESS];
    }
  }

  /** Uses up the sums by group. */
  #likeliestPrecision({ ofRow, count }: Groups): { precision: number; evidence: number } {
    const [sums, bits, classes] = [this.#ofGroup, this.#ofGroupBits, this.#classes.fill(0)];
    const isSparse = count > ofRow.length;
    for (let index = 0; index < Math.min(count, ofRow.length); index++) {
      const at = STRIDE * (isSparse ? ofRow[index] : index);
      if (sums[at + CURVATURE] > 0) {
        const to = 3 * (bits[at + CURVATURE] >> CLASS_SHIFT);
        classes[to]++;
        classes[to + 1] += sums[at + CURVATURE];
        // Without the excess, only the agreement between a group's rows counts, and not one row's surprise.
        classes[to + 2] += sums[at + SLOPE] * sums[at + SLOPE] - sums[at + EXCESS];
      }
      sums[at + SLOPE] = sums[at + CURVATURE] = sums[at + EXCESS] = 0;
    }
    const evidences = new Float64Array(PRECISIONS.length);
    for (let at = 0; at < classes.length; at += 3) {
      if (classes[at] === 0) continue;
      const curvature = classes[at + 1] / classes[at];
      for (const [index, precision] of PRECISIONS.entries())
        evidences[index] +=
          (classes[at + 2] / (curvature + precision) - classes[at] * Math.log1p(curvature / precision)) / 2;
    }
    const evidence = Math.max(...evidences);
    return { precision: PRECISIONS[evidences.indexOf(evidence)], evidence };
  }
}
