// Keeps the best version loaded that will load.
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import { loadKernels } from "../native/load.js";
import type { Candidate, Offer } from "./candidates.js";
import type { Loaded, ThreadSetup } from "./messages.js";
import { RequestEncoder } from "./request-encoder.js";
import { ScoringThread } from "./scoring-thread.js";

/** A refused version may be one that is still being copied, so it is tried again, ever less often. */
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;

export interface Serving extends Loaded {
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

export class Versions {
  serving: Serving | undefined;
  readonly counts = { loaded: 0, advanced: 0, refused: 0 };
  readonly #refusals = new Map<string, Refusal>();
  readonly #stop = new AbortController();
  readonly #retiring = new Set<Promise<void>>();
  #loading: ScoringThread | undefined;
  #watching: Promise<void> | undefined;

  constructor(
    private readonly setup: Omit<ThreadSetup, "source">,
    private readonly log: Log,
  ) {}

  /** Serves the offer's best version, or throws why none loads. */
  async require(offer: Offer): Promise<void> {
    await this.update(offer, true);
    if (this.serving) return;
    const [best] = this.#refusals.values();
    throw (
      best?.error ??
      new InputError(`${offer.location} holds no model; name the --export_dir of recloom export, or a run's folder`)
    );
  }

  /** `mustServe` leaves it to the caller to tell of a refusal if nothing loads. */
  async update(offer: Offer, mustServe = false): Promise<void> {
    const candidates = await offer.list();
    const warnings: string[] = [];
    for (const path of this.#refusals.keys())
      if (!candidates.some((one) => one.path === path)) this.#refusals.delete(path);
    for (const candidate of candidates) {
      const held = this.serving?.thread.ended === undefined ? this.serving : undefined;
      const stamp = await candidate.stamp();
      if (this.#stop.signal.aborted || (held?.path === candidate.path && held.stamp === stamp)) break;
      const refusal = this.#refusals.get(candidate.path);
      try {
        if (refusal?.stamp !== stamp || performance.now() >= refusal.until) {
          await this.#take(candidate, stamp, held);
          break;
        }
      } catch (error) {
        // A run's retention may have removed it meanwhile, which is no fault.
        if (this.#stop.signal.aborted) break;
        if (!(await offer.list()).some(({ path }) => path === candidate.path)) return this.update(offer, mustServe);
        if (this.#refuse(candidate.path, stamp, error as Error))
          warnings.push(`Warning: not serving ${candidate.path}: ${(error as Error).message}`);
      }
      if (held?.path === candidate.path) break;
    }
    if (this.serving || !mustServe) for (const warning of warnings) this.log(warning);
  }

  /** Updates until `close`. An offer that never changes is looked at only to replace a thread that has ended. */
  watch(offer: Offer): void {
    const { signal } = this.#stop;
    const loop = async (): Promise<void> => {
      for (let trouble = ""; ; ) {
        await sleep(offer.everyMs ?? FIRST_RETRY_MS, undefined, { signal, ref: false }).catch(() => {});
        if (signal.aborted) return;
        const found = await this.update(offer).then(
          () => "",
          (error: Error) => `Warning: cannot look for new versions in ${offer.location}: ${error.message}`,
        );
        if (found && found !== trouble) this.log(found);
        trouble = found;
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

  /** Returns whether this is news. */
  #refuse(path: string, stamp: string, error: Error): boolean {
    const known = this.#refusals.get(path);
    const earlier = known?.stamp === stamp ? known : undefined;
    const waitMs = Math.min(LAST_RETRY_MS, earlier ? 2 * earlier.waitMs : FIRST_RETRY_MS);
    this.#refusals.set(path, { stamp, error, waitMs, until: performance.now() + waitMs });
    if (!earlier) this.counts.refused++;
    return earlier?.error.message !== error.message;
  }

  async #take({ path, source }: Candidate, stamp: string, held: Serving | undefined): Promise<void> {
    const advanced = source.kind === "checkpoint" && (await held?.thread.call("advance", source));
    if (held && advanced) {
      this.counts.advanced++;
      return this.#serve({ ...held, ...advanced, path, stamp });
    }
    this.#stop.signal.throwIfAborted();
    const thread = new ScoringThread(this.log);
    this.#loading = thread;
    try {
      const loaded = await thread.call("load", { ...this.setup, source });
      await thread.call("check", undefined).catch((error: Error) => {
        if (held) throw error;
        this.log(`Warning: requests get 503 for now: ${error.message}`);
      });
      const requests = new RequestEncoder(loaded.schema, this.setup.limits, loadKernels({ threads: 1 }), this.log);
      this.#serve({ ...loaded, thread, requests, path, stamp });
    } catch (error) {
      await thread.retire();
      throw error;
    } finally {
      this.#loading = undefined;
    }
    this.counts.loaded++;
    if (!held) return;
    const retiring = held.thread.retire().then(() => void this.#retiring.delete(retiring));
    this.#retiring.add(retiring);
  }

  #serve(next: Omit<Serving, "since">): void {
    this.serving = { ...next, since: Date.now() / 1000 };
    this.#refusals.delete(next.path);
    this.log(`Serving ${next.path}, of step ${next.step}.`, "progress");
  }
}
