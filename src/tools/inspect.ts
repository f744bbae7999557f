import type { ListedCheckpoint } from "../artifact/checkpoint-list.js";
import { locate } from "../artifact/locate.js";
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import type { Log } from "../base/words.js";
import { type CheckpointChoice, checkpointOf } from "../checkpoint/open.js";
import { Checkpoint } from "../checkpoint/read.js";
import { findRecSdk } from "../compat/recsdk/recsdk.js";
import type { Config } from "../config/schema.js";
import { validateConfig } from "../config/schema.js";
import { STANDARD_INPUT } from "../data/paths.js";
import { hitRate, type TableStatistics } from "../embedding/statistics.js";
import { isExportArtifact } from "../export/exported-model.js";
import { type ExportReport, inspectExport } from "../export/inspect-export.js";
import type { RowAccess } from "../export/stores/store.js";
import { type InputSummary, summarizeInputs } from "../features/inputs.js";
import type { Criterion } from "../metrics/criterion.js";
import { loadKernels } from "../native/load.js";
import { taskDescriptions } from "../tasks/tasks.js";
import { type DataReport, inspectData } from "./inspect-data.js";

export interface InspectOptions {
  /** Check every checksum: of all of a run's checkpoints, or of one and the chain that it needs. */
  verify?: boolean;
  checkpoint?: CheckpointChoice;
  /** For data: the label, and any other keys that say how it is read. */
  config?: Config;
  /** How to reach a model in a bucket, or an export's embeddings. */
  access?: RowAccess;
  log?: Log;
}

export interface ModelReport {
  kind: "run" | "checkpoint";
  /** The checkpoint described. */
  checkpoint: string;
  format_version: number;
  step: number;
  /** These are null for a checkpoint of chosen tables and layers. */
  rows: number | null;
  config: Config | null;
  best: (Criterion & { step: number }) | null;
  /** For each label, in a few words, what the model learns of it. */
  tasks: Record<string, string>;
  /** The features, and the columns that a request needs. Null for a checkpoint of chosen tables and layers. */
  inputs: InputSummary | null;
  table_rows: number;
  tables: TableStatistics[];
  checkpoints: ListedCheckpoint[];
  /** How many files were checked. */
  verified_files: number;
}

/** Checks these checkpoints, `chosen`, and all that they follow. Returns how many files that is. */
async function verifyAll(listed: readonly ListedCheckpoint[], chosen: Checkpoint): Promise<number> {
  let files = 0;
  const names = new Set([...listed.map(({ name }) => name), chosen.name]);
  // Iterating a set also visits the parents that are added meanwhile.
  for (const name of names) {
    const checkpoint = await Checkpoint.open(chosen.storage, name);
    files += await checkpoint.verify();
    if (checkpoint.manifest.parent) names.add(checkpoint.manifest.parent.name);
  }
  return files;
}

/** Describes a run, a checkpoint, an export, or data. */
export async function inspect(
  path: string,
  options: InspectOptions = {},
): Promise<ModelReport | ExportReport | DataReport> {
  const { verify, log = () => {} } = options;
  const kernels = loadKernels({ threads: 1, log });
  const artifact = path === STANDARD_INPUT ? undefined : await locate(path, options.access?.oss);
  if (isExportArtifact(artifact)) {
    if (options.checkpoint === undefined) return inspectExport(artifact, options);
    throw new InputError(
      `${option("checkpoint")} applies to a run, and this is an export; leave that out, or name the run`,
    );
  }
  if (!artifact) {
    if (findRecSdk(path))
      throw new InputError(`${path} holds RecSDK's tables; convert them into a checkpoint, and inspect that`);
    if (verify || options.checkpoint !== undefined)
      throw new InputError(`${path} is no run, checkpoint or export, so it has nothing to verify or choose; name one`);
    return inspectData([path], validateConfig(options.config ?? {}), kernels, log, options.access?.oss);
  }
  const checkpoint = await checkpointOf(artifact, path, options.checkpoint);
  const checkpoints = artifact?.kind === "run" ? artifact.checkpoints : [];
  const { version, step, model, progress, tables } = checkpoint.manifest;
  return {
    kind: artifact?.kind === "run" ? "run" : "checkpoint",
    checkpoint: checkpoint.path,
    format_version: version,
    step,
    rows: progress?.rows ?? null,
    config: (model?.config as Config | undefined) ?? null,
    best: progress?.best ?? null,
    tasks: checkpoint.isPartial ? {} : taskDescriptions(checkpoint.model.tasks),
    inputs: checkpoint.isPartial ? null : summarizeInputs(checkpoint.model.schema),
    table_rows: sum(tables.map(({ rows }) => rows)),
    tables: tables.map(({ name, width, rows, waiting, counters, memory_bytes, disk_bytes }) => {
      const hit_rate = hitRate(counters);
      return { name, width, rows, waiting, ...counters, hit_rate, memory_bytes, disk_bytes };
    }),
    checkpoints,
    verified_files: verify ? await verifyAll(checkpoints, checkpoint) : 0,
  };
}
