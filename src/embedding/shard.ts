import type { Communicator } from "../cluster/communicator.js";
import { PARTITIONS } from "../native/table/constants.js";
import { partitionOf } from "../native/table/id-index.js";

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

  /** Keeps only this shard's ids, in `ids` and in every other array, each of which must be `[ids, any width]`. */
  ownPart<T extends { ids: Int32Array }>(columns: T): T {
    const { ids } = columns;
    const count = ids.length / 2;
    const own: number[] = [];
    for (let i = 0; i < count; i++) if (this.ownerOf(ids[2 * i], ids[2 * i + 1]) === this.cluster.rank) own.push(i);
    if (own.length === count) return columns;
    const part = (values: unknown): unknown => {
      if (!(values instanceof Int32Array || values instanceof Float32Array)) return values;
      const width = values.length / count;
      const picked = values.slice(0, own.length * width);
      for (const [to, from] of own.entries()) picked.set(values.subarray(from * width, (from + 1) * width), to * width);
      return picked;
    };
    return Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, part(values)])) as T;
  }

  /** About how many of a table's ids are here. */
  partOf(ids: number): number {
    return Math.ceil((ids * (this.end - this.first)) / PARTITIONS);
  }
}
