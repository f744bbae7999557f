import { type FieldValues, groupsFor, type Kernel, type View } from "../../backend/gpu/device/kernel.js";
import type { DeviceMemory } from "../../backend/gpu/device/memory.js";
import { grown } from "../../base/arrays.js";
import type { DeviceKernels } from "../../native/device/kernels.js";
import type { SortLinesArgs } from "../../native/device/lines.js";
import { type EmbeddingShape, recordWords, weightWords } from "../../native/table/embeddings.js";

const MAX_PAGE_WORDS = 2 ** 26;

/** Some lines, by page. */
export type SortedLines = Pick<SortLinesArgs, "pairs" | "starts">;

/** The lines of a cache, each with one record. They lie in pages, since a kernel can bind only so large a buffer. */
export class DevicePages {
  readonly recordWords: number;
  /** A page holds 2^pageShift lines. */
  readonly #pageShift: number;
  readonly #shape: FieldValues;
  readonly #pages: View[] = [];

  constructor(
    private readonly memory: DeviceMemory,
    private readonly kernels: DeviceKernels,
    shape: EmbeddingShape,
  ) {
    this.recordWords = recordWords(shape);
    this.#pageShift = Math.floor(Math.log2(Math.min(MAX_PAGE_WORDS, memory.gpu.maxWords) / this.recordWords));
    this.#shape = {
      dim: shape.width,
      weightWords: weightWords(shape),
      slotCount: shape.slots,
      isBf16: Number(shape.bf16),
    };
  }

  /** Makes room for `lines`. It doubles the room, up to `capacity`, so that a small table takes little memory. */
  reserve(lines: number, capacity: number): void {
    const { memory, recordWords: stride } = this;
    const linesInPage = 2 ** this.#pageShift;
    for (let number = 0, first = 0; first < lines; number++, first += linesInPage) {
      const old = this.#pages[number];
      if (old && old.buffer.words >= Math.min(linesInPage, lines - first) * stride) continue;
      this.#pages[number] = memory.create(
        stride,
        Math.min(linesInPage, Math.min(capacity, 2 * lines) - first) * stride,
      );
      if (!old) continue;
      memory.gpu.copy(old.buffer, this.#pages[number].buffer);
      memory.gpu.free(old.buffer);
    }
  }

  /** Runs a kernel of records on each page. */
  run(kernel: Kernel, { pairs, starts }: SortedLines, width: number, values: FieldValues): void {
    const { gpu } = this.memory;
    for (const [number, page] of this.#pages.entries()) {
      const rows = starts[number + 1] - starts[number];
      const own = gpu.upload(pairs.subarray(2 * starts[number], 2 * starts[number + 1]), 2);
      gpu.run(kernel, groupsFor(rows * width), { ...this.#shape, ...values, page, pairs: own, rows, width });
    }
  }

  /** Leaves out the lines that are negative. It reuses the memory of `earlier`. */
  sort(lines: Int32Array, earlier?: SortedLines): SortedLines {
    const pairs = grown(earlier?.pairs ?? new Int32Array(0), 2 * lines.length);
    const starts = new Int32Array(this.#pages.length + 1);
    this.kernels.sortLines({ lines, pageShift: this.#pageShift, pairs, starts });
    return { pairs, starts };
  }
}
