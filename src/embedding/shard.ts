import type { Communicator } from "../cluster/communicator.js";
import { PARTITIONS, partitionOf } from "../kernels/id-index.js";

/** The run of partitions whose ids one rank keeps. */
export class Shard {
  readonly first: number;
  readonly end: number;

  constructor(readonly cluster: Communicator) {
    this.first = Math.ceil((cluster.rank * PARTITIONS) / cluster.size);
    this.end = Math.ceil(((cluster.rank + 1) * PARTITIONS) / cluster.size);
  }

  ownerOf(low: number, high: number): number {
    return ((partitionOf(low, high) * this.cluster.size) / PARTITIONS) | 0;
  }

  /** How many of the partitions from `first` to before `end` are this shard's. */
  overlap(first: number, end: number): number {
    return Math.max(0, Math.min(end, this.end) - Math.max(first, this.first));
  }

  /** About how many of a table's ids are here. */
  partOf(ids: number): number {
    return Math.ceil((ids * (this.end - this.first)) / PARTITIONS);
  }
}
