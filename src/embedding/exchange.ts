// How a batch's ids meet their rows: in this process, on the rank that owns each, or in a copy on every rank.
import type { DistinctIds, IdBatch } from "./distinct-ids.js";

/** Arrays of rows have one row for each key, and are valid until the next call. */
export interface Exchange {
  /** The distinct ids of this rank's batch. */
  readonly asked: DistinctIds;
  /** The distinct ids of the global batch that this rank keeps. */
  readonly held: DistinctIds;
  collect(batch: IdBatch, times: Int32Array | undefined): void;
  /** From the rows of `held` to those of `asked`. */
  deliver(rows: Float32Array): Float32Array;
  /** Sends off the gradients of `asked`. The function that it returns waits for the sums, and puts them in `sums`. */
  sum(gradients: Float32Array, sums: Float32Array): () => void;
}

/** What is asked for is what is held, so the two share one array of rows. */
export class LocalExchange implements Exchange {
  readonly held: DistinctIds;

  constructor(readonly asked: DistinctIds) {
    this.held = asked;
  }

  collect(batch: IdBatch, times: Int32Array | undefined): void {
    this.asked.collect(batch, times);
  }

  deliver(rows: Float32Array): Float32Array {
    return rows;
  }

  sum(): () => void {
    return () => {};
  }
}
