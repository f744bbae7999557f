import type { Launch } from "../base/launcher.js";

export type Numbers = Int32Array | Float32Array | Float64Array;
export type Reduction = "sum" | "max";

/** A collective under way. Do not touch its arrays until it has ended. Either wait throws if any rank has failed. */
export interface Transfer {
  /** Blocks the thread: for ranks that are in step. */
  wait(): void;
  /** Lets timers and signals run: for ranks that may arrive much later. */
  done(): Promise<void>;
}

/**
 * The processes of one run. Every rank makes the same collective calls in the same order. Counts are of elements, one
 * for each rank, whose parts follow each other in the array.
 */
export interface Communicator extends Readonly<Launch> {
  /** This rank's share of its machine's CPUs. */
  readonly threads: number;
  /** Bytes that this rank has sent to others, counting an all-reduce as a ring all-reduce. */
  readonly bytesSent: number;
  allReduce<T extends Numbers>(send: T, receive: T, reduction: Reduction): Transfer;
  allToAll<T extends Numbers>(send: T, sendCounts: Int32Array, receive: T, receiveCounts: Int32Array): Transfer;
  allGather<T extends Numbers>(send: T, receive: T, counts: Int32Array): Transfer;
  /** From rank 0. */
  broadcast(values: Numbers): Transfer;
  barrier(): Transfer;
}
