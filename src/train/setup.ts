// What a run has before its first step, and how a new one gets it from the data.

import { chooseSettings } from "../autotune/choose.js";
import { toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import type { Log } from "../base/words.js";
import type { Progress } from "../checkpoint/progress.js";
import { RunFolder } from "../checkpoint/run-folder.js";
import { scratchFolder } from "../checkpoint/scratch-folder.js";
import type { ForeignSourceReader } from "../checkpoint/warm-start/source.js";
import type { Communicator } from "../cluster/communicator.js";
import { onFirstRank } from "../cluster/values.js";
import { patienceOf, type ResolvedConfig, usualHoldout } from "../config/complete.js";
import type { Config } from "../config/schema.js";
import type { DataFile } from "../data/data-file.js";
import { type Data, estimateRows, openNewData } from "../data/dataset.js";
import type { Rows } from "../data/given-rows.js";
import { lazySample } from "../data/infer/sample.js";
import { STANDARD_INPUT, testFolders } from "../data/paths.js";
import { requireNoStreams, requireSameFiles } from "../data/same-on-ranks.js";
import { SCORING_ROWS } from "../inference/measure.js";
import type { ModelDefinition } from "../models/definition.js";
import { Model, type ModelOptions } from "../models/model.js";
import { descriptionOf, resolveSpec } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import type { RankLog } from "../report/rank-log.js";
import type { Storage } from "../storage/storage.js";
import { describeColumns } from "./describe.js";
import { designModel } from "./design.js";
import type { Remaining } from "./ledger.js";
import { settle } from "./settle.js";

export interface Context extends Pick<CallOptions, "signal" | "onProgress"> {
  given: Config;
  rows?: Rows;
  evalRows?: Rows;
  /** Gathers the inputs that must be released. */
  opened: DataFile[];
  /** Of a model of the user's own. */
  definition?: ModelDefinition;
  storage: Storage;
  kernels: Kernels;
  readForeign: ForeignSourceReader;
  cluster: Communicator;
  log: Log;
  /** Keeps what `log` receives, where there are several ranks. */
  rankLog?: RankLog;
}

export interface Setup {
  config: ResolvedConfig;
  /** `goBack` replaces these two. */
  model: Model;
  folder: RunFolder;
  remaining: Remaining;
  /** Whether the tables may hold ids from before the data's clock ran. */
  undated: boolean;
  /** Where a resumed run stood. */
  resumed?: { step: number; progress: Progress; path: string; isLatest: boolean };
}

export function trainingData({ rows, cluster }: Context, { data }: Config): Data {
  if (rows !== undefined) return rows;
  const paths = toList(data?.train);
  if (paths.length === 0)
    throw new InputError("no training data is named; give a file, as in: recloom train clicks.csv --label click");
  if (paths.includes(STANDARD_INPUT) && toList(data?.eval).includes(STANDARD_INPUT)) {
    throw new InputError("standard input can be read only once; give --eval a file");
  }
  requireNoStreams(cluster, paths);
  return paths;
}

export function modelOptions({ kernels, cluster, log }: Context, { train }: ResolvedConfig): ModelOptions {
  return {
    kernels,
    cluster,
    maxRows: Math.max(Math.ceil(train.batch_size / cluster.size), SCORING_ROWS),
    training: true,
    log,
  };
}

/** A folder with `train/` and `test/` brings its own evaluation data. */
function withTestFolders(given: Config): Config {
  const folders = given.data?.eval === undefined ? testFolders(toList(given.data?.train)) : [];
  return folders.length > 0 ? { ...given, data: { ...given.data, eval: folders } } : given;
}

/** Early stopping needs something to evaluate on. */
function withHoldout(given: Config, rows: number | undefined): Config {
  const { train = {}, data } = given;
  if (patienceOf(train) === 0 || data?.eval !== undefined || rows === undefined) return given;
  return { ...given, train: { ...train, holdout: train.holdout ?? usualHoldout(rows) } };
}

export async function startAfresh(context: Context): Promise<Setup> {
  const { storage, kernels, cluster, log } = context;
  const given = context.evalRows ? context.given : withTestFolders(context.given);
  const files = await openNewData(trainingData(context, given), given, log);
  context.opened.push(files[0]);
  await requireSameFiles(cluster, files);
  const { chosen, ...description } = await onFirstRank(cluster, async () => {
    const options = { ...context, sample: lazySample(files, kernels) };
    const settings = await chooseSettings(given, files, options);
    const { features, ...design } = await designModel(settings, files[0], options);
    for (const line of describeColumns({ ...design, features })) log(line, "progress");
    for (const line of design.warnings) log(line);
    return { ...descriptionOf(design), chosen: { ...settings, features } };
  });
  const config = settle(
    context.evalRows ? chosen : withHoldout(chosen, estimateRows(files)),
    files,
    description.schema,
    log,
  );
  const model = new Model(resolveSpec(description, config, scratchFolder(storage)), modelOptions(context, config));
  return {
    config,
    model,
    folder: new RunFolder(storage, model, config),
    remaining: { fresh: files },
    undated: true,
  };
}
