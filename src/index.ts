/// <reference types="node" preserve="true" />
export { InputError, RunError } from "./base/errors.js";
export type { CallOptions, ProgressUpdate } from "./base/progress.js";
export type { Log } from "./base/words.js";
export type { CheckpointChoice } from "./checkpoint/locate.js";
export type { SaveOptions } from "./checkpoint/run-folder.js";
export type { PresetName } from "./config/presets.js";
export { readConfig } from "./config/read.js";
export type { Config } from "./config/schema.js";
export { type CriteoNpyOptions, type CriteoNpyResult, criteoNpy } from "./data/criteo/criteo-npy.js";
export { type MultihotOptions, type MultihotResult, multihot } from "./data/criteo/multihot.js";
export type { Rows } from "./data/given-rows.js";
export { type SynthOptions, synth } from "./data/synth.js";
export { EmbeddingTable, type EmbeddingTableOptions } from "./embedding/embedding-table.js";
export type { TableStatistics } from "./embedding/statistics.js";
export { type ExportResult, exportModel } from "./export/export.js";
export type { ExportReport } from "./export/inspect-export.js";
export type { ExportOptions, OssOptions, RedisOptions } from "./export/options.js";
export { type RowAccess, RowsUnavailableError } from "./export/row-store.js";
export type { Ops, Tensor } from "./graph/ops.js";
export type { ModelDefinition, ModelInputs } from "./models/definition.js";
export { type ReportOptions, type ReportResult, report } from "./report/report.js";
export {
  type Instance,
  PredictError,
  Predictor,
  type PredictorOptions,
  type PredictRequest,
  type RunningServer,
  type Scores,
  type ServedModel,
  type ServeOptions,
  serve,
} from "./serve/index.js";
export { type ConvertOptions, type ConvertResult, convert } from "./tools/convert.js";
export { type Diagnosis, doctor } from "./tools/doctor.js";
export { type InspectOptions, inspect, type ModelReport } from "./tools/inspect.js";
export type { DataReport } from "./tools/inspect-data.js";
export { applyPreset, type PresetOptions } from "./tools/preset.js";
export { type RunTaskOptions, type RunTaskResult, runTask } from "./tools/run-task.js";
export { type DemoOptions, type DemoResult, demo } from "./train/demo.js";
export { type EvaluateOptions, evaluate } from "./train/evaluate.js";
export type { RunControl, TrainHooks } from "./train/hooks.js";
export type { Evaluation } from "./train/metrics.js";
export type { TrainOptions, TrainResult } from "./train/options.js";
export { type Predictions, type PredictOptions, predict } from "./train/predict.js";
export type { ScoreOptions } from "./train/scoring.js";
export { train } from "./train/train.js";
