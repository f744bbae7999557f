// Opens a saved model and the data that it is to score.

import { accessSync, constants } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import type { CallOptions } from "../base/progress.js";
import { keysMarked } from "../base/setting-types.js";
import type { Log } from "../base/words.js";
import { type CheckpointChoice, openCheckpoint } from "../checkpoint/locate.js";
import { restoreModel, savedModelOf } from "../checkpoint/model-state.js";
import type { Communicator } from "../cluster/communicator.js";
import { requireSame } from "../cluster/values.js";
import { type Config, validateConfig } from "../config/schema.js";
import { findColumn } from "../data/column-names.js";
import type { DataFile } from "../data/data-file.js";
import { type Data, estimateRows, isPaths, openKnownData } from "../data/dataset.js";
import { releaseRows } from "../data/given-rows.js";
import { type DataConfig, dataSchema } from "../data/settings.js";
import { PLACEMENT_KEYS, warnOfIdleDiskKeys, withPlacement } from "../embedding/placement.js";
import { type Bundle, findBundle } from "../export/bundle.js";
import type { RowAccess } from "../export/stores/row-store.js";
import { Prefetcher } from "../features/prefetcher.js";
import { resolveSpec } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import { loadKernels } from "../native/load.js";
import type { Storage } from "../storage/storage.js";
import { requireNoStreams, requireSameCall, requireSameFiles } from "../train/ranks.js";
import { SCORING_ROWS, type Scorer } from "./measure.js";

export interface ScoreOptions extends CallOptions {
  checkpoint?: CheckpointChoice;
  /** How to read the data (`bad_rows`, `delimiter`...), and where to keep the tables (`cache_mode`...). */
  config?: Pick<Config, "data" | "embedding">;
  /** For an export: how to reach its rows. */
  access?: RowAccess;
  threads?: number;
}

const READING_KEYS = keysMarked(dataSchema, "reading");

function requireScoringKeys({ data, embedding, ...others }: Config): void {
  const { tables, ...shared } = embedding ?? {};
  const strays = (section: object | undefined, name: string, allowed: readonly string[]): string[] =>
    Object.keys(defined(section))
      .filter((key) => !allowed.includes(key))
      .map((key) => `${name}${key}`);
  const [stray] = [
    ...strays(others, "", []),
    ...strays(data, "data.", READING_KEYS),
    ...[shared, ...Object.values(tables ?? {})].flatMap((table) => strays(table, "embedding.", PLACEMENT_KEYS)),
  ];
  if (stray === undefined) return;
  throw new InputError(
    `${stray} is fixed when a model is trained; here you can set data.{${READING_KEYS}} and embedding.{${PLACEMENT_KEYS}}`,
  );
}

/** Where a disk tier goes by default: in the run's folder, if that is local and can be written. */
export function scratchFolder({ localFolder }: Storage): string {
  try {
    accessSync(localFolder ?? "", constants.W_OK);
    return join(localFolder as string, "ssd");
  } catch {
    return tmpdir();
  }
}

export interface Scoring extends Scorer {
  files: DataFile[];
  prefetcher: Prefetcher;
  badRows: NonNullable<DataConfig["bad_rows"]>;
  log: Log;
  close(): Promise<void>;
}

type Opened = Omit<Scorer, "cluster"> & Pick<Scoring, "close"> & { data: Config["data"] };

async function openExport(bundle: Bundle, given: Config, options: ScoreOptions, kernels: Kernels): Promise<Opened> {
  const stray = options.checkpoint === undefined ? given.embedding && "embedding keys apply" : "--checkpoint applies";
  if (stray) throw new InputError(`${stray} to a run, and this is an export; leave that out, or name the run`);
  const { BundleScorer } = await import("./bundle-scorer.js");
  const scorer = await BundleScorer.open(bundle, { kernels, maxRows: SCORING_ROWS, access: options.access });
  return {
    schema: scorer.schema,
    score: (batch) => scorer.score(batch),
    close: () => scorer.close(),
    data: given.data,
  };
}

async function openModel(
  path: string,
  given: Config,
  options: ScoreOptions,
  { kernels, cluster, log }: { kernels: Kernels; cluster: Communicator; log: Log },
): Promise<Opened> {
  const bundle = await findBundle(path, kernels, options.access?.oss);
  if (bundle) return openExport(bundle, given, options, kernels);
  const checkpoint = await openCheckpoint(path, options.checkpoint, kernels);
  await requireSame(cluster, { checkpoint: checkpoint.name }, "name one checkpoint, as the run is still being written");
  const { config, ...description } = savedModelOf(checkpoint);
  const embedding = withPlacement(config.embedding, given.embedding);
  const spec = resolveSpec(description, { ...config, embedding }, scratchFolder(checkpoint.storage));
  const model = await restoreModel(checkpoint, spec, { kernels, training: false, maxRows: SCORING_ROWS, cluster, log });
  warnOfIdleDiskKeys(given.embedding, embedding, [...model.embeddings.tables.keys()], log);
  // A file's dialect is never inherited from training.
  const { bad_rows, multi_hot_tables } = config.data ?? {};
  const data = { ...given.data, bad_rows, multi_hot_tables };
  return { schema: spec.schema, score: (batch) => model.score(batch), close: () => model.close(), data };
}

export async function openScoring(
  cluster: Communicator,
  path: string,
  data: string | Data,
  options: ScoreOptions,
  task: string,
): Promise<Scoring> {
  const { threads = cluster.threads, checkpoint, onProgress, log = () => {} } = options;
  const given = validateConfig(options.config ?? {});
  requireScoringKeys(given);
  const kernels = loadKernels({ threads, log });
  const source = typeof data === "string" ? [data] : data;
  const paths = isPaths(source) ? source : [];
  requireNoStreams(cluster, paths);
  await requireSameCall(cluster, { call: task, model: path, data: paths, checkpoint, config: given }, kernels);
  const prefetcher = new Prefetcher(kernels.name, log, cluster);
  let opened: Opened | undefined;
  let files: DataFile[] = [];
  const close = async (): Promise<void> => {
    await Promise.all([prefetcher.close(), opened?.close()]);
    releaseRows(files);
  };
  try {
    const model = await openModel(path, given, options, { kernels, cluster, log });
    opened = model;
    const { header } = model.schema;
    const { group = model.schema.group, bad_rows: badRows = "error" } = model.data ?? {};
    const schema = { ...model.schema, group: group && (header[findColumn(header, group)] ?? group) };
    files = await openKnownData(source, schema, model.data, log, "test");
    await requireSameFiles(cluster, files);
    const total = estimateRows(files);
    let done = 0;
    const score: Scorer["score"] = (batch) => {
      done += batch.globalRows;
      onProgress?.({ task, done, total, unit: "row" });
      return model.score(batch);
    };
    return { cluster, schema, score, files, prefetcher, badRows, log, close };
  } catch (error) {
    await close();
    throw error;
  }
}
