/**
 * Keeps some of a group's embeddings on a device, where training changes them. Each still has its slot in the host's
 * store, whose record is out of date until the cache writes it back.
 */
export interface EmbeddingCache {
  /** The disk tier leaves such a slot in memory. */
  holds(slot: number): boolean;
  /** A training step has admitted these keys, at `origins` among its own. The cache gives them their first values. */
  create(keys: Int32Array, origins: Int32Array): void;
  /** The slot's embedding has been removed. */
  forget(slot: number): void;
  release(): void;
}
