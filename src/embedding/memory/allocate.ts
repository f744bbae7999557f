import { RunError } from "../../base/errors.js";
import { memoryHeadroom } from "../../base/machine.js";
import { formatBytes } from "../../base/words.js";

const CHECK_EVERY_BYTES = 16 * 2 ** 20;
const MARGIN_BYTES = 96 * 2 ** 20;

let uncheckedBytes = 0;

function outOfMemory(detail: string): RunError {
  return new RunError(
    `the tables are about to run out of memory (${detail}); set embedding.cache_mode = "ssd" with embedding.memory_mb, ` +
      'or bound them with embedding.access_threshold, max_rows, eviction_threshold or precision = "bf16"',
  );
}

/** Allocates a table's page, or fails with advice before the system would kill the process for its memory. */
export function allocateChecked<T>(words: number, allocate: () => T, headroom = memoryHeadroom): T {
  uncheckedBytes += 4 * words;
  if (uncheckedBytes >= CHECK_EVERY_BYTES) {
    uncheckedBytes = 0;
    const left = headroom();
    if (left < 4 * words + MARGIN_BYTES) throw outOfMemory(`${formatBytes(Math.max(0, left))} is left`);
  }
  try {
    return allocate();
  } catch (error) {
    throw outOfMemory((error as Error).message);
  }
}
