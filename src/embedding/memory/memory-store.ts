import { grown } from "../../base/arrays.js";
import { RunError } from "../../base/errors.js";
import type { Pages } from "../../native/pages.js";
import { Place } from "../../native/table/constants.js";
import { type EmbeddingShape, type PagedEmbeddings, recordWords } from "../../native/table/embeddings.js";
import type { FreeSlots } from "../../native/table/id-index.js";
import type { TableKernels } from "../../native/table/kernels.js";
import { allocateChecked } from "./allocate.js";

const PAGE_WORDS = 2 ** 22;

/** The embeddings that are in memory: one record in each slot, in pages that never move. Freed slots are reused. */
export class MemoryStore implements PagedEmbeddings {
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

  constructor(
    private readonly kernels: TableKernels,
    shape: EmbeddingShape,
    hugePages: boolean,
  ) {
    this.width = shape.width;
    this.slots = shape.slots;
    this.bf16 = shape.bf16;
    this.pages = kernels.createPages(hugePages);
    this.pageShift = Math.floor(Math.log2(PAGE_WORDS / recordWords(shape)));
  }

  get size(): number {
    return this.end - Place.firstSlot - this.#freeCount;
  }

  /** A free slot. Its record is not initialised. */
  take(): number {
    return this.#freeCount > 0 ? this.#free[--this.#freeCount] : this.#extend(1);
  }

  /**
   * As `take`, for `count` slots. The list is valid until one is freed. Without `isWrittenNow`, as for embeddings that
   * start on a device, new pages take no memory yet.
   */
  takeMany(count: number, isWrittenNow: boolean): FreeSlots {
    const reused = Math.min(count, this.#freeCount);
    this.#freeCount -= reused;
    return {
      freed: this.#free.subarray(this.#freeCount, this.#freeCount + reused),
      firstUnused: this.#extend(count - reused, isWrittenNow),
    };
  }

  /** Hands out `count` slots that were never used, and returns the first. */
  #extend(count: number, isWrittenNow = true): number {
    // A shift, as `**` would be the slowest part of taking one slot.
    const slotsInPage = 1 << this.pageShift;
    while (count > 0 && this.end + count > this.#pageCount * slotsInPage) {
      if ((this.#pageCount + 1) * slotsInPage >= 2 ** 31)
        throw new RunError("the tables have reached 2^31 embeddings; set embedding.max_rows");
      const words = recordWords(this) << this.pageShift;
      allocateChecked(words, () => this.pages.allocateWithoutView(this.#pageCount, words));
      // New embeddings lie side by side, so all threads would otherwise wait for the one that clears their huge page.
      // The first page is left to be touched, so that a small model stays small.
      if (isWrittenNow && this.#pageCount > 0)
        this.kernels.populate({ pages: this.pages, numbers: Int32Array.of(this.#pageCount) });
      this.#pageCount++;
    }
    this.end += count;
    return this.end - count;
  }

  free(slot: number): void {
    this.#free = grown(this.#free, this.#freeCount + 1);
    this.#free[this.#freeCount++] = slot;
  }

  release(): void {
    for (let page = 0; page < this.#pageCount; page++) this.pages.release(page);
  }
}
