// What a training run leaves for people to read: its history, TensorBoard events, a summary and a report.
import { sum } from "../base/arrays.js";
import type { Log } from "../base/words.js";
import { onFirstRank } from "../cluster/values.js";
import type { TableStatistics } from "../embedding/statistics.js";
import type { Model } from "../models/model.js";
import type { Kernels } from "../native/kernels.js";
import { pathIn } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { type Arrays, Dumps } from "./dumps.js";
import { PAGE_FILE, readHistory, readText, requireOwnFiles, SUMMARY_FILE } from "./files.js";
import { parseJson, plainScores, type Scores } from "./history.js";
import { HistoryFiles, historyFileOf } from "./history-files.js";
import type { Profile } from "./profile.js";
import type { RankLog } from "./rank-log.js";
import { pageOf } from "./report.js";
import type { Sample } from "./sample.js";
import { sampleCurves, sampleImportance } from "./study.js";
import { type Summary, summarySchema } from "./summary.js";
import { type Step, Timeline } from "./timeline.js";

const WRITE_EVERY_MS = { local: 5000, bucket: 60_000 };

export interface RecordOptions {
  storage: Storage;
  /** Read at each use: early stopping swaps it. */
  readonly model: Model;
  kernels: Kernels;
  rank: number;
  ranks: number;
  /** The steps taken, and the rows trained on, before this call. */
  from: { step: number; rows: number };
  /** Whether the first save will replace checkpoints. Until then, the files that describe those stay. */
  replacing: boolean;
  log: Log;
  /** Written whenever the history is. */
  rankLog?: RankLog;
}

export interface Ending extends Profile {
  /** Of the model as it is now. */
  step: number;
  evaluation: Scores | null;
  /** Over all ranks. */
  tables: TableStatistics[];
  sample?: Sample;
}

export class RunRecord {
  readonly #files: HistoryFiles;
  readonly #dumps: Dumps;
  readonly #gapMs: number;
  #writtenAt = performance.now();
  #writing = Promise.resolve();
  #hasWritten = false;
  #hasSaved = false;
  #hasWarned = false;

  private constructor(
    private readonly options: RecordOptions,
    private readonly timeline: Timeline,
    /** Whether the call before was killed between its last save and its summary. */
    private readonly owesSummary: boolean,
  ) {
    const { storage, rank, kernels } = options;
    this.#files = new HistoryFiles(storage, rank, kernels);
    this.#dumps = new Dumps(storage, rank);
    this.#gapMs = WRITE_EVERY_MS[storage.localFolder === undefined ? "bucket" : "local"];
  }

  static async open(options: RecordOptions): Promise<RunRecord> {
    const { storage, rank, from, log } = options;
    await requireOwnFiles(storage);
    const earlier = from.step > 0 ? await readHistory(storage, historyFileOf(rank), log) : [];
    const kept = earlier.filter(({ step }) => step <= from.step);
    const summary = parseJson(await readText(storage, SUMMARY_FILE), summarySchema);
    const timeline = new Timeline(kept, from, () => options.model.embeddings.statistics());
    // All ranks score the summary's sample, those without a history too.
    const owesSummary = kept.length > 0 && !options.replacing && summary?.step !== from.step;
    return new RunRecord(options, timeline, await onFirstRank(options.model.cluster, () => owesSummary));
  }

  stepped(step: Step): void {
    const now = performance.now();
    // Before this step's entry, which an evaluation may yet add to.
    if (now - this.#writtenAt > this.#gapMs) void this.#writeHistory();
    this.timeline.add(step, now);
  }

  evaluated(step: number, scores: Scores): void {
    this.timeline.addScores(step, scores);
  }

  /** `step` counts from 0. */
  async dump(step: number, arrays: Arrays): Promise<void> {
    this.options.log(`Wrote ${await this.#dumps.write(step, arrays)}.`, "progress");
  }

  async saved(): Promise<void> {
    if (this.#isProvisional) await this.#attempt(() => this.#removeReplaced());
    this.#hasSaved = true;
    await this.#writeHistory();
  }

  /** Returns the report's path, where this process wrote one. */
  async finish(ending: Ending): Promise<string | null> {
    const { storage, rank, log } = this.options;
    if (!this.#hasSaved && !this.owesSummary) return null;
    this.timeline.endWindow();
    await this.#writeHistory();
    const summary = await this.#summaryOf(ending);
    if (rank > 0) return null;
    let path: string | null = null;
    await this.#attempt(async () => {
      await storage.write(SUMMARY_FILE, Buffer.from(`${JSON.stringify(summary)}\n`));
      await storage.write(PAGE_FILE, Buffer.from((await pageOf([storage], { log })).text));
      path = pathIn(storage, PAGE_FILE);
    });
    return path;
  }

  /** The last steps of a run that failed are the ones that its user wants to see. */
  async close(): Promise<void> {
    if (!this.#hasWritten) return;
    if (this.#isProvisional) return this.#attempt(() => this.#files.removeOwnEvents());
    this.timeline.endWindow();
    await this.#writeHistory();
  }

  get #isProvisional(): boolean {
    return this.options.replacing && !this.#hasSaved;
  }

  async #removeReplaced(): Promise<void> {
    const { storage, rank, ranks, from } = this.options;
    if (rank === 0) await storage.remove("", [SUMMARY_FILE, PAGE_FILE]);
    if (from.step > 0) return;
    await this.#dumps.removeOthers();
    if (rank === 0) await this.#files.removeRanksFrom(ranks);
  }

  async #summaryOf({ step, evaluation, tables, stages, ops, sample }: Ending): Promise<Summary> {
    const { model, kernels, ranks } = this.options;
    const { schema } = model.spec;
    const parameters = sum(model.network.parameters.map(({ length }) => length));
    const effort = { parameters, trainedRows: this.timeline.rows, isNative: kernels.name !== "typescript" };
    const hasRows = sample !== undefined && sample.batches.length > 0;
    return {
      format: "recloom-summary",
      version: 1,
      step,
      kernels: kernels.name,
      threads: kernels.threads,
      ranks,
      parameters,
      eval: evaluation && plainScores(evaluation),
      tables,
      stages,
      ops,
      curves: hasRows ? await sampleCurves(sample, schema) : [],
      importance: hasRows ? await sampleImportance(sample, schema, effort) : [],
    };
  }

  #writeHistory(): Promise<void> {
    const { rankLog, storage, rank } = this.options;
    const entries = [...this.timeline.entries];
    const isProvisional = this.#isProvisional;
    this.#writtenAt = performance.now();
    this.#hasWritten = true;
    return this.#attempt(async () => {
      await (isProvisional ? this.#files.writeEvents(entries) : this.#files.writeAll(entries));
      await rankLog?.write(storage, rank);
    });
  }

  /** Writes take turns. One that fails must not cost the run. */
  #attempt(write: () => Promise<void>): Promise<void> {
    this.#writing = this.#writing.then(write).catch((error: Error) => {
      if (!this.#hasWarned) this.options.log(`Warning: the run's metrics or report are incomplete: ${error.message}.`);
      this.#hasWarned = true;
    });
    return this.#writing;
  }
}
