import type { CheckpointConfig } from "../config/schema.js";
import type { Kernels } from "../kernels/kernels.js";
import { DRAFT_ENDING, type Storage } from "../storage/storage.js";
import { chooseName, encodeState, type Listed, MAIN_SERIES, parseName, type SeriesNames } from "./listing.js";
import { DamageError, MANIFEST_FILE, type Manifest, TENSOR_FILE } from "./manifest.js";
import { readManifest } from "./read.js";
import { type Kept, retain } from "./retention.js";
import { type Snapshot, writeCheckpoint } from "./write.js";

/** The checkpoints under one state file. Writing that file commits a save; only then is anything deleted. */
export class Series {
  /** Oldest first. */
  kept: Kept[] = [];

  constructor(
    private readonly storage: Storage,
    private readonly names: SeriesNames,
    private readonly config: CheckpointConfig,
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

  async add(snapshot: Snapshot, bestStep?: number): Promise<{ name: string; manifest: Manifest }> {
    const { storage, names, config } = this;
    const entry = { type: snapshot.parent ? "delta" : "base", step: snapshot.step } as const;
    await this.#sweep((name) => name.endsWith(DRAFT_ENDING));
    const name = chooseName(names.prefix, entry, config.pad_step_number ?? false, await storage.list(""));
    const manifest = await writeCheckpoint(storage, name, snapshot, this.kernels);
    // A run's own save supersedes one of its step. Other series may hold several parts of one step.
    const earlier = this.kept.filter(
      ({ type, step }) => names !== MAIN_SERIES || type !== entry.type || step !== entry.step,
    );
    const kept = retain(
      [...earlier, { ...entry, name, timestamp: manifest.timestamp, cost_ms: manifest.cost_ms }],
      config,
      bestStep,
    );
    await storage.write(names.stateFile, encodeState(kept));
    this.kept = kept;
    return { name, manifest };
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
