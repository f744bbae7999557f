import { rankRows } from "../base/launcher.js";
import type { Communicator } from "../cluster/communicator.js";

/** Divides a list of items among the ranks, each of which puts its share through the item tower. */
export class ItemShares {
  /** This rank's share. */
  readonly first: number;
  readonly rows: number;

  constructor(
    private readonly cluster: Communicator,
    readonly count: number,
    private readonly dim: number,
  ) {
    const [first, end] = rankRows(cluster, count);
    [this.first, this.rows] = [first, end - first];
  }

  get isWhole(): boolean {
    return this.cluster.size === 1;
  }

  /** From each rank's vectors, `[rows, dim]`, to those of all items on every rank. */
  gather(own: Float32Array, all: Float32Array): void {
    const { cluster, count, dim } = this;
    const floats = Int32Array.from({ length: cluster.size }, (_, rank) => {
      const [first, end] = rankRows({ rank, size: cluster.size }, count);
      return (end - first) * dim;
    });
    cluster.allGather(own, all, floats).wait();
  }

  /** From each rank's terms of all items' gradients, to the sums for this rank's share. */
  sum(terms: Float32Array): Float32Array {
    const { cluster, first, rows, dim } = this;
    if (this.isWhole) return terms;
    const sums = new Float32Array(terms.length);
    cluster.allReduce(terms, sums, "sum").wait();
    return sums.subarray(first * dim, (first + rows) * dim);
  }
}
