import { InputError } from "../base/errors.js";
import { count, type Log, withCommas } from "../base/words.js";
import { KEY_WORDS } from "../native/table/bags.js";
import { type RowShape, recordWords } from "../native/table/rows.js";
import type { DistinctIds } from "./distinct-ids.js";
import type { TableSettings } from "./settings.js";

/** A cached row's record, its key, its heat and its share of the free list. */
export function cachedRowBytes(shape: RowShape): number {
  return 4 * (recordWords(shape) + KEY_WORDS) + 2;
}

/** How many rows a group's share of `memory_mb` keeps in memory. */
export class MemoryBudget {
  rows: number;
  readonly #mbPerRow: number;
  #hasFitted = false;

  constructor(
    private readonly settings: NonNullable<TableSettings["disk"]>,
    share: number,
    shape: RowShape,
    private readonly log: Log,
  ) {
    this.#mbPerRow = cachedRowBytes(shape) / share / 2 ** 20;
    this.rows = Math.max(1, Math.floor(settings.memoryMb / this.#mbPerRow));
  }

  /** The `memory_mb` that holds this batch even if none of its ids repeats. */
  enoughMb({ idCount }: DistinctIds): number {
    return Math.floor(10 * idCount * this.#mbPerRow + 1) / 10;
  }

  /** Refuses a budget that the first batch does not fit. Ids that will be waiting count too: they need rows soon. */
  checkFirstBatch(distinct: DistinctIds): void {
    const needed = distinct.places.length;
    if (this.#hasFitted || needed <= this.rows) return;
    throw new InputError(
      `${this.#problem(needed)}; set it to ${this.enoughMb(distinct)} or more, or use smaller batches`,
    );
  }

  /** A batch larger than the first stretches the budget, which is better than losing the run. */
  stretch(needed: number, distinct: DistinctIds): void {
    this.#hasFitted ||= distinct.places.length > 0;
    if (needed <= this.rows) return;
    this.log(`Warning: ${this.#problem(needed)}, so it is exceeded; ${this.enoughMb(distinct)} would do.`);
    this.rows = Math.ceil(1.1 * needed);
  }

  #problem(needed: number): string {
    const { budgetKey, memoryMb } = this.settings;
    return `${budgetKey} = ${memoryMb} holds ${count(this.rows, "row")}, but one batch needs ${withCommas(needed)}`;
  }
}
