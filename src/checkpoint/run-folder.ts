import { stringify } from "smol-toml";
import { InputError } from "../base/errors.js";
import { quote } from "../base/words.js";
import { onFirstRank } from "../cluster/values.js";
import { markSaved } from "../embedding/pieces.js";
import type { Model } from "../models/model.js";
import { descriptionOf } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import { pathIn, readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { type Listed, listCheckpoints, MAIN_SERIES } from "./listing.js";
import { type Manifest, PLAIN_NAME, type Progress, type SavedConfig, type SavedModel } from "./manifest.js";
import { type Selection, snapshotOf } from "./model-state.js";
import type { Checkpoint } from "./read.js";
import { Series } from "./series.js";
import { type CheckpointSettings, checkpointSchema } from "./settings.js";

const CONFIG_FILE = "config.toml";
const CONFIG_HEADING = "# Written by recloom: this run's config, with its defaults filled in.\n";
const INDEX_FILE = "model_index.json";
const DELTA_TIME_FILE = "delta_export_time_ms.json";
const RESERVED_ENDING = /\.(tmp|(ckpt|delta)-[\d.]+)$/;

/** A save outside the run's own series. With `tables` or `layers` it can only serve a warm start. */
export interface SaveOptions extends Selection {
  /** The folder is named `PREFIX.ckpt-STEP`. Default "extra". */
  prefix?: string;
  /** The file that lists these saves. Default `PREFIX.checkpoint`. */
  stateFile?: string;
}

function usesDeltas({ delta_every_steps, delta_every_secs }: CheckpointSettings): boolean {
  return Boolean(delta_every_steps || delta_every_secs);
}

/** Refuses a folder in which a run would replace somebody's files. Beside checkpoints, any state file is theirs. */
export async function requireNoStrangers(storage: Storage, holdsRun: boolean): Promise<void> {
  const marks = [
    [CONFIG_FILE, CONFIG_HEADING],
    [INDEX_FILE, '[\n  {\n    "timestamp": "'],
    [DELTA_TIME_FILE, '{\n  "delta_'],
    ...(holdsRun ? [] : [[MAIN_SERIES.stateFile, 'model_checkpoint_path: "model.']]),
  ];
  for (const [file, mark] of marks) {
    // One of ours that was cut short agrees as far as it goes.
    const start = (await readSmallFile(storage, file))?.toString("utf8", 0, mark.length) ?? "";
    if (!mark.startsWith(start)) {
      throw new InputError(
        `${pathIn(storage, file)} is not recloom's, and a run would replace it; move it, or choose another --out`,
      );
    }
  }
}

/** Saves a training run's checkpoints, and keeps the files that describe them. Every rank makes each call. */
export class RunFolder {
  readonly #series: Series;
  readonly #saved: SavedModel;
  readonly #config: CheckpointSettings;
  /** What the tables' changes are tracked against. */
  #parent: Manifest["parent"];
  #hasSaved = false;

  constructor(
    private readonly storage: Storage,
    private readonly model: Model,
    /** The run's config, which is saved with the model. */
    config: SavedConfig,
    private readonly kernels: Kernels,
  ) {
    this.#saved = { config, ...descriptionOf(model.spec) };
    this.#config = checkpointSchema.parse(config.checkpoint ?? {});
    this.#series = new Series(storage, MAIN_SERIES, this.#config, kernels);
  }

  /** `listed` ends with the checkpoint that the model came from. Deltas follow it if `chains`. */
  async resume(listed: readonly Listed[], checkpoint: Checkpoint, chains: boolean): Promise<void> {
    await onFirstRank(this.model.cluster, () => this.#series.adopt(listed));
    if (chains) this.#track({ name: checkpoint.name, crc32c: checkpoint.manifest.crc32c });
  }

  get canSaveDelta(): boolean {
    return this.#parent !== undefined;
  }

  /** Returns the checkpoint's path. */
  async save(type: Manifest["type"], step: number, progress: Progress): Promise<string> {
    const { model } = this;
    const snapshot = {
      ...snapshotOf(model, step),
      parent: type === "delta" ? this.#parent : undefined,
      model: this.#saved,
      progress,
    };
    const saved = await this.#series.add(snapshot, progress.best?.step);
    this.#track(saved);
    await onFirstRank(model.cluster, async () => {
      if (!this.#hasSaved)
        await this.storage.write(CONFIG_FILE, Buffer.from(`${CONFIG_HEADING}${stringify(this.#saved.config)}\n`));
      await this.writeIndex();
      await this.#series.prune();
    });
    this.#hasSaved = true;
    return pathIn(this.storage, saved.name);
  }

  async saveAside(step: number, progress: Progress, options: SaveOptions): Promise<string> {
    const { prefix = "extra", stateFile = `${prefix}.checkpoint`, ...selection } = options;
    const reserved = [...Object.values(MAIN_SERIES), CONFIG_FILE, INDEX_FILE, DELTA_TIME_FILE];
    for (const name of [prefix, stateFile]) {
      if (!PLAIN_NAME.test(name) || reserved.includes(name) || RESERVED_ENDING.test(name)) {
        throw new InputError(
          `${quote(name)} cannot name a save; use letters, digits, ".", "_" and "-", no ending like .tmp or .ckpt-1, and none of ${reserved.join(", ")}`,
        );
      }
    }
    if (
      (await readSmallFile(this.storage, stateFile))?.toString().startsWith(`model_checkpoint_path: "${prefix}.`) ===
      false
    ) {
      throw new InputError(
        `${pathIn(this.storage, stateFile)} does not list saves named ${quote(prefix)}; choose another stateFile`,
      );
    }
    const series = new Series(this.storage, { prefix, stateFile }, this.#config, this.kernels);
    const listed = await listCheckpoints(this.storage, { prefix, stateFile });
    await series.adopt(listed);
    const whole = !selection.tables && !selection.layers && { model: this.#saved, progress };
    const { name } = await series.add({ ...snapshotOf(this.model, step, selection), ...whole });
    // Another state file may list saves with the same prefix.
    await onFirstRank(this.model.cluster, () => series.prune(listed));
    return pathIn(this.storage, name);
  }

  #track(saved: NonNullable<Manifest["parent"]>): void {
    if (!usesDeltas(this.#config)) return;
    for (const table of this.model.embeddings.tables.values()) markSaved(table);
    this.#parent = saved;
  }

  /** RecSDK's listing of bases and deltas. */
  async writeIndex(): Promise<void> {
    if (this.model.cluster.rank > 0) return;
    const { kept } = this.#series;
    const delta = kept.findLast(({ type }) => type === "delta");
    const index = kept.map(({ timestamp, type, step, cost_ms }) => ({
      timestamp: String(timestamp),
      export_tag: type === "base" ? "DueTime" : "Seconds",
      type,
      global_step: step,
      cost_ms,
    }));
    await this.#keepJson(DELTA_TIME_FILE, delta && { [`delta_${delta.step}`]: delta.cost_ms });
    await this.#keepJson(INDEX_FILE, delta || usesDeltas(this.#config) ? index : undefined);
  }

  /** Touches the file only if it differs. Without a value there is to be none. */
  async #keepJson(file: string, value: object | undefined): Promise<void> {
    const text = value && `${JSON.stringify(value, null, 2)}\n`;
    if ((await readSmallFile(this.storage, file))?.toString() === text) return;
    await (text === undefined ? this.storage.remove("", [file]) : this.storage.write(file, Buffer.from(text)));
  }
}
