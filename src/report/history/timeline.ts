// Turns a run's steps into history entries. Later entries cover more steps, so even a long run has few of them.
import { sum } from "../../base/arrays.js";
import { hitRate, type TableStatistics } from "../../embedding/statistics.js";
import { type EvaluationFigures, type HistoryEntry, recordedEvaluation } from "./entries.js";

export interface StepRecord {
  /** The steps taken, this one included. */
  step: number;
  rows: number;
  loss: number;
  dense_lr: number;
  sparse_lr: number;
}

const MAX_GAP_MS = 10_000;
/** Only the first so many tables have their sizes recorded one by one. */
const MAX_TABLES = 64;

/** The next step that gets an entry. The gap is a round number (1, 2, 5, 10, ...) of at most a fiftieth of `step`. */
function nextRecorded(step: number): number {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(step / 50)));
  const gap = power * ([5, 2].find((factor) => factor * power <= step / 50) ?? 1);
  return (Math.floor(step / gap) + 1) * gap;
}

const short = (value: number): number => Number(value.toPrecision(7));

export class Timeline {
  #step: number;
  #rows: number;
  #next: number;
  /** The clock's reading at which the run would have begun, had it never been stopped. */
  readonly #began: number;
  #counters: { lookups: number; hits: number };
  #window = { since: performance.now(), until: 0, rows: 0, lossRows: 0, loss: 0 };
  #last: StepRecord | undefined;

  constructor(
    readonly entries: HistoryEntry[],
    from: { step: number; rows: number },
    private readonly statistics: () => TableStatistics[],
  ) {
    this.#step = from.step;
    this.#rows = from.rows;
    this.#next = nextRecorded(from.step);
    this.#began = performance.now() - 1000 * (entries.at(-1)?.seconds ?? 0);
    this.#counters = Timeline.#countersOf(statistics());
  }

  static #countersOf(tables: readonly TableStatistics[]): { lookups: number; hits: number } {
    return { lookups: sum(tables.map(({ lookups }) => lookups)), hits: sum(tables.map(({ hits }) => hits)) };
  }

  get rows(): number {
    return this.#rows;
  }

  add(step: StepRecord, now: number): void {
    if (step.step <= this.#step) this.#dropFrom(step.step);
    const window = this.#window;
    this.#last = step;
    this.#step = step.step;
    this.#rows += step.rows;
    window.until = now;
    window.rows += step.rows;
    if (Number.isFinite(step.loss)) {
      window.lossRows += step.rows;
      window.loss += step.loss * step.rows;
    }
    if (step.step >= this.#next || now - window.since > Math.max(MAX_GAP_MS, (now - this.#began) / 1000))
      this.endWindow();
  }

  addEvaluation(step: number, evaluation: EvaluationFigures): void {
    this.endWindow();
    const at = this.entries.findLastIndex((entry) => entry.step <= step);
    const isThere = this.entries[at]?.step === step;
    // A model that went back to an earlier step was evaluated when it first got there.
    if (at < this.entries.length - 1) return;
    // A changed entry must be a new object: HistoryFiles compares identities to see whether its files are out of date.
    this.entries[isThere ? at : at + 1] = {
      ...(isThere ? this.entries[at] : this.#stamp(performance.now())),
      eval: recordedEvaluation(evaluation),
    };
    this.#window.since = performance.now();
  }

  /** Makes an entry of the steps since the last one, if there are any. */
  endWindow(): void {
    if (!this.#last) return;
    const { since, until, rows, lossRows, loss } = this.#window;
    const tables = this.statistics();
    const [before, counters] = [this.#counters, Timeline.#countersOf(tables)];
    const hits = hitRate({ lookups: counters.lookups - before.lookups, hits: counters.hits - before.hits });
    this.entries.push({
      ...this.#stamp(until),
      loss: lossRows > 0 ? short(loss / lossRows) : null,
      dense_lr: short(this.#last.dense_lr),
      sparse_lr: short(this.#last.sparse_lr),
      rows_per_second: Math.round((1000 * rows) / (until - since)),
      table_rows: sum(tables.map((table) => table.rows)),
      hit_rate: hits && short(hits),
      tables: Object.fromEntries(tables.slice(0, MAX_TABLES).map((table) => [table.name, table.rows])),
    });
    this.#counters = counters;
    this.#window = { since: until, until, rows: 0, lossRows: 0, loss: 0 };
    this.#last = undefined;
    this.#next = nextRecorded(this.#step);
  }

  /** A run that has gone back to an earlier step and trains on from there takes the later steps anew. */
  #dropFrom(step: number): void {
    this.endWindow();
    this.entries.length = this.entries.findLastIndex((entry) => entry.step < step) + 1;
    this.#rows = this.entries.at(-1)?.rows ?? 0;
    this.#next = step;
  }

  #stamp(at: number): HistoryEntry {
    const seconds = Math.round(at - this.#began) / 1000;
    return { version: 1, step: this.#step, time: Date.now() / 1000, seconds, rows: this.#rows };
  }
}
