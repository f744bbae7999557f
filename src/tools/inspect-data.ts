import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import type { Log } from "../base/words.js";
import { withEventTime } from "../config/event-time.js";
import { rowOrderOf } from "../config/row-order.js";
import type { Config } from "../config/schema.js";
import type { BadRow, DataFile, FormatName } from "../data/data-file.js";
import { estimateRows, openNewData } from "../data/dataset.js";
import { headOnly } from "../data/formats/head.js";
import { problemText } from "../data/formats/problems.js";
import { readValues } from "../data/formats/registry.js";
import { trainingDataOf } from "../data/infer/training-data.js";
import { labelSource } from "../data/label.js";
import { inferSchema } from "../features/infer.js";
import { type InputSummary, summarizeInputs } from "../features/inputs.js";
import { SideTables } from "../features/joins/side-tables.js";
import type { FeatureType } from "../features/registry.js";
import { resolveModel } from "../models/catalog.js";
import type { Kernels } from "../native/kernels.js";
import { isMissing } from "../native/scan/cells.js";
import type { BucketAccess } from "../storage/storage.js";
import { fitLabels } from "../tasks/fit.js";
import { constantLabelWarnings } from "../tasks/starts.js";
import { taskDescriptions } from "../tasks/tasks.js";

export interface ColumnReport {
  name: string;
  type: "label" | "timestamp" | "weight" | FeatureType | "ignore";
  /** Among the sampled rows. */
  distinct: number;
  missing: number;
}

export interface DataReport {
  kind: "data";
  format: FormatName;
  files: number;
  bytes: number;
  /** Exact for a small file, else estimated from the first lines; null for a stream. */
  estimated_rows: number | null;
  sampled_rows: number;
  columns: ColumnReport[];
  /** For each label, in a few words, what training would learn of it. */
  tasks: Record<string, string>;
  /** The features that training would make, and the columns that a request would need. */
  inputs: InputSummary;
  /** What training would infer, as a config to edit. */
  config: Config;
}

/** For a file of which no row could be sampled. */
async function refuseUnreadable(file: DataFile, kernels: Kernels): Promise<never> {
  const onFault = (row: BadRow): never => {
    throw new InputError(`no row can be read: ${problemText(row.describe())}`);
  };
  await readValues(headOnly(file), { kernels, onFault, warn() {} }).next();
  throw new InputError(`${file.name} has no rows; give a file that has some`);
}

export async function inspectData(
  paths: readonly string[],
  config: Config,
  kernels: Kernels,
  log: Log,
  access?: BucketAccess,
): Promise<DataReport> {
  const files = await openNewData(paths, config, log, { access });
  const [file] = files;
  const data = trainingDataOf(files, kernels);
  const { sample } = data;
  if ((await sample()).rowNumbers.length === 0) await refuseUnreadable(file, kernels);
  const reading = { badRows: config.data?.bad_rows, kernels, log };
  const sideTables = config.data?.join?.length
    ? await SideTables.open(config.data.join, file, config.features, reading)
    : undefined;
  const { labels, tasks, settings, warnings: labelWarnings } = await fitLabels(config, data, "lenient");
  const input = {
    file,
    labels,
    roles: config.data,
    history: config.history,
    features: await withEventTime(config, labels, data),
    sample,
    dim: resolveModel(config.model).embedding_dim,
    bucketsOnly: false,
  };
  const { schema, features, warnings, joined } = sideTables
    ? await sideTables.infer(input)
    : { ...(await inferSchema(input)), joined: { names: file.columns, sample: await sample() } };
  const survey = labels.length > 0 ? await data.surveyLabels(schema) : undefined;
  const surveyWarnings = survey
    ? [...constantLabelWarnings(tasks, labels, survey), ...rowOrderOf(config, files, schema, survey).warnings]
    : [];
  for (const line of [...labelWarnings, ...(await warnings()), ...surveyWarnings]) log(line);
  const { columns, rowNumbers } = joined.sample;
  const types = new Map<string | undefined, ColumnReport["type"] | undefined>([
    ...[schema.weight, ...labels.flatMap(({ outOf, weightColumn }) => [outOf, weightColumn])].map(
      (name) => [name, "weight"] as const,
    ),
    ...Object.entries(features).map(([name, { type }]) => [name, type] as const),
    ...schema.labels.map((label) => [labelSource(label), "label"] as const),
    [schema.timestamp, "timestamp"],
  ]);
  const label = labels.length > 0 ? schema.labels.map(({ name }) => name) : undefined;
  return {
    kind: "data",
    format: file.format,
    files: files.length,
    bytes: sum(files.map(({ bytes }) => bytes)),
    estimated_rows: estimateRows(files) ?? null,
    sampled_rows: rowNumbers.length,
    columns: joined.names.map((name, column) => {
      const present = columns[column].filter((cell) => !isMissing(cell));
      return {
        name,
        type: types.get(name) ?? "ignore",
        distinct: new Set(present).size,
        missing: rowNumbers.length - present.length,
      };
    }),
    tasks: taskDescriptions(tasks),
    inputs: summarizeInputs(schema),
    config: {
      ...((labels.length > 0 || sideTables) && {
        data: defined({ ...config.data, label, join: sideTables?.settings }),
      }),
      ...(Object.keys(settings).length > 0 && { labels: settings }),
      features,
    },
  };
}
