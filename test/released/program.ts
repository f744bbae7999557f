// A user's program for version 0.1.0: every export of both entry points, with its options and its result's fields.
// It must compile and run unchanged with every later version, so it is never edited to suit one.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import {
  applyPreset,
  type CallOptions,
  type CheckpointChoice,
  type Config,
  type ConvertOptions,
  type ConvertResult,
  type CriteoNpyOptions,
  type CriteoNpyResult,
  convert,
  criteoNpy,
  type DataReport,
  type DemoOptions,
  type DemoResult,
  type Diagnosis,
  demo,
  doctor,
  EmbeddingTable,
  type EmbeddingTableOptions,
  type EvaluateOptions,
  type Evaluation,
  type ExportOptions,
  type ExportReport,
  type ExportResult,
  evaluate,
  exportModel,
  InputError,
  type InspectOptions,
  type Instance,
  inspect,
  type Log,
  type ModelDefinition,
  type ModelInputs,
  type ModelReport,
  type MultihotOptions,
  type MultihotResult,
  multihot,
  type Ops,
  type OssOptions,
  PredictError,
  type Predictions,
  type PredictOptions,
  Predictor,
  type PredictorOptions,
  type PredictRequest,
  type PresetName,
  type PresetOptions,
  type ProgressUpdate,
  predict,
  type RedisOptions,
  type ReportOptions,
  type ReportResult,
  type RowAccess,
  type Rows,
  RowsUnavailableError,
  type RunControl,
  RunError,
  type RunningServer,
  type RunTaskOptions,
  type RunTaskResult,
  readConfig,
  report,
  runTask,
  type SaveOptions,
  type ScoreOptions,
  type Scores,
  type ServedModel,
  type ServeOptions,
  type SynthOptions,
  serve,
  synth,
  type TableStatistics,
  type Tensor,
  type TrainHooks,
  type TrainOptions,
  type TrainResult,
  train,
} from "recloom";
import * as serving from "recloom/serve";
import { everyOp } from "./custom-model.js";

// Each of these checks its arguments' types twice: when the program is compiled, and when it runs.
const allAre = (type: string, values: unknown[]): void =>
  assert.deepEqual(
    values.map((value) => typeof value),
    values.map(() => type),
  );
const numbers = (...values: number[]): void => allAre("number", values);
const strings = (...values: string[]): void => allAre("string", values);
const booleans = (...values: boolean[]): void => allAre("boolean", values);
const numbersOrNull = (...values: (number | null)[]): void => numbers(...values.filter((value) => value !== null));
const stringsOrNull = (...values: (string | null)[]): void => strings(...values.filter((value) => value !== null));

const log: Log = (line, kind) => strings(line, kind ?? "warning");
const onProgress = ({ task, done, total, unit, loss }: ProgressUpdate): void => {
  strings(task, unit);
  numbers(done, total ?? 0, loss ?? 0);
};
const call: CallOptions = { log, onProgress, signal: new AbortController().signal };

function checkEvaluation(evaluation: Evaluation): void {
  numbers(evaluation.rows, evaluation.skipped_rows);
  for (const task of [evaluation, ...Object.values(evaluation.tasks)])
    numbersOrNull(task.auc, task.logloss, task.pr_auc, task.normalized_entropy, task.calibration, task.grouped_auc);
}

function checkTable(table: TableStatistics): void {
  strings(table.name);
  numbers(table.width, table.rows, table.waiting, table.memory_bytes, table.disk_bytes, table.lookups, table.hits);
  numbers(table.admitted, table.evicted, table.capped, table.waiting_capped);
  numbersOrNull(table.hit_rate);
}

function checkTraining(result: TrainResult): void {
  numbers(result.steps, result.rows, result.seconds, result.samples_per_second, result.threads, result.ranks);
  numbers(result.table_rows, result.skipped_rows, result.skipped_steps, ...Object.values(result.profile.stages));
  numbersOrNull(result.restored_step);
  strings(result.kernels, result.out);
  stringsOrNull(result.eval_source, result.checkpoint, result.report);
  booleans(result.stopped);
  result.tables.forEach(checkTable);
  if (result.eval !== null) checkEvaluation(result.eval);
}

function checkExport(result: ExportResult | null | undefined): void {
  assert(result && existsSync(result.path));
  strings(result.version);
  numbers(result.step, result.table_rows, result.bytes);
  stringsOrNull(result.rows_at, result.expires_at);
}

// Data.
const synthOptions: SynthOptions = { ...call, rows: 600, seed: 3, overwrite: true };
await synth("clicks.csv", synthOptions);
const inspectOptions: InspectOptions = { config: { data: { label: "click" } }, log };
const found = await inspect("clicks.csv", inspectOptions);
assert(found.kind === "data");
const dataReport: DataReport = found;
assert.deepEqual([dataReport.format, dataReport.files, dataReport.estimated_rows], ["csv", 1, 600]);
numbers(dataReport.bytes, dataReport.sampled_rows, dataReport.columns[0].distinct, dataReport.columns[0].missing);
assert.deepEqual(
  dataReport.columns.map(({ name, type }) => `${name} ${type}`),
  ["click label", "user id", "item id", "site id", "device id", "tags ids", "price number", "views number"],
);
assert.equal(dataReport.config.features?.tags.separator, "|");

const convertOptions: ConvertOptions = { ...call, to: "jsonl", overwrite: true, threads: 1, config: {} };
const converted: ConvertResult = await convert("clicks.csv", "clicks.jsonl", convertOptions);
assert.deepEqual(
  [converted.format, converted.rows, converted.tables, converted.not_carried_over],
  ["jsonl", 600, [], []],
);
strings(converted.path);

// Training, with a model of the program's own.
writeFileSync("model.toml", "[model]\nembedding_dim = 4\nhidden = [8]\n");
const config: Config = {
  ...(await readConfig("model.toml", { log })),
  data: { train: "clicks.csv", eval: ["clicks.jsonl"], label: "click", group: "device" },
  train: { epochs: 1, batch_size: 100, eval_every: 3 },
  export: { dir: "exported", checkpoint: "final" },
};
const events: string[] = [];
const part: SaveOptions = { tables: ["item"], layers: [], prefix: "items", stateFile: "items.txt" };
const hooks: TrainHooks = {
  afterStep: async ({ step, rows, loss }, run: RunControl) => {
    numbers(rows, loss);
    if (step === 2) assert(existsSync(await run.save(part)));
  },
  afterEval: ({ step, eval: evaluation }) => {
    checkEvaluation(evaluation);
    events.push(`eval ${step}`);
  },
  beforeSave: ({ step, type }) => void events.push(`${type} ${step}`),
  afterSave: ({ path }) => assert(existsSync(path)),
};
const trainOptions: TrainOptions = { ...call, out: "run", overwrite: true, threads: 1, profile: true, hooks };
const trained: TrainResult = await train(config, { ...trainOptions, model: everyOp });
checkTraining(trained);
checkExport(trained.export);
assert.deepEqual([trained.steps, trained.rows, trained.warm_start], [6, 600, null]);
assert.deepEqual(events, ["eval 3", "base 3", "eval 6", "base 6"]);
assert(Object.keys(trained.profile.ops ?? {}).length > 0);

const shallow: ModelDefinition = {
  build(ops: Ops, { dense, embeddings, labelCount }: ModelInputs, settings): Tensor {
    strings(settings.type);
    booleans(settings.wide);
    numbers(settings.embedding_dim, settings.dropout, settings.cross_layers, settings.cross_rank, settings.heads);
    numbers(settings.experts, settings.task_experts, settings.levels, ...settings.hidden, ...settings.bottom);
    numbers(
      ...settings.final_hidden,
      ...settings.second_hidden,
      ...settings.expert_hidden,
      ...(settings.base_rates ?? []),
    );
    strings(...(settings.wide_features ?? []), ...(settings.deep_features ?? []));
    numbers(embeddings.node, embeddings.width);
    return ops.linear("logit", ops.concat(dense, embeddings), labelCount);
  },
};
const rows: Rows = Array.from({ length: 200 }, (_, row) => ({ click: row % 3 === 0, item: `i${row % 6}` }));
const warmed = await train(
  {
    model: { embedding_dim: 5 },
    train: { epochs: 1, batch_size: 20 },
    checkpoint: { warm_start: { from: "run", tables: ["item"], layers: [] } },
  },
  { out: "warmed", rows, evalRows: rows, model: shallow, hooks: { afterStep: (_, run) => run.stop() } },
);
assert.deepEqual([warmed.steps, warmed.stopped, warmed.warm_start?.loaded.length], [1, true, 1]);
assert(warmed.warm_start);
strings(...warmed.warm_start.unused, ...warmed.warm_start.not_loaded.flatMap(({ name, reason }) => [name, reason]));

const checkpoint: CheckpointChoice = 3;
const resumed = await train({ data: { train: "clicks.csv" } }, { out: "run", resume: true, checkpoint, threads: 1 });
assert.deepEqual([resumed.steps, resumed.rows, resumed.eval], [6, 300, trained.eval]);

// Scoring.
const access: RowAccess = { cacheMb: 16, redis: { timeoutSeconds: 1 }, oss: { timeoutSeconds: 1 } };
const scoreOptions: ScoreOptions = { ...call, threads: 1, config: { data: { bad_rows: "skip" } } };
const evaluateOptions: EvaluateOptions = {
  ...scoreOptions,
  checkpoint: 6,
  dump: "dump",
  config: { embedding: { cache_mode: "memory" } },
};
assert.equal((await evaluate("run", ["clicks.csv"], evaluateOptions)).auc, trained.eval?.auc);
assert(existsSync("dump/pred_0.npy"));

const instance: Instance = { user: "u1", item: "i3", site: "s1", device: "phone", tags: ["t1"], price: 9.5, views: 4 };
const predictOptions: PredictOptions = { ...scoreOptions, access, keep: ["user"] };
const batches: Predictions[] = [];
for await (const batch of predict("exported", [instance], predictOptions)) batches.push(batch);
assert.deepEqual([batches.length, batches[0].rows, batches[0].kept.get("user")], [1, 1, ["u1"]]);
const predicted: Float64Array | undefined = batches[0].probabilities.get("click");
assert(predicted instanceof Float64Array);
const isPredicted = (probability = Number.NaN): boolean => Math.abs(probability - predicted[0]) < 1e-6;

// Looking at a run, and exporting it.
const run = await inspect("run", { verify: true, checkpoint: "best" });
assert(run.kind === "run");
const modelReport: ModelReport = run;
assert(modelReport.best);
strings(
  modelReport.checkpoint,
  modelReport.best.metric,
  modelReport.checkpoints[0].name,
  modelReport.checkpoints[0].type,
);
numbers(modelReport.format_version, modelReport.step, modelReport.table_rows, modelReport.verified_files);
numbers(modelReport.best.step, modelReport.best.value, modelReport.checkpoints[0].step);
numbersOrNull(modelReport.rows);
assert.deepEqual([modelReport.config?.model?.type, modelReport.config?.model?.hidden], ["custom", [8]]);
modelReport.tables.forEach(checkTable);

const reportOptions: ReportOptions = { out: "both.html", overwrite: true, log };
const reported: ReportResult = await report(["run", "warmed"], reportOptions);
assert.deepEqual([existsSync(reported.out), reported.runs], [true, ["run", "warmed"]]);

const exportOptions: ExportOptions = {
  ...call,
  exportDir: "models",
  modelDir: "run",
  checkpoint: 6,
  modelName: "clicks",
  modelVersion: "7",
  quantize: "int8",
  savedModel: true,
  assetFiles: ["model.toml"],
  assetsExtra: [],
  clearExport: true,
  exportDoneFile: "done",
  verbose: true,
  follow: false,
};
checkExport(await exportModel(exportOptions));
const exported = await inspect("models", { verify: true, access });
assert(exported.kind === "export");
const exportReport: ExportReport = exported;
assert.deepEqual([exportReport.version, exportReport.versions, exportReport.labels], ["7", ["7"], ["click"]]);
strings(
  exportReport.path,
  exportReport.model,
  exportReport.exported_at,
  exportReport.files[0].name,
  exportReport.tables[0].name,
);
numbers(exportReport.step, exportReport.table_rows, exportReport.files[0].bytes, exportReport.tables[0].bytes);
stringsOrNull(exportReport.rows_at);
assert(exportReport.verified_files);

// These need servers, so they are only compiled.
const remote = { expireHours: 1, embeddingVersion: "7", writeKv: true, threads: 1, timeoutSeconds: 1 };
const redis: RedisOptions = { ...remote, url: "", password: "", caFile: "", batchSize: 1 };
const oss: OssOptions = { ...remote, path: "", endpoint: "", accessKey: "", secretKey: "" };
void ({ exportDir: "", pipelineConfigPath: "", checkpointPath: "", redis, oss } satisfies ExportOptions);

// Serving, by both entry points.
assert.deepEqual(
  [serving.InputError, serving.RunError, serving.PredictError, serving.Predictor, serving.serve],
  [InputError, RunError, PredictError, Predictor, serve],
);
const predictorOptions: PredictorOptions & serving.PredictorOptions = {
  ...access,
  threads: 1,
  log,
  maxBodyBytes: 4096,
  maxInstances: 2,
  maxQueue: 8,
};
const predictor: serving.Predictor = await Predictor.open("exported", predictorOptions);
const served: (ServedModel & serving.ServedModel) | undefined = predictor.model;
assert(served);
assert.deepEqual([served.step, served.labels, predictor.limits.maxInstances], [6, ["click"], 2]);
assert.deepEqual(
  served.columns.find(({ name }) => name === "tags"),
  { name: "tags", type: "ids", encoding: "auto" },
);
numbers(served.since);
const { user, ...rest }: serving.Instance = instance;
const request: PredictRequest & serving.PredictRequest = { context: { user }, instances: [rest] };
const scores: Scores & serving.Scores = await predictor.predict(request, { version: served.version });
assert(scores.version === served.version && isPredicted(scores.probabilities.get("click")?.[0]));
const { version, json } = await predictor.predictJson(JSON.stringify(request));
assert(version === served.version && isPredicted(JSON.parse(json).predictions[0]));
await assert.rejects(
  predictor.predict({ inputs: { user: ["u1", "u2", "u3"] } }),
  (error) => error instanceof PredictError && error instanceof RunError && error.status === 413,
);
const { queued, instances, batches: scored, loaded, advanced, refused } = predictor.statistics;
assert.deepEqual([queued, instances, scored, loaded, advanced, refused], [0, 2, 2, 1, 0, 0]);
await predictor.check();
await predictor.close();

const serveOptions: ServeOptions & serving.ServeOptions = {
  port: 0,
  host: "127.0.0.1",
  name: "clicks",
  token: "secret",
  follow: "run",
};
const server: RunningServer & serving.RunningServer = await serve(undefined, serveOptions);
numbers(server.port);
assert(server.predictor instanceof Predictor);
const response = await fetch(`${server.url}/v1/models/clicks:predict`, {
  method: "POST",
  headers: { authorization: "Bearer secret" },
  body: JSON.stringify(request),
});
assert(isPredicted(JSON.parse(await response.text()).predictions[0]));
await server.close();

// Errors.
await assert.rejects(evaluate("nowhere", "clicks.csv"), InputError);
assert(new RowsUnavailableError("gone") instanceof RunError);
assert.deepEqual([new InputError("wrong").message, new PredictError(400, "wrong").status], ["wrong", 400]);

// A table alone.
const tableOptions: EmbeddingTableOptions = {
  name: "items",
  dim: 2,
  seed: 1,
  threads: 1,
  log,
  access_threshold: 1,
  optimizer: { name: "sgd", lr: 1 },
};
const table = new EmbeddingTable(tableOptions);
const ids = BigInt64Array.of(7n);
const before = [...table.lookup(ids, { time: 1, out: new Float32Array(table.dim) })];
table.applyGradients(Float32Array.of(1, 0), { rateFactor: 0.5 });
const values = Float32Array.of(before[0] - 0.5, before[1]);
assert.deepEqual(table.read(ids, { out: new Float32Array(2) }), values);
assert.deepEqual([...table], [{ id: 7n, values, count: 1 }]);
checkTable(table.statistics());
assert.equal(table.remove(ids), 1);
table.close();

// Criteo's days.
const day = Array.from({ length: 20 }, (_, row) => [
  row % 2,
  ...Array(13).fill(row),
  ...Array(26).fill(`0000000${row % 4}`),
]);
writeFileSync("day_0", `${day.map((row) => row.join("\t")).join("\n")}\n`);
const dayOptions = { ...call, rank: 0, worldSize: 1, memoryMb: 64, overwrite: true, threads: 1 };
const npyOptions: CriteoNpyOptions = {
  ...dayOptions,
  contiguous: true,
  frequencyThreshold: 1,
  shuffle: true,
  keepOrder: [],
  seed: 1,
  skipBadRows: true,
};
const npy: CriteoNpyResult = await criteoNpy(["day_0"], "npy", npyOptions);
assert.deepEqual(
  [npy.days[0].day, npy.days[0].rows, npy.days[0].skipped, npy.num_embeddings_per_feature?.[0]],
  [0, 20, false, 6],
);
strings(npy.days[0].input, ...npy.days[0].paths);
const multihotOptions: MultihotOptions = {
  ...dayOptions,
  numEmbeddingsPerFeature: Array(26).fill(6),
  multiHotSizes: Array(26).fill(2),
  distribution: "uniform",
  copyLabelsAndDense: true,
  scratch: "tables.bin",
  tablesOnly: false,
};
const expanded: MultihotResult = await multihot("npy", "multihot", multihotOptions);
assert.deepEqual([expanded.days[0].day, expanded.days[0].rows, expanded.days[0].skipped], [0, 20, false]);
assert(existsSync(expanded.days[0].path) && existsSync(expanded.scratch ?? ""));

// RecSDK's presets and task files.
const preset: PresetName = "widedeep";
const presetOptions: PresetOptions = {
  config: { data: { train: "day_0" } },
  overrides: { model: { hidden: [4] } },
  env: { BATCH_SIZE: "10" },
  log,
};
const applied: Config = await applyPreset(preset, presetOptions);
assert.deepEqual([applied.model?.type, applied.model?.hidden, applied.train?.batch_size], ["widedeep", [4], 10]);

writeFileSync("task.toml", '[model]\nmode = "train_and_evaluate"\ntrain_steps = 2\nbatch_number = 2\neval_steps = 1\n');
const taskOptions: RunTaskOptions = {
  out: "task",
  threads: 1,
  env: { BATCH_SIZE: "32" },
  overrides: { model: { hidden: [4] } },
};
const task: RunTaskResult = await runTask("task.toml", taskOptions);
assert(task.mode === "train_and_evaluate" && task.synthetic);
checkTraining(task);

// The demo trains for some seconds, so it is stopped at its first step.
const stopper = new AbortController();
const demoOptions: DemoOptions = {
  out: "demo",
  overwrite: true,
  threads: 1,
  signal: stopper.signal,
  onProgress: ({ loss }) => loss !== undefined && stopper.abort(),
};
const demonstrated: DemoResult = await demo(demoOptions);
checkTraining(demonstrated);
assert(demonstrated.synthetic && demonstrated.best_possible_auc > 0.7);

const machine: Diagnosis = doctor();
strings(machine.node, machine.platform, machine.cpu, ...machine.available_kernels);
strings(...machine.advice.flatMap(({ problem, remedy }) => [problem, remedy]));
numbers(machine.threads, machine.visible_cpus, machine.memory_limit_bytes, machine.memory_free_bytes);
stringsOrNull(machine.kernels, machine.huge_pages, machine.compiler, machine.mpi);

console.log("done");
