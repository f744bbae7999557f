import { sum } from "../base/arrays.js";
import { count, type Log } from "../base/words.js";
import type { Embeddings } from "../embedding/embeddings.js";

const EVERY_MS = 10_000;

/** A line now and then, about the steps since the line before. */
export class ProgressLog {
  #since = performance.now();
  #rows = 0;
  #loss = 0;

  constructor(
    private readonly embeddings: Embeddings,
    private readonly log: Log,
  ) {}

  add(step: number, rows: number, loss: number): void {
    this.#rows += rows;
    this.#loss += loss * rows;
    const elapsed = performance.now() - this.#since;
    if (elapsed < EVERY_MS) return;
    const rate = count(Math.round((1000 * this.#rows) / elapsed), "row");
    const size = count(sum(this.embeddings.statistics().map((table) => table.rows)), "table row");
    this.log(`Step ${step}: loss ${(this.#loss / this.#rows).toFixed(4)}, ${rate} a second, ${size}.`, "progress");
    this.#since += elapsed;
    this.#rows = 0;
    this.#loss = 0;
  }
}
