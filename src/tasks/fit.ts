// From the config and the training data to each label's task.

import { sum, toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { option } from "../base/option-names.js";
import { count, keyPath, listOf, quote } from "../base/words.js";
import { findColumn } from "../data/column-names.js";
import type { DataFile } from "../data/data-file.js";
import { configuredLabels, findUsualLabel } from "../data/infer/labels.js";
import type { Sample } from "../data/infer/sample.js";
import { looksSorted } from "../data/infer/sorted.js";
import type { TrainingData } from "../data/infer/training-data.js";
import { type Label, labelSource } from "../data/label.js";
import type { DataConfig } from "../data/settings.js";
import { constantOf } from "../data/tables/partitions.js";
import { binary } from "./binary.js";
import { LabelColumn } from "./label-column.js";
import { checkRuleSettings, checkSharedColumns, constantRuleWarnings, findLabel } from "./rule-labels.js";
import { type LabelSettings, TASK_KINDS, type TaskSpec } from "./tasks.js";

type Training = Pick<TrainingData, "files" | "sample" | "countClasses">;
type Kind = (typeof TASK_KINDS)[number];

/** A count whose ones are this common would have shown a 2 in the first rows. */
const MIN_EVIDENT_SHARE = 0.15;
/** A sample with fewer rows is of the first rows alone, or holds all of the data. */
const MIN_ROWS_TO_SEE_ORDER = 1000;

/** The keys of a config that say what the labels are. */
export interface LabelsConfig {
  data?: Pick<DataConfig, "label" | "positive" | "negative_sample_rate">;
  labels?: Record<string, LabelSettings>;
  features?: Record<string, { type?: string }>;
  model?: { base_rates?: readonly number[] };
}

export interface FittedLabels {
  labels: Label[];
  tasks: TaskSpec[];
  /** The config's `[labels]`, completed with what was inferred. A plain binary label needs no table. */
  settings: Record<string, LabelSettings>;
  warnings: string[];
}

/** Each label's settings, under the file's spelling of its name. A table of `[labels]` makes its column a label. */
function settingsByColumn(file: DataFile, config: LabelsConfig): Map<string, LabelSettings> {
  const configured = new Map<string, LabelSettings>();
  for (const [key, one] of Object.entries(config.labels ?? {})) {
    const name = findLabel(file, key, "a key of [labels]").name;
    if (configured.has(name))
      throw new InputError(`${keyPath(["labels", key])} describes ${quote(name)} a second time; spell it one way`);
    configured.set(name, defined(one));
  }
  const names = configuredLabels(config);
  const columns = (names.length > 0 ? names : findUsualLabel(file)).map(
    (name) => findLabel(file, name, "the label").name,
  );
  return new Map(columns.map((name) => [name, configured.get(name) ?? {}]));
}

/** Ignoring a column only keeps it out of the features, so a label that was found by its name stays the label. */
function ignoredLabelWarnings(config: LabelsConfig, labels: readonly Label[]): string[] {
  if (configuredLabels(config).length > 0) return [];
  const ignored = Object.entries(config.features ?? {}).flatMap(([name, { type }]) => (type === "ignore" ? name : []));
  return labels
    .filter(({ name }) => findColumn(ignored, name) >= 0)
    .map(
      ({ name }) =>
        `Warning: ${quote(name)} is to be ignored, but it is the label, as none is named; name another column with ${option("data.label")} to predict that instead.`,
    );
}

function fitsNoTask(column: LabelColumn): InputError {
  const values = [...new Set(column.cells)];
  const found =
    values.length === 1
      ? `every sampled row has the value ${quote(values[0])}`
      : `it has lists or mostly unique text, such as ${quote(values[0])}`;
  return column.error(
    `the label fits no task, as ${found}; name a column of two values, numbers or classes with ${option("data.label")}, or set ${column.key("type")}`,
  );
}

/** The kind that the settings name or imply; else the first that suits the column. */
function chooseKind(column: LabelColumn, settings: LabelSettings, isOnlyLabel: boolean): Kind | undefined {
  if (column.rule) {
    checkRuleSettings(column.name, settings);
    return binary;
  }
  const implied = Object.keys(settings).flatMap((key) =>
    TASK_KINDS.filter((kind) => key in kind.settings).map((kind) => ({ key, kind })),
  );
  const isBinary = isOnlyLabel && column.data.positive !== undefined;
  const kind =
    TASK_KINDS.find(({ name }) => name === settings.type) ??
    implied[0]?.kind ??
    TASK_KINDS.find((one) => (isBinary ? one.name === binary.name : one.suits(column)));
  const misplaced = implied.find((one) => one.kind !== kind);
  if (kind && misplaced) {
    throw column.error(
      `${column.key(misplaced.key)} is for ${misplaced.kind.name} labels, but this one is ${kind.name}; remove it, or change ${column.key("type")}`,
    );
  }
  return kind;
}

/** An empty list asks for no start. Rates without any binary label are no error, since a warm start inherits them from a source that had one. */
function baseRatesByLabel(names: string[], rates: readonly number[] | undefined): Map<string, number> | undefined {
  if (!rates?.length) return undefined;
  if (names.length > 0 && rates.length !== names.length) {
    throw new InputError(
      `model.base_rates has ${count(rates.length, "rate")} for ${count(names.length, "binary label")}; give one for each`,
    );
  }
  return new Map(names.map((name, at) => [name, rates[at]]));
}

/** Rows' weights are divided by their mean, so that their unit does not act as a learning rate. */
function meanRowWeight(column: LabelColumn, { outOf, weightColumn }: Label): number {
  const factors = [outOf, weightColumn].flatMap((name) => (name === undefined ? [] : [column.sampledNumbers(name)]));
  if (factors.length === 0) return 1;
  // A missing weight is 1. A bad one is reported when its row is read.
  const weights = factors[0].map((_, row) =>
    factors.reduce((product, values) => product * (values[row] >= 0 ? values[row] : 1), 1),
  );
  return sum(weights) / weights.length || 1;
}

function zeroWeightWarnings(column: LabelColumn, { name, weightColumn }: Label): string[] {
  if (weightColumn === undefined || column.sampledNumbers(weightColumn).some((weight) => weight !== 0)) return [];
  return [
    `Warning: ${quote(weightColumn)} is 0 in every sampled row, and such rows teach nothing about ${quote(name)}; check ${column.key("weight")}.`,
  ];
}

/** `after` must lead, without a circle, to other labels that either happen or do not. */
function checkOrder(labels: readonly Label[]): void {
  for (const first of labels) {
    const chain = [first.name];
    for (let label = first; label.after !== undefined; ) {
      const key = `${keyPath(["labels", label.name, "after"])} is ${quote(label.after)}`;
      const earlier = labels.find(({ name }) => name === label.after);
      if (earlier === undefined) throw new InputError(`${key}, which is no label; add it to ${option("data.label")}`);
      if (chain.includes(earlier.name))
        throw new InputError(`${key}, which closes a circle of ${listOf(chain)}; remove the first event's \`after\``);
      const other = [label, earlier].find(({ values }) => values.kind !== "binary");
      if (other) throw new InputError(`${key}, but ${quote(other.name)} does not have two values; remove the key`);
      chain.push(earlier.name);
      label = earlier;
    }
  }
}

/** Drawing a sample takes a noticeable part of a short run, and the first rows are enough to know a plain binary label. */
async function sampleFor(settingsOf: Map<string, LabelSettings>, { files: [file], sample }: Training): Promise<Sample> {
  const first = await sample("first rows");
  const isPlain = ([name, settings]: [string, LabelSettings]): boolean => {
    const cells = first.columns[file.columns.indexOf(name)] ?? [];
    const [zeros, ones] = ["0", "1"].map((value) => cells.filter((cell) => cell === value).length);
    const isEvident =
      ones > 0 && zeros + ones === cells.length && Math.min(zeros, ones) >= MIN_EVIDENT_SHARE * cells.length;
    return Object.keys(settings).length === 0 && isEvident;
  };
  return [...settingsOf].every(isPlain) ? first : sample();
}

/**
 * The usual sample has only the first rows of a compressed file or a row group, and of sorted data may show one value.
 * A label's partitions are all in it.
 */
function seemsSorted({ name, rule, file, cells, numbers }: LabelColumn): boolean {
  if (cells.length < MIN_ROWS_TO_SEE_ORDER || constantOf(file, labelSource({ name, rule })) !== undefined) return false;
  const values = numbers.length === cells.length ? numbers : cells.map((cell) => Number(cell === cells[0]));
  const { isSorted, rarerRows } = looksSorted(Float32Array.from(values));
  return isSorted || rarerRows === 0;
}

/**
 * There are no labels if the config names none and no column has a usual name. Tools that only describe or copy the
 * data are `lenient`: they take a label that fits no task for binary, where training would refuse it.
 */
export async function fitLabels(
  config: LabelsConfig,
  training: Training,
  mode: "strict" | "lenient" = "strict",
): Promise<FittedLabels> {
  const settingsOf = settingsByColumn(training.files[0], config);
  const { positive, negative_sample_rate: negativeSampleRate } = config.data ?? {};
  const usual = await (positive === undefined ? sampleFor(settingsOf, training) : training.sample());
  const isSorted = [...settingsOf.keys()].some((name) =>
    seemsSorted(new LabelColumn(name, { ...training, sample: usual })),
  );
  const sample = isSorted ? await training.sample("evenly") : usual;
  const data = { ...training, sample, positive, negativeSampleRate };
  const chosen = [...settingsOf].map(([name, settings]) => {
    const column = new LabelColumn(name, data);
    const kind = chooseKind(column, settings, settingsOf.size === 1);
    if (kind === undefined && mode === "strict") throw fitsNoTask(column);
    return { name, settings, kind: kind ?? (binary as Kind) };
  });
  const binaryNames = chosen.filter(({ kind }) => kind.name === binary.name).map(({ name }) => name);
  if (positive !== undefined && chosen.length > 0 && binaryNames.length === 0) {
    const key = keyPath(["labels", chosen[0].name, "type"]);
    throw new InputError(`data.positive is for binary labels, and there is none; remove it, or set ${key} = "binary"`);
  }
  const baseRates = baseRatesByLabel(binaryNames, config.model?.base_rates);
  const labels: Label[] = [];
  const tasks: TaskSpec[] = [];
  const warnings: string[] = [];
  for (const { name, settings, kind } of chosen) {
    const column = new LabelColumn(name, { ...data, baseRates });
    if (kind.name !== binary.name && (negativeSampleRate ?? 1) < 1) {
      throw column.error(
        `data.negative_sample_rate corrects only binary labels, and this one is ${kind.name}; remove it, and give the kept negatives a weight with data.weight`,
      );
    }
    const { spec, label: parsing, settings: inferred, warning } = await kind.fit(column, settings);
    const [{ weight = 1 }, { rule }] = [settings, column];
    const label: Label = {
      name,
      ...(rule && { rule }),
      ...(chosen.length > 1 && { optional: true }),
      ...parsing,
      ...(typeof weight === "string" && { weightColumn: column.columnNamedBy("weight", weight) }),
    };
    const factor = typeof weight === "number" ? weight : 1;
    if (inferred) settingsOf.set(name, { type: kind.name, ...inferred, ...settings });
    warnings.push(...toList(warning), ...zeroWeightWarnings(column, label));
    if (rule) warnings.push(...constantRuleWarnings(name, rule, column.sampled(rule.column)));
    labels.push(label);
    tasks.push({ kind: kind.name, name, weight: factor / meanRowWeight(column, label), ...spec } as TaskSpec);
  }
  checkOrder(labels);
  checkSharedColumns(labels);
  const tables = [...settingsOf].filter(([, settings]) => Object.keys(settings).length > 0);
  warnings.push(...ignoredLabelWarnings(config, labels));
  return { labels, tasks, settings: Object.fromEntries(tables), warnings };
}
