// Everything before the first step: a new model from the data, or a saved one from its checkpoint.
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import { type Log, listOf } from "../base/words.js";
import { type Listed, listCheckpoints } from "../checkpoint/listing.js";
import { type CheckpointChoice, pick } from "../checkpoint/locate.js";
import { DamageError, type Progress } from "../checkpoint/manifest.js";
import { restoreModel, specOf } from "../checkpoint/model-state.js";
import { Checkpoint } from "../checkpoint/read.js";
import { RunFolder } from "../checkpoint/run-folder.js";
import type { Communicator } from "../cluster/communicator.js";
import { onFirstRank } from "../cluster/values.js";
import { patienceOf, type ResolvedConfig, resolveConfig, usualHoldout } from "../config/complete.js";
import { evictsByDataTime } from "../config/resolve.js";
import { type Config, toList } from "../config/schema.js";
import type { DataFile } from "../data/data-file.js";
import { type Data, estimateRows, lazySample, openKnownData, openNewData } from "../data/dataset.js";
import type { Rows } from "../data/given-rows.js";
import { STANDARD_INPUT, testFolders } from "../data/paths.js";
import { findColumn, recordBytes, type Schema } from "../data/schema.js";
import type { Kernels } from "../kernels/kernels.js";
import type { ModelDefinition } from "../models/definition.js";
import { Model, type ModelOptions } from "../models/model.js";
import type { RankLog } from "../report/rank-log.js";
import { pathIn } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { chooseSettings } from "./choose/choose.js";
import { describeColumns } from "./describe.js";
import { designModel } from "./design.js";
import { resumedConfig } from "./frozen.js";
import { forAddedRows, forStream, withoutIdleEvaluations, withoutLostEval } from "./inherited.js";
import { type Remaining, sortOutFiles } from "./ledger.js";
import { SCORING_ROWS } from "./measure.js";
import { requireNoStreams, requireSameFiles } from "./ranks.js";
import { scratchFolder } from "./scoring.js";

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

function trainingData({ rows, cluster }: Context, { data }: Config): Data {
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

/** Checks the config against the files, and fills in its defaults. */
function settle(given: Config, files: readonly DataFile[], schema: Schema, log: Log): ResolvedConfig {
  const stream = files.find((file) => file.stream);
  if (stream && !files.every((file) => file.stream))
    throw new InputError(`${stream.name} is a stream, which cannot be mixed with files; pipe them in with it`);
  if (stream && (given.train?.epochs ?? 1) > 1)
    throw new InputError(
      `${stream.name} can be read only once, but train.epochs is ${given.train?.epochs}; save it to a file first`,
    );
  if (stream && given.train?.holdout)
    throw new InputError(
      `${stream.name} can be read only once, so no rows can be held out of it; give --eval DATA instead`,
    );
  if (evictsByDataTime(given) && schema.timestamp === undefined) {
    throw new InputError(
      'embedding.eviction_threshold needs a clock; name a column in data.timestamp, or set embedding.eviction_clock = "wall"',
    );
  }
  for (const file of files) {
    const extra = file.columns.filter((name) => name !== "" && findColumn(schema.columns, name) < 0);
    if (extra.length > 0)
      log(`Warning: ${file.name} has columns that the first file lacked, which are not used: ${listOf(extra)}.`);
  }
  const absolute = (paths: string | string[] | undefined): string[] | undefined =>
    paths === undefined ? undefined : toList(paths).map((path) => (path === STANDARD_INPUT ? path : resolve(path)));
  const data = {
    ...given.data,
    train: absolute(given.data?.train),
    eval: absolute(given.data?.eval),
    label: schema.labels.map(({ name }) => name),
  };
  return resolveConfig(
    { ...given, data },
    { rows: estimateRows(files), blocks: sum(files.map((file) => file.blocks)), recordBytes: recordBytes(schema) },
    log,
  );
}

function modelOptions({ storage, kernels, cluster, log }: Context, { train }: ResolvedConfig): ModelOptions {
  return {
    kernels,
    cluster,
    maxRows: Math.max(Math.ceil(train.batch_size / cluster.size), SCORING_ROWS),
    training: true,
    scratchFolder: scratchFolder(storage),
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
  const { schema, graph, chosen } = await onFirstRank(cluster, async () => {
    const options = { ...context, sample: lazySample(files, kernels) };
    const settings = await chooseSettings(given, files, options);
    const { features, ...design } = await designModel(settings, files[0], options);
    for (const line of describeColumns({ ...design, features })) log(line, "progress");
    for (const line of design.warnings) log(line);
    return { schema: design.schema, graph: design.graph, chosen: { ...settings, features } };
  });
  const config = settle(context.evalRows ? chosen : withHoldout(chosen, estimateRows(files)), files, schema, log);
  const model = new Model({ config, schema, graph }, modelOptions(context, config));
  return { config, model, folder: new RunFolder(storage, model, kernels), remaining: { fresh: files }, undated: true };
}

/** Goes on from the chosen checkpoint, or else from the newest that is sound. */
export async function resume(context: Context, listed: readonly Listed[], choice: CheckpointChoice): Promise<Setup> {
  const { given, storage, kernels, cluster, log } = context;
  let files: DataFile[] | undefined;
  let finding = "";
  for (let at = listed.indexOf(await pick(storage, listed, choice, kernels)); at >= 0; at--) {
    try {
      const checkpoint = await Checkpoint.open(storage, listed[at].name, kernels);
      const spec = specOf(checkpoint);
      const { step, progress } = checkpoint.manifest as { step: number; progress: Progress };
      const merged = withoutLostEval(resumedConfig(given, spec, progress.pass), given, log);
      // A stream can be opened only once.
      files ??= await openKnownData(trainingData(context, merged), spec.schema, merged.data, log);
      context.opened.push(files[0]);
      await requireSameFiles(cluster, files);
      const remaining = sortOutFiles(files, progress, kernels);
      const suited = files[0].stream
        ? forStream(merged, given)
        : forAddedRows(merged, given, remaining, progress, step);
      const config = settle(
        withoutIdleEvaluations(suited, given, context.evalRows !== undefined),
        files,
        spec.schema,
        log,
      );
      const model = await restoreModel(checkpoint, { ...spec, config }, modelOptions(context, config));
      const folder = new RunFolder(storage, model, kernels);
      await folder.resume(
        listed.slice(0, at + 1),
        checkpoint,
        isDeepStrictEqual(config.embedding, spec.config.embedding),
      );
      log(`Resuming from ${checkpoint.path}, at step ${step}.`, "progress");
      const later = listed.slice(at + 1).map(({ name }) => name);
      if (later.length > 0) log(`Warning: the next save will replace the later ${listOf(later, 4)}.`);
      const undated = !evictsByDataTime(spec.config);
      return {
        config,
        model,
        folder,
        remaining,
        undated,
        resumed: { step, progress, path: checkpoint.path, isLatest: later.length === 0 },
      };
    } catch (error) {
      if (!(error instanceof DamageError) || choice !== undefined) throw error;
      finding = error.finding;
      // Every delta between the damaged folder and this one needs it too.
      const damaged = listed.findIndex(({ name }) => error.finding.startsWith(pathIn(storage, `${name}/`)));
      if (damaged >= 0) at = Math.min(at, damaged);
      if (at > 0) log(`Warning: ${finding}; falling back to an earlier checkpoint.`);
    }
  }
  throw new InputError(
    `${storage.location} has no sound checkpoint: ${finding}; restore that file from a copy, or start again with --overwrite`,
  );
}

/** Makes the model that of an earlier step, whose next save replaces all later ones. Returns the run's progress then. */
export async function goBack(setup: Setup, context: Context, step: number): Promise<Progress> {
  const { storage, kernels, cluster } = context;
  const listed = await onFirstRank(cluster, () => listCheckpoints(storage));
  const entry = await pick(storage, listed, step, kernels);
  const checkpoint = await Checkpoint.open(storage, entry.name, kernels);
  await setup.model.close();
  setup.model = await restoreModel(checkpoint, setup.model.spec, modelOptions(context, setup.config));
  setup.folder = new RunFolder(storage, setup.model, kernels);
  await setup.folder.resume(listed.slice(0, listed.indexOf(entry) + 1), checkpoint, false);
  return checkpoint.manifest.progress as Progress;
}
