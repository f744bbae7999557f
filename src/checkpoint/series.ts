import { ALONE } from "../cluster/alone.js";
import { onFirstRank } from "../cluster/values.js";
import type { Kernels } from "../native/kernels.js";
import { DRAFT_ENDING, type Storage } from "../storage/storage.js";
import { chooseName, encodeState, type Listed, MAIN_SERIES, parseName, type SeriesNames } from "./listing.js";
import { DamageError, MANIFEST_FILE, TENSOR_FILE } from "./manifest.js";
import { readManifest } from "./read.js";
import { type Kept, retain } from "./retention.js";
import type { CheckpointSettings } from "./settings.js";
import { type Snapshot, writeCheckpoint } from "./write.js";

/** The checkpoints under one state file. Writing that file commits a save; only then is anything deleted. */
export class Series {
  /** Oldest first. */
  kept: Kept[] = [];

  constructor(
    private readonly storage: Storage,
    private readonly names: SeriesNames,
    private readonly config: CheckpointSettings,
    private readonly kernels: Kernels,
  ) {}

  /** Carries on from these. Any other checkpoint of the series goes once a new one is durable. */
  async adopt(listed: readonly Listed[]): Promise<void> {
    for (const entry of listed) {
      try {
        const { timestamp, cost_ms } = await readManifest(this.storage, entry.name, this.kernels);
        this.kept.push({ ...entry, timestamp, cost_ms });
      } catch (error) {
        if (!(error instanceof DamageError)) throw error;
        // It stays listed until retention drops it, so that `inspect --verify` can name it.
        this.kept.push({ ...entry, timestamp: 0, cost_ms: 0 });
      }
    }
  }

  /** Every rank calls this. All else is for rank 0 alone, which keeps the list. */
  async add(snapshot: Snapshot, bestStep?: number): Promise<{ name: string; crc32c: number }> {
    const { storage, names, config } = this;
    const { cluster = ALONE } = snapshot;
    const entry = { type: snapshot.parent ? "delta" : "base", step: snapshot.step } as const;
    const name = await onFirstRank(cluster, async () => {
      await this.#sweep((name) => name.endsWith(DRAFT_ENDING));
      return chooseName(names.prefix, entry, config.pad_step_number, await storage.list(""));
    });
    const { crc32c, ...times } = await writeCheckpoint(storage, name, snapshot, this.kernels);
    if (cluster.rank === 0) await this.#commit({ ...entry, name, ...times }, bestStep);
    return { name, crc32c };
  }

  async #commit(entry: Kept, bestStep: number | undefined): Promise<void> {
    // A run's own save supersedes one of its step. Other series may hold several parts of one step.
    const earlier = this.kept.filter(
      ({ type, step }) => this.names !== MAIN_SERIES || type !== entry.type || step !== entry.step,
    );
    const kept = retain([...earlier, entry], this.config, bestStep);
    await this.storage.write(this.names.stateFile, encodeState(kept));
    this.kept = kept;
  }

  /** Deletes what the state file no longer lists, of the whole series or only `among` these. */
  prune(among?: readonly Listed[]): Promise<void> {
    const isIn = (list: readonly Listed[], name: string): boolean => list.some((entry) => entry.name === name);
    return this.#sweep((name) => !isIn(this.kept, name) && (!among || isIn(among, name)));
  }

  async #sweep(isStale: (name: string) => boolean): Promise<void> {
    for (const name of await this.storage.list("")) {
      const published = name.endsWith(DRAFT_ENDING) ? name.slice(0, -DRAFT_ENDING.length) : name;
      if (!parseName(this.names.prefix, published) || !isStale(name)) continue;
      const files = await this.storage.list(name);
      // The manifest goes first, so that a half-deleted folder is no checkpoint.
      await this.storage.remove(name, [
        ...files.filter((file) => file === MANIFEST_FILE),
        ...files.filter((file) => TENSOR_FILE.test(file)),
      ]);
    }
  }
}
