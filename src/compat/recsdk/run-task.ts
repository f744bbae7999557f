// Runs a RecSDK task file.

import { join } from "node:path";
import { listCheckpoints } from "../../artifact/checkpoint-list.js";
import { toList } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { count, type Log } from "../../base/words.js";
import type { Communicator } from "../../cluster/communicator.js";
import { together } from "../../cluster/join.js";
import { onFirstRank } from "../../cluster/values.js";
import { mergeConfigs } from "../../config/read.js";
import type { Config } from "../../config/schema.js";
import { evaluate } from "../../inference/evaluate.js";
import { predictRows } from "../../inference/predict.js";
import { predictionsCsv } from "../../inference/predictions-csv.js";
import type { Evaluation } from "../../metrics/metrics.js";
import { openStorage } from "../../storage/open.js";
import { writeOutput } from "../../storage/output-file.js";
import type { TrainOptions, TrainResult } from "../../train/options.js";
import { runTraining } from "../../train/train.js";
import { layerPreset, type PresetOptions } from "./preset.js";
import { withDemoFiles } from "./run-task-data.js";
import { DEMO_COLUMNS } from "./run-task-rows.js";
import { type Mode, readTask, type Task } from "./task-file.js";
import { readRecSdkSource } from "./warm-start.js";

/** `out` stands in for the file's `saved_path`. With `resume`, `train_and_evaluate` goes on from there. */
export type RunTaskOptions = Omit<TrainOptions, "overwrite" | "checkpoint"> & Pick<PresetOptions, "overrides" | "env">;

export type RunTaskResult = {
  /** Whether the rows were generated. */
  synthetic: boolean;
} & (
  | ({ mode: Exclude<Mode, "predict"> } & TrainResult)
  | { mode: "predict"; steps: number; rows: number; eval: Evaluation; out: string; predictions: string }
);

const DEFAULT_EVAL_BATCHES = 10;

interface Job {
  task: Task;
  cluster: Communicator;
  options: RunTaskOptions & { out: string; log: Log };
  /** The step of the latest checkpoint in `out`. */
  savedStep: number | undefined;
}

function reportLaunch(path: string, { launches, withoutEffect }: Task, ranks: number, log: Log): void {
  for (const launch of launches.filter((one) => one.ranks !== ranks))
    log(
      `Warning: in ${path}, ${launch.keys} is ${launch.ranks}, but this run has ${count(ranks, "rank")}; only the launcher (mpirun -n) sets their number.`,
    );
  if (withoutEffect.length > 0) log(`These keys of ${path} have no effect here: ${withoutEffect.join(", ")}.`);
}

async function trainTask(config: Config, { task, options, savedStep }: Job): Promise<TrainResult> {
  const resume = options.resume || task.mode === "load_and_train";
  if (!resume && savedStep !== undefined)
    options.log(`Starting afresh: the run in ${options.out}, at step ${savedStep}, is replaced at the first save.`);
  return runTraining(config, { ...options, resume, overwrite: !resume }, readRecSdkSource);
}

async function predictTask(config: Config, synthetic: boolean, job: Job): Promise<RunTaskResult> {
  const { out, threads, log, onProgress, signal } = job.options;
  const data = toList(config.data?.eval);
  const { cache_mode, memory_mb, ssd_data_path, huge_pages } = config.embedding ?? {};
  const { format, columns, delimiter, decimal, bad_rows } = config.data ?? {};
  const reading = { format, columns, delimiter, decimal, bad_rows };
  const embedding = { cache_mode, memory_mb, ssd_data_path, huge_pages };
  const scoring = { threads, log, onProgress, signal, config: { data: reading, embedding } };
  log(`Predicting with ${out} as it was saved; settings of the model and of training have no effect.`);
  const evaluation = await evaluate(out, data, scoring);
  const predictions = join((await openStorage(out)).localFolder ?? "", "predictions.csv");
  const text = predictionsCsv(predictRows(out, data, scoring), log);
  // Every rank takes part in the scoring, but only the first gets the rows.
  if (job.cluster.rank === 0) await writeOutput(predictions, text, { replace: true, log });
  else for await (const _ of text);
  const steps = job.savedStep as number;
  return { mode: "predict", synthetic, steps, rows: evaluation.rows, eval: evaluation, out, predictions };
}

async function runDemo(job: Job, batches: number): Promise<RunTaskResult> {
  const { task, cluster, options, savedStep = 0 } = job;
  const { mode, evaluation } = task;
  const steps = (task.config.train?.steps as number) + (mode === "load_and_train" ? savedStep : 0);
  const config = await layerPreset(task.preset, {
    ...options,
    config: mergeConfigs(DEMO_COLUMNS, { train: { ...evaluation, steps } }),
    env: { ...(options.env ?? process.env), DLRM_CRITEO_DATA_PATH: undefined },
  });
  const { batch_size: batch = 1, eval_steps = DEFAULT_EVAL_BATCHES } = config.train ?? {};
  const rows = new Map<"train" | "test", number>();
  if (mode !== "predict" && config.data?.train === undefined) rows.set("train", batches * batch);
  if (config.data?.eval === undefined) rows.set("test", eval_steps * batch);
  const synthetic = rows.size > 0;
  return withDemoFiles(cluster, [...rows], options, async (pathOf) => {
    const whole = mergeConfigs({ data: { train: pathOf("train"), eval: pathOf("test") } }, config);
    return mode === "predict"
      ? predictTask(whole, synthetic, job)
      : { mode, synthetic, ...(await trainTask(whole, job)) };
  });
}

async function runDlrm(job: Job, path: string): Promise<RunTaskResult> {
  const { task, options } = job;
  const config = await layerPreset(task.preset, { ...options, config: task.config }, task.memoryRows);
  if (config.data?.train === undefined)
    throw new InputError(
      `${path} trains DLRM on your data; set DLRM_CRITEO_DATA_PATH to a folder with train/*.tfrecord and test/*.tfrecord, or add --set data.train=FILE`,
    );
  const test = toList(config.data.eval);
  if (test.length === 0) options.log("Warning: there is no test data, so nothing is evaluated.");
  const repeated = { data: { eval: Array.from({ length: task.testEpochs }, () => test).flat() } };
  const whole = test.length === 0 ? config : mergeConfigs({ train: task.evaluation }, config, repeated);
  return { mode: "train_and_evaluate", synthetic: false, ...(await trainTask(whole, job)) };
}

/** Runs a RecSDK task file, under RecSDK's environment variables. */
export function runTask(path = "demo.toml", options: RunTaskOptions = {}): Promise<RunTaskResult> {
  return together(async (cluster) => {
    const task = await readTask(path, cluster.size);
    const { out = task.savedPath, log = () => {} } = options;
    reportLaunch(path, task, cluster.size, log);
    const savedStep = await onFirstRank(
      cluster,
      async () => (await listCheckpoints(await openStorage(out))).at(-1)?.step,
    );
    if (savedStep === undefined && task.mode !== "train_and_evaluate")
      throw new InputError(
        `${path}: the mode ${task.mode} needs a model, but ${out} holds no checkpoint; run the mode train_and_evaluate first, or mend saved_path`,
      );
    const job = { task, cluster, options: { ...options, out, log }, savedStep };
    return task.batches === undefined ? runDlrm(job, path) : runDemo(job, task.batches);
  });
}
