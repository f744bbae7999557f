import { setImmediate } from "node:timers/promises";
import type { CallOptions } from "../../base/progress.js";
import { count, type Log } from "../../base/words.js";
import type { BadRow, DataFile, ReadContext } from "../../data/data-file.js";
import { estimateRows } from "../../data/dataset.js";
import { badRowError } from "../../data/formats/problems.js";
import type { Kernels } from "../../native/kernels.js";

const FAULTS_SHOWN = 3;

export interface ReadingOptions extends CallOptions {
  log: Log;
  kernels: Kernels;
  /** Whether bad rows are passed over, and the flag that asks for it. */
  skips: boolean;
  skipFlag: string;
}

/** One pass over files that are being rewritten: its progress, its warnings and its bad rows. */
export class Reading implements ReadContext {
  readonly kernels: Kernels;
  rows = 0;
  skipped = 0;
  readonly #warnings = new Set<string>();
  readonly #estimate: number | undefined;

  constructor(
    private readonly task: string,
    files: readonly DataFile[],
    private readonly options: ReadingOptions,
  ) {
    this.kernels = options.kernels;
    this.#estimate = estimateRows(files);
  }

  readonly onFault = (row: BadRow): void => {
    const { skips, skipFlag, log } = this.options;
    if (!skips) throw badRowError(row, skipFlag);
    if (this.skipped++ < FAULTS_SHOWN) log(`Skipping ${row.describe().finding}.`);
  };

  readonly warn = (line: string): void => {
    if (this.#warnings.has(line) || this.#warnings.size === FAULTS_SHOWN) return;
    this.#warnings.add(line);
    this.options.log(line);
  };

  /** Call it with no rows at the end too: a pipe that Ctrl-C has closed looks like one that is whole. */
  async advance(rows: number): Promise<void> {
    // Reading may never wait for anything, and signals must be heard.
    await setImmediate();
    this.options.signal?.throwIfAborted();
    this.rows += rows;
    const total = this.#estimate && Math.max(this.#estimate, this.rows);
    this.options.onProgress?.({ task: this.task, done: this.rows, total, unit: "row" });
  }

  finish(): void {
    if (this.skipped > 0) this.options.log(`Skipped ${count(this.skipped, "bad row")}.`);
  }
}
