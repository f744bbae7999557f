// How a batch gets the embeddings of its ids: from this process, from the rank that owns each, or from a replica.
import type { DistinctIds, IdBatch } from "../distinct-ids.js";

/** Arrays of embeddings or gradients are `[keys, width]`, and are valid until the next call. */
export interface Exchange {
  /** The distinct ids of this rank's batch. */
  readonly asked: DistinctIds;
  /** The distinct ids of the global batch that this rank keeps. */
  readonly held: DistinctIds;
  collect(batch: IdBatch, times: Int32Array | undefined): void;
  /** Takes the embeddings of `held`, and returns those of `asked`. */
  deliver(embeddings: Float32Array): Float32Array;
  /** Sends off the gradients of `asked`. The function that it returns waits for the sums, and puts them in `sums`. */
  sum(gradients: Float32Array, sums: Float32Array): () => void;
}

/** An exchange that scoring can use. */
export interface ReadingExchange extends Exchange {
  /** Fills the places of `asked` from those of `held`. A place on another rank only tells whether there is an embedding. */
  deliverPlaces(): void;
}

/** What is asked for is what is held, so the two share one array of embeddings. */
export class LocalExchange implements ReadingExchange {
  readonly held: DistinctIds;

  constructor(readonly asked: DistinctIds) {
    this.held = asked;
  }

  collect(batch: IdBatch, times: Int32Array | undefined): void {
    this.asked.collect(batch, times);
  }

  deliver(embeddings: Float32Array): Float32Array {
    return embeddings;
  }

  deliverPlaces(): void {}

  sum(): () => void {
    return () => {};
  }
}
