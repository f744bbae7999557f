import { setImmediate } from "node:timers/promises";
import type { CallOptions } from "../../base/progress.js";
import { count, type Log } from "../../base/words.js";
import type { BadRow, DataFile, ReadContext } from "../../data/data-file.js";
import { estimateRows } from "../../data/dataset.js";
import { badRowError } from "../../data/formats/problems.js";
import type { Kernels } from "../../native/kernels.js";

const FAULTS_SHOWN = 3;

export interface ReadPassOptions extends CallOptions {
  log: Log;
  kernels: Kernels;
  /** Whether bad rows are skipped, and how an error names the option for that. */
  skipsBadRows: boolean;
  skipOption: string;
}

/** One pass over files that are being rewritten: its progress, its warnings and its bad rows. */
export class ReadPass implements ReadContext {
  readonly kernels: Kernels;
  rows = 0;
  skipped = 0;
  readonly #warnings = new Set<string>();
  readonly #estimate: number | undefined;

  constructor(
    private readonly task: string,
    files: readonly DataFile[],
    private readonly options: ReadPassOptions,
  ) {
    this.kernels = options.kernels;
    this.#estimate = estimateRows(files);
  }

  readonly onFault = (row: BadRow): void => {
    const { skipsBadRows, skipOption, log } = this.options;
    if (!skipsBadRows) throw badRowError(row, skipOption);
    if (this.skipped++ < FAULTS_SHOWN) log(`Skipping ${row.describe().finding}.`);
  };

  readonly warn = (line: string): void => {
    if (this.#warnings.has(line) || this.#warnings.size === FAULTS_SHOWN) return;
    this.#warnings.add(line);
    this.options.log(line);
  };

  /** Call it with no rows at the end too: Ctrl-C also closes a pipe, and that must not pass for the data's end. */
  async advance(rows: number): Promise<void> {
    // Reading can be wholly synchronous, so let the event loop deliver signals.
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
