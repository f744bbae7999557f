// From the training data and the user's config, to a schema.
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { keyPath, quote } from "../base/words.js";
import { findColumn } from "../data/column-names.js";
import { requireColumn } from "../data/columns.js";
import type { DataFile } from "../data/data-file.js";
import { numbersIn } from "../data/infer/sample.js";
import { checkTimeNotation } from "../data/infer/time.js";
import { leakWarnings, orderWarnings } from "../data/infer/warnings.js";
import type { Label } from "../data/label.js";
import type { DataConfig } from "../data/settings.js";
import {
  type ChosenColumn,
  type ColumnInput,
  chooseParsing,
  chooseType,
  IGNORED_BY_USER,
  typeInRole,
} from "./choose-columns.js";
import { type FeatureRequest, fitFeatures } from "./fit.js";
import { formatDefaults } from "./format-defaults.js";
import { SCHEMA_VERSION, type Schema } from "./schema.js";
import type { FeatureConfig } from "./settings.js";

type Roles = Pick<DataConfig, "timestamp" | "weight" | "group">;

export interface InferenceInput extends ColumnInput {
  /** They must name their columns as the file spells them. */
  labels: Label[];
  roles?: Roles;
  /** The user's `[features]`. */
  features?: Record<string, FeatureConfig>;
  /** The default width of embeddings. */
  dim: number;
}

export interface Inference {
  schema: Schema;
  /** The user's `[features]`, completed with all that was inferred. */
  features: Record<string, FeatureConfig>;
  ignored: { name: string; reason: string }[];
  warnings: string[];
}

/** The sections of `[features]` that are named for a column, under the file's spelling of it. */
function sectionsByColumn({ file, features = {} }: InferenceInput): Map<string, FeatureConfig> {
  const sections = new Map<string, FeatureConfig>();
  for (const [key, section] of Object.entries(features)) {
    if (section.column !== undefined) continue;
    const name = requireColumn(file, key, section.type === "ignore" ? "a column to ignore" : "a key of [features]");
    if (sections.has(name)) {
      throw new InputError(
        `${keyPath(["features", key])} describes the column ${quote(name)} a second time; spell it one way`,
      );
    }
    sections.set(name, defined(section));
  }
  return sections;
}

function findRoles({ file, roles = {} }: InferenceInput): Roles {
  const find = (role: keyof Roles): string | undefined =>
    roles[role] && requireColumn(file, roles[role], `data.${role}`);
  return defined({ timestamp: find("timestamp"), weight: find("weight"), group: find("group") });
}

/** By column: why it cannot be a feature. */
function reservedColumns(labels: readonly Label[], { timestamp }: Roles): Map<string | undefined, string> {
  return new Map([
    ...labels.map(({ name, weightColumn }) => [weightColumn, `the weight of the label ${quote(name)}`] as const),
    ...labels.map(({ name, outOf }) => [outOf, `the total of the label ${quote(name)}`] as const),
    ...labels.map(({ name }) => [name, "the label"] as const),
    [timestamp, "the timestamp"],
  ]);
}

/** The feature that has its column's name. */
function ownRequest({ column, settings }: ChosenColumn, userSettings: FeatureConfig = {}): FeatureRequest {
  const { name, type, ...parsing } = column;
  return { name, column: name, type, userSettings, settings, defaultTable: name, parsingKeys: Object.keys(parsing) };
}

/** A further feature, from the column that its `column` key names. */
function furtherRequest(
  name: string,
  settings: FeatureConfig & { column: string },
  file: DataFile,
  chosen: Map<string, ChosenColumn>,
): FeatureRequest {
  const key = keyPath(["features", name, "column"]);
  const column = requireColumn(file, settings.column, key);
  const source = chosen.get(column);
  if (!source)
    throw new InputError(
      `${key} is ${quote(settings.column)}, which is not read as ids or as a number; name another column, or give it such a type`,
    );
  if (findColumn(file.columns, name) >= 0)
    throw new InputError(`${key} is set, but the data has a column ${quote(name)}; give the feature another name`);
  const { type } = source.column;
  if (settings.type !== undefined && (settings.type === "number") !== (type === "number"))
    throw new InputError(
      `${keyPath(["features", name, "type"])} is "${settings.type}", but ${quote(column)} is read as ${type}, and a column is read one way only; remove the key${type === "number" ? ", and set buckets to look the number up" : ""}`,
    );
  // The same ids share their embeddings unless told otherwise. Buckets with other edges are other ids.
  const defaultTable = type === "number" ? name : (source.settings.table ?? column);
  return { name, column, type, userSettings: settings, settings, defaultTable, parsingKeys: [] };
}

/** A missing weight is 1. A bad one is reported when its row is read. */
function meanWeightOf(cells: readonly string[]): number {
  const weights = numbersIn(cells).filter((weight) => weight >= 0);
  return (sum(weights) + cells.length - weights.length) / cells.length || 1;
}

export async function inferSchema(input: InferenceInput): Promise<Inference> {
  const { file, sample, labels, dim, bucketsOnly } = input;
  const cells = async (column: string): Promise<string[]> => (await sample()).columns[file.columns.indexOf(column)];
  const roles = findRoles(input);
  if (roles.timestamp !== undefined) checkTimeNotation(file, roles.timestamp, await cells(roles.timestamp));
  const reserved = reservedColumns(labels, roles);
  const sections = sectionsByColumn(input);
  const defaults = await formatDefaults(file, sample);

  const chosen = new Map<string, ChosenColumn>();
  const ignored: Inference["ignored"] = [];
  for (const [index, name] of file.columns.entries()) {
    const user = sections.get(name);
    if (reserved.has(name) && user !== undefined && user.type !== "ignore")
      throw new InputError(
        `${quote(name)} is ${reserved.get(name)}, so it cannot be a feature; remove ${keyPath(["features", name])}`,
      );
    if (reserved.has(name) || (name === roles.weight && user === undefined)) continue;
    let choice = await chooseType(input, index, user ?? {}, defaults.get(index) ?? {});
    if (name === roles.weight || name === roles.group)
      choice = typeInRole(name, name === roles.weight ? "weight" : "group", choice, user ?? {});
    if (choice.type === "ignore") ignored.push({ name, reason: choice.reason });
    else chosen.set(name, await chooseParsing(input, index, choice.type, user ?? {}, defaults.get(index) ?? {}));
  }

  const numbers = [...chosen.values()].filter(({ column }) => column.type === "number");
  const ids = [...chosen.values()].filter(({ column }) => column.type !== "number");
  // With the id columns first, the encoder can collate them straight into the batch.
  const requests = [...ids, ...numbers].map((one) => ownRequest(one, sections.get(one.column.name)));
  const further: string[] = [];
  for (const [name, { column, ...section }] of Object.entries(input.features ?? {})) {
    if (column === undefined) continue;
    further.push(name);
    if (section.type === "ignore") ignored.push({ name, reason: IGNORED_BY_USER });
    else requests.push(furtherRequest(name, { column, ...defined(section) }, file, chosen));
  }
  const { features, settings } = await fitFeatures(requests, { cells, dim, bucketsOnly });
  for (const { name } of ignored) {
    const column = further.includes(name) ? input.features?.[name].column : undefined;
    if (name !== "") settings.set(name, defined({ column, type: "ignore" }));
  }

  const schema: Schema = {
    version: SCHEMA_VERSION,
    header: file.columns,
    columns: [...numbers, ...ids].map(({ column }) => column),
    features,
    labels,
    ...roles,
    ...(roles.weight !== undefined && { meanWeight: meanWeightOf(await cells(roles.weight)) }),
  };
  // Data of a known layout is not sampled only to look for leaks.
  const isKnownLayout = file.columns.every(
    (name, index) => defaults.has(index) || labels.some((label) => label.name === name),
  );
  return {
    schema,
    features: Object.fromEntries(
      [...file.columns, ...further]
        .filter((name) => settings.has(name))
        .map((name) => [name, settings.get(name) as FeatureConfig]),
    ),
    ignored,
    warnings: [
      ...(isKnownLayout ? [] : leakWarnings(schema, await sample())),
      ...(await orderWarnings(file, schema, sample)),
    ],
  };
}
