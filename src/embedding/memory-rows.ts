import { grown } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import type { Kernels } from "../native/kernels.js";
import type { Pages } from "../native/pages.js";
import { Place } from "../native/table/id-index.js";
import { type RowShape, type RowStore, recordWords } from "../native/table/rows.js";
import { allocateGuarded } from "./guarded-pages.js";

const PAGE_WORDS = 2 ** 22;

/** Slots for row records, in pages that never move. Freed slots are used again. */
export class MemoryRows implements RowStore {
  readonly width: number;
  readonly slots: number;
  readonly bf16: boolean;
  readonly pages: Pages;
  readonly pageShift: number;
  /** The first slot that was never handed out. */
  end: number = Place.firstSlot;
  #pageCount = 0;
  #free = new Int32Array(0);
  #freeCount = 0;

  constructor(kernels: Kernels, shape: RowShape, hugePages: boolean) {
    this.width = shape.width;
    this.slots = shape.slots;
    this.bf16 = shape.bf16;
    this.pages = kernels.createPages(hugePages);
    this.pageShift = Math.floor(Math.log2(PAGE_WORDS / recordWords(shape)));
  }

  get size(): number {
    return this.end - Place.firstSlot - this.#freeCount;
  }

  take(): number {
    if (this.#freeCount > 0) return this.#free[--this.#freeCount];
    if (this.end >>> this.pageShift === this.#pageCount) {
      if (this.end + 2 ** this.pageShift >= 2 ** 31)
        throw new RunError("the tables have reached 2^31 rows; set embedding.max_rows");
      const words = recordWords(this) << this.pageShift;
      allocateGuarded(words, () => this.pages.allocateUnseen(this.#pageCount, words));
      this.#pageCount++;
    }
    return this.end++;
  }

  free(slot: number): void {
    this.#free = grown(this.#free, this.#freeCount + 1);
    this.#free[this.#freeCount++] = slot;
  }

  release(): void {
    for (let page = 0; page < this.#pageCount; page++) this.pages.release(page);
  }
}
