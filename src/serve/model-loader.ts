import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import type { Log } from "../base/words.js";
import { loadKernels } from "../native/load.js";
import type { Task } from "../tasks/task.js";
import { tasksOf } from "../tasks/tasks.js";
import type { ModelCandidate, ModelSource } from "./model-source.js";
import { RequestEncoder } from "./request/encoder.js";
import type { LoadedModel, ThreadSetup } from "./thread/messages.js";
import { ScoringThread } from "./thread/scoring-thread.js";

/** A model that does not load may be only half copied, so it is tried again, ever less often. */
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;

export interface ActiveModel extends Omit<LoadedModel, "tasks"> {
  tasks: Task[];
  thread: ScoringThread;
  requests: RequestEncoder;
  path: string;
  stamp: string;
  /** When it began to be served, in Unix seconds. */
  since: number;
}

interface Refusal {
  stamp: string;
  error: Error;
  waitMs: number;
  until: number;
}

/** Keeps the newest model that loads ready for requests, and swaps in newer ones. */
export class ModelLoader {
  serving: ActiveModel | undefined;
  readonly counts = { loaded: 0, advanced: 0, refused: 0 };
  readonly #refusals = new Map<string, Refusal>();
  readonly #stop = new AbortController();
  readonly #retiring = new Set<Promise<void>>();
  #loading: ScoringThread | undefined;
  #watching: Promise<void> | undefined;

  constructor(
    private readonly setup: Omit<ThreadSetup, "path">,
    private readonly log: Log,
  ) {}

  /** Serves the source's newest model that loads, or throws why none does. */
  async require(source: ModelSource): Promise<void> {
    await this.update(source, true);
    if (this.serving) return;
    const [best] = this.#refusals.values();
    throw (
      best?.error ??
      new InputError(
        `${source.location} holds no model; name the ${option("exportDir")} of recloom export, or a run's folder`,
      )
    );
  }

  /** With `isRequired`, nothing is logged if no model loads, because `require` then throws the reason. */
  async update(source: ModelSource, isRequired = false): Promise<void> {
    const candidates = await source.list();
    const warnings: string[] = [];
    for (const path of this.#refusals.keys())
      if (!candidates.some((one) => one.path === path)) this.#refusals.delete(path);
    for (const candidate of candidates) {
      const current = this.serving?.thread.ended === undefined ? this.serving : undefined;
      const stamp = await candidate.stamp();
      if (this.#stop.signal.aborted || (current?.path === candidate.path && current.stamp === stamp)) break;
      const refusal = this.#refusals.get(candidate.path);
      try {
        if (refusal?.stamp !== stamp || performance.now() >= refusal.until) {
          await this.#load(candidate, stamp, current);
          break;
        }
      } catch (error) {
        if (this.#stop.signal.aborted) break;
        // A run's retention may have removed it meanwhile, which is no fault.
        if (!(await source.list()).some(({ path }) => path === candidate.path)) return this.update(source, isRequired);
        if (this.#refuse(candidate.path, stamp, error as Error))
          warnings.push(`Warning: not serving ${candidate.path}: ${(error as Error).message}`);
      }
      if (current?.path === candidate.path) break;
    }
    if (this.serving || !isRequired) for (const warning of warnings) this.log(warning);
  }

  /** Updates until `close`. A source that never changes is looked at only to replace a thread that has ended. */
  watch(source: ModelSource): void {
    const { signal } = this.#stop;
    const loop = async (): Promise<void> => {
      for (let lastWarning = ""; ; ) {
        await sleep(source.everyMs ?? FIRST_RETRY_MS, undefined, { signal, ref: false }).catch(() => {});
        if (signal.aborted) return;
        const warning = await this.update(source).then(
          () => "",
          (error: Error) => `Warning: cannot look for new versions in ${source.location}: ${error.message}`,
        );
        if (warning && warning !== lastWarning) this.log(warning);
        lastWarning = warning;
      }
    };
    this.#watching = loop();
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await this.#loading?.kill();
    await this.#watching;
    await Promise.all([this.serving?.thread.retire(), ...this.#retiring]);
  }

  /** Records a model that did not load. Returns whether the reason is new, and so worth a warning. */
  #refuse(path: string, stamp: string, error: Error): boolean {
    const known = this.#refusals.get(path);
    const earlier = known?.stamp === stamp ? known : undefined;
    const waitMs = Math.min(LAST_RETRY_MS, earlier ? 2 * earlier.waitMs : FIRST_RETRY_MS);
    this.#refusals.set(path, { stamp, error, waitMs, until: performance.now() + waitMs });
    if (!earlier) this.counts.refused++;
    return earlier?.error.message !== error.message;
  }

  async #load({ path }: ModelCandidate, stamp: string, current: ActiveModel | undefined): Promise<void> {
    const advanced = await current?.thread.call("advance", path);
    if (current && advanced) {
      this.counts.advanced++;
      return this.#serve({ ...current, ...advanced, path, stamp });
    }
    this.#stop.signal.throwIfAborted();
    const thread = new ScoringThread(this.log);
    this.#loading = thread;
    try {
      const loaded = await thread.call("load", { ...this.setup, path });
      await thread.call("check", undefined).catch((error: Error) => {
        if (current) throw error;
        this.log(`Warning: requests get 503 for now: ${error.message}`);
      });
      const requests = new RequestEncoder(loaded.schema, this.setup.limits, loadKernels({ threads: 1 }), this.log);
      this.#serve({ ...loaded, tasks: tasksOf(loaded.tasks), thread, requests, path, stamp });
    } catch (error) {
      await thread.retire();
      throw error;
    } finally {
      this.#loading = undefined;
    }
    this.counts.loaded++;
    if (!current) return;
    const retiring = current.thread.retire().then(() => void this.#retiring.delete(retiring));
    this.#retiring.add(retiring);
  }

  #serve(next: Omit<ActiveModel, "since">): void {
    this.serving = { ...next, since: Date.now() / 1000 };
    this.#refusals.delete(next.path);
    this.log(`Serving ${next.path}, of step ${next.step}.`, "progress");
  }
}
