import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import type { Log } from "../../base/words.js";
import type { Communicator } from "../../cluster/communicator.js";
import { gatherValues, shareError } from "../../cluster/values.js";
import { type Batch, type Batches, emptyBatch, type Position } from "./batch.js";

const POLL_MS = 1000;
/** How many of the other ranks' messages rank 0 passes on. */
const MAX_RELAYED = 8;

/** What a rank has next: a batch with its position, an error, or neither at the end. */
interface RankState {
  position?: Position;
  rows: number;
  hasFailed: boolean;
  skipped: number;
  /** What its reader has logged since the ranks last exchanged their states. */
  lines: string[];
}

/**
 * One rank's part of each global batch. All ranks take, end and fail together. One that has finished its share of an
 * epoch gets empty batches until all have.
 */
export class GlobalQueue implements Batches {
  skipped = 0;
  readonly #empty: Batch = { ...emptyBatch(), offsets: new Int32Array(1) };
  #own: Batch | "end" | Error | undefined;
  #states: RankState[] | undefined;
  readonly #logged = new Set<string>();
  #relayed = 0;

  /** `names` are those of the files, for messages. `lines` collects what the local reader logs. */
  constructor(
    private readonly local: Batches,
    private readonly cluster: Communicator,
    private readonly names: string,
    private readonly messages: { lines: string[]; log: Log },
  ) {}

  peek(): Batch | undefined {
    return this.#own === undefined ? this.local.peek() : this.#empty;
  }

  async take(): Promise<Batch | "end"> {
    const states = await this.#gatherStates();
    const own = this.#own;
    this.#states = undefined;
    this.skipped = sum(states.map(({ skipped }) => skipped));
    if (states.some(({ hasFailed }) => hasFailed))
      await shareError(this.cluster, own instanceof Error ? own : undefined);
    const epoch = Math.min(...states.flatMap(({ position }) => position?.epoch ?? []));
    const current = states.map((state) => (state.position?.epoch === epoch ? state : undefined));
    const position = current.find(Boolean)?.position;
    if (!position) return "end";
    const batch = current[this.cluster.rank] ? (own as Batch) : this.#empty;
    if (batch === own) this.#own = undefined;
    const rows = current.map((state) => state?.rows ?? 0);
    batch.globalRows = sum(rows);
    batch.firstRow = sum(rows.slice(0, this.cluster.rank));
    if (batch.globalRows === 0) {
      const remedy = "fix the rows named above, or if train.drop_remainder is on, lower train.batch_size";
      await shareError(this.cluster, new InputError(`${this.names}: no rank has a batch of usable rows; ${remedy}`));
    }
    const shares = current.map((state) => state?.position?.shares?.[0] ?? []);
    batch.position = position.shares ? { ...position, shares } : position;
    return batch;
  }

  async isEnding(): Promise<boolean> {
    return (await this.#gatherStates()).every(({ position, hasFailed }) => !position && !hasFailed);
  }

  recycle(batch: Batch): void {
    if (batch !== this.#empty) this.local.recycle(batch);
  }

  close(): void {
    this.local.close();
  }

  async #gatherStates(): Promise<RankState[]> {
    while (this.#own === undefined) {
      const next = await this.local.take(POLL_MS).catch((error: unknown) => error as Error);
      if (next !== "idle") this.#own = next;
    }
    const hasFailed = this.#own instanceof Error;
    const { position, rows = 0 }: Partial<Batch> = hasFailed || this.#own === "end" ? {} : (this.#own as Batch);
    if (this.#states) return this.#states;
    const lines = this.messages.lines.splice(0);
    this.#states = await gatherValues(this.cluster, { position, rows, hasFailed, skipped: this.local.skipped, lines });
    this.#logLines(this.#states);
    return this.#states;
  }

  /** Only rank 0 prints, so it logs the other ranks' lines too. A line that several ranks have is logged once. */
  #logLines(states: readonly RankState[]): void {
    const { rank } = this.cluster;
    for (const [from, { lines }] of states.entries()) {
      for (const line of lines) {
        if (this.#logged.has(line) || (from !== rank && (rank > 0 || this.#relayed++ >= MAX_RELAYED))) continue;
        this.#logged.add(line);
        this.messages.log(line);
      }
    }
  }
}
