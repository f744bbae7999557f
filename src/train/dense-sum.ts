// How the ranks' gradients of the dense weights become one.

import type { DenseGradient } from "../backend/backend.js";
import { sum } from "../base/arrays.js";
import type { Communicator } from "../cluster/communicator.js";
import { gatherNumbers, reduce } from "../cluster/values.js";

const EPSILON = 1e-8;

function dot(one: Float32Array, other: Float32Array): number {
  let total = 0;
  for (let i = 0; i < one.length; i++) total += one[i] * other[i];
  return total;
}

function scale(values: Float32Array, factor: number): void {
  for (let i = 0; i < values.length; i++) values[i] *= factor;
}

/** Each rank's gradient is its term of the global batch's, so their sum is the mean over that batch. */
export class DenseSum {
  #memory = new Float32Array(0);

  constructor(private readonly cluster: Communicator) {}

  #totalFor(gradient: Float32Array): Float32Array {
    if (this.#memory.length !== gradient.length) this.#memory = new Float32Array(gradient.length);
    return this.#memory;
  }

  /** Sends off the gradient. The function that it returns waits for the sum, and puts it in the gradient's place. */
  start({ all: gradient }: DenseGradient): () => void {
    const total = this.#totalFor(gradient);
    const transfer = this.cluster.allReduce(gradient, total, "sum");
    return () => {
      transfer.wait();
      gradient.set(total);
    };
  }

  /**
   * AdaCons (arXiv 2411.03742): tensor by tensor, weighs this rank's direction by how well it agrees with the mean, for
   * `start` to sum. `share` is this rank's part of the global batch.
   */
  weighByConsensus({ all: gradient, byParameter }: DenseGradient, share: number, lossScale: number): void {
    const { cluster } = this;
    const total = this.#totalFor(gradient);
    const [ranks] = reduce(cluster, "sum", [Number(share > 0)]);
    if (ranks < 2) return;
    if (share > 0) scale(gradient, 1 / (share * lossScale));
    cluster.allReduce(gradient, total, "sum").wait();
    const tensors = byParameter.map((own) => {
      const offset = (own.byteOffset - gradient.byteOffset) / Float32Array.BYTES_PER_ELEMENT;
      const norm = Math.sqrt(dot(own, own)) + EPSILON;
      return { own, norm, agreement: dot(total.subarray(offset, offset + own.length), own) / ranks / norm };
    });
    const all = gatherNumbers(cluster, [...tensors.map(({ agreement }) => agreement), share]);
    const ranksWithRows = all.filter((numbers) => numbers[tensors.length] > 0);
    for (const [at, { own, norm, agreement }] of tensors.entries()) {
      const agreements = ranksWithRows.map((numbers) => numbers[at]);
      const min = Math.min(0, ...agreements);
      const weight = (agreement - min) / (sum(agreements) - ranks * min + EPSILON);
      scale(own, (weight * lossScale) / norm);
    }
  }
}
