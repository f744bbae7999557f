import { InputError } from "../../base/errors.js";
import { count, type Log, withCommas } from "../../base/words.js";
import { KEY_WORDS } from "../../native/table/bags.js";
import { type EmbeddingShape, recordWords } from "../../native/table/embeddings.js";
import type { DistinctIds } from "../distinct-ids.js";
import type { TableSettings } from "../settings.js";

/** A budget that has to grow takes some more, so that it does not warn at every step. */
const OVERSHOOT = 1.1;

/** The memory for one embedding of a disk tier: its record, its key, a byte of heat and about one for the free list. */
export function cachedEmbeddingBytes(shape: EmbeddingShape): number {
  return 4 * (recordWords(shape) + KEY_WORDS) + 2;
}

/** How many embeddings a group's share of `memory_mb` keeps in memory. */
export class MemoryBudget {
  capacity: number;
  readonly #mbPerEmbedding: number;
  #hasFitted = false;

  constructor(
    private readonly settings: NonNullable<TableSettings["disk"]>,
    share: number,
    shape: EmbeddingShape,
    private readonly log: Log,
  ) {
    this.#mbPerEmbedding = cachedEmbeddingBytes(shape) / share / 2 ** 20;
    this.capacity = Math.max(1, Math.floor(settings.memoryMb / this.#mbPerEmbedding));
  }

  /** The `memory_mb` that holds this batch even if none of its ids repeats, rounded up to a tenth. */
  enoughMb({ idCount }: DistinctIds): number {
    return Math.floor(10 * idCount * this.#mbPerEmbedding + 1) / 10;
  }

  /**
   * Refuses a budget that the first batch does not fit. Ids below their threshold count too, as they are soon admitted.
   */
  checkFirstBatch(distinct: DistinctIds): void {
    const needed = distinct.places.length;
    if (this.#hasFitted || needed <= this.capacity) return;
    throw new InputError(
      `${this.#problem(needed)}; set it to ${this.enoughMb(distinct)} or more, or use smaller batches`,
    );
  }

  /** If a later batch does not fit, exceeds the budget with a warning, which is better than losing the run. */
  growFor(needed: number, distinct: DistinctIds): void {
    this.#hasFitted ||= distinct.places.length > 0;
    if (needed <= this.capacity) return;
    this.log(`Warning: ${this.#problem(needed)}, so it is exceeded; ${this.enoughMb(distinct)} would do.`);
    this.capacity = Math.ceil(OVERSHOOT * needed);
  }

  #problem(needed: number): string {
    const { budgetKey, memoryMb } = this.settings;
    return `${budgetKey} = ${memoryMb} holds ${count(this.capacity, "embedding")}, but one batch needs ${withCommas(needed)}`;
  }
}
