// From the training data and what the config states, to a schema.

import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { keyPath, quote } from "../base/words.js";
import type { Config } from "../config/schema.js";
import { findColumn } from "../data/column-names.js";
import { requireColumn } from "../data/columns.js";
import { CRITEO_COUNTS, CRITEO_IDS } from "../data/formats/criteo-columns.js";
import { type Guess, guessColumn } from "../data/infer/guess.js";
import { fitLabel } from "../data/infer/labels.js";
import type { Sample } from "../data/infer/sample.js";
import { leakWarnings, mixesPoorly, orderWarning, sortedBy } from "../data/infer/suspicions.js";
import { disguisedDates } from "../data/infer/time.js";
import { findHex, isMissing } from "../native/scan/cells.js";
import { FeatureBuilder, type FeatureInput, settleWidths } from "./features.js";
import { type Schema, tableUses } from "./schema.js";
import type { FeatureConfig } from "./settings.js";

export interface InferenceInput extends FeatureInput {
  config: Config;
  labels: string[];
  sample(size?: "glance"): Promise<Sample>;
}

export interface Inference {
  schema: Schema;
  /** What was stated and inferred of each column, as a config would say it. */
  features: Record<string, FeatureConfig>;
  ignored: { name: string; reason: string }[];
  warnings: string[];
}

/** Whole numbers pass for hex too, but they are already ids. */
const isPlainlyHex = (cell: string): boolean => !isMissing(cell) && /[a-f]|^0./i.test(cell);

/** Criteo's columns are known by name, so its data trains the same model with a header as without. */
async function formatDefaults({ file, sample }: InferenceInput): Promise<Map<number, FeatureConfig>> {
  if (file.defaults)
    return new Map(
      Object.entries(file.defaults.features).map(([name, feature]) => [file.columns.indexOf(name), feature]),
    );
  const [counts, ids] = [CRITEO_COUNTS, CRITEO_IDS].map((names) => names.map((name) => findColumn(file.columns, name)));
  if ([...counts, ...ids].includes(-1)) return new Map();
  if (file.format !== "criteo") {
    const { columns } = await sample("glance");
    const isHex =
      ids.every((column) => columns[column].every(findHex)) && ids.some((column) => columns[column].some(isPlainlyHex));
    if (!isHex) return new Map();
  }
  return new Map<number, FeatureConfig>([
    ...counts.map((column) => [column, { type: "number", transform: "log" }] as const),
    ...ids.map((column) => [column, { type: "id", encoding: "hex" }] as const),
  ]);
}

function impliedType({
  separator,
  transform,
  buckets,
  encoding,
  table,
  dim,
}: FeatureConfig): "id" | "ids" | "number" | undefined {
  if (separator !== undefined) return "ids";
  if (transform !== undefined || buckets !== undefined) return "number";
  return encoding !== undefined || table !== undefined || dim !== undefined ? "id" : undefined;
}

/** The type that the config states or implies; else the preset's; else a guess. */
async function chooseType(
  input: InferenceInput,
  column: number,
  given: FeatureConfig,
  preset?: FeatureConfig,
): Promise<Guess> {
  const saysHowToRead = [given.transform, given.encoding, given.separator, given.buckets].some(
    (key) => key !== undefined,
  );
  const known = given.type ?? (saysHowToRead && !(given.encoding && preset?.type === "ids") ? undefined : preset?.type);
  if (known !== undefined)
    return known === "ignore"
      ? { type: known, reason: given.type ? "the config says so" : "it only groups the rows" }
      : { type: known };
  const { columns, rowNumbers, shapes } = await input.sample();
  const guess = guessColumn(input.file.columns[column], columns[column], rowNumbers, shapes[column]);
  const implied = impliedType(given);
  // Lists and bucketed numbers have a table and a width too.
  const isLookedUp = guess.type === "ids" || (guess.type === "number" && input.bucketsNumbers && !given.encoding);
  return implied === undefined || (implied === "id" && isLookedUp) ? guess : { type: implied };
}

/** The config's features that are columns, under the names that the file gives them. */
function listedColumns({ file, config }: InferenceInput): Map<string, FeatureConfig> {
  const listed = new Map<string, FeatureConfig>();
  for (const [key, feature] of Object.entries(config.features ?? {})) {
    if (feature.column !== undefined) continue;
    const name = requireColumn(file, key, "a key of [features]");
    if (listed.has(name)) {
      throw new InputError(
        `${keyPath(["features", key])} describes the column ${quote(name)} a second time; spell it one way`,
      );
    }
    listed.set(name, defined(feature));
  }
  return listed;
}

async function chooseTimestamp({ file, config, sample }: InferenceInput): Promise<string | undefined> {
  if (config.data?.timestamp === undefined) return undefined;
  const name = requireColumn(file, config.data.timestamp, "data.timestamp");
  const column = file.columns.indexOf(name);
  const cells = (await sample()).columns[column].filter((cell) => !isMissing(cell));
  const notation = disguisedDates(cells);
  if (notation === undefined) return name;
  throw new InputError(
    `${file.name}, column ${column + 1} (${quote(name)}): times such as ${quote(cells[0])} look like ${notation}; write ISO 8601 (2024-05-31T23:59:00Z), or Unix seconds or milliseconds`,
  );
}

function checkNotFeature(name: string, role: string, given: FeatureConfig | undefined): void {
  if (given === undefined || given.type === "ignore") return;
  throw new InputError(
    `${quote(name)} is the ${role}, so it cannot be a feature; remove ${keyPath(["features", name])}`,
  );
}

/** A weight that is a feature is a number, and a group a single id. */
function inRole(name: string, role: "weight" | "group", choice: Guess, given: FeatureConfig): Guess {
  const type = role === "weight" ? "number" : "id";
  if (choice.type === "ignore") return choice;
  if (
    choice.type !== "ids" &&
    (given.type ?? impliedType({ ...given, table: undefined, dim: undefined }) ?? type) === type
  )
    return { type };
  throw new InputError(
    `data.${role} is ${quote(name)}, which must be a single ${type} but is read as ${choice.type}; name another column, or set ${keyPath(["features", name, "type"])} = "${type}"`,
  );
}

/** Data of a known layout is not sampled just for this, unless it cannot be shuffled. */
async function findWarnings({ file, sample }: InferenceInput, schema: Schema, isKnown: boolean): Promise<string[]> {
  const isSorted = mixesPoorly(file) && sortedBy(file, schema, await sample()) === "label";
  return [...(isKnown ? [] : leakWarnings(file, schema, await sample())), ...(isSorted ? [orderWarning(file)] : [])];
}

export async function inferSchema(input: InferenceInput): Promise<Inference> {
  const { file, config, sample } = input;
  const labelNames = [...new Set(input.labels.map((name) => requireColumn(file, name, "the label")))];
  const timestamp = await chooseTimestamp(input);
  const [weight, group] = (["weight", "group"] as const).map((key) => {
    const given = config.data?.[key];
    return given === undefined ? undefined : requireColumn(file, given, `data.${key}`);
  });
  const listed = listedColumns(input);
  const presets = await formatDefaults(input);
  const builder = new FeatureBuilder(input);
  const features = new Map<string, FeatureConfig>();
  const ignored: Inference["ignored"] = [];
  for (const [column, name] of file.columns.entries()) {
    if (labelNames.includes(name) || name === timestamp) {
      checkNotFeature(name, name === timestamp ? "timestamp" : "label", listed.get(name));
      continue;
    }
    const [given = {}, preset = {}] = [listed.get(name), presets.get(column)];
    if (name === weight && !listed.has(name)) continue;
    let choice = await chooseType(input, column, given, preset);
    if (name === weight || name === group) choice = inRole(name, name === weight ? "weight" : "group", choice, given);
    if (choice.type === "ignore") {
      ignored.push({ name, reason: choice.reason });
      if (name !== "") features.set(name, { type: "ignore" });
      continue;
    }
    const presetApplies = (preset.type === "number") === (choice.type === "number") && given.buckets === undefined;
    features.set(name, await builder.add(column, choice.type, given, presetApplies ? preset : {}));
  }

  const secondLookUps = Object.entries(config.features ?? {}).filter(([, feature]) => feature.column !== undefined);
  for (const [name, feature] of secondLookUps) features.set(name, feature);
  const labels = await Promise.all(labelNames.map((name) => fitLabel(name, file, config, sample)));
  const schema: Schema = {
    columns: file.columns,
    labels: labels.length > 1 ? labels.map((label) => ({ ...label, optional: true })) : labels,
    numbers: builder.numbers,
    ids: builder.ids,
    repeats: secondLookUps.map(([name, feature]) => builder.repeat(name, feature)),
    timestamp,
    ...defined({ weight, group }),
  };
  settleWidths(tableUses(schema), (name) => features.get(name)?.dim);
  const isKnown = file.columns.every((name, column) => presets.has(column) || labelNames.includes(name));
  return {
    schema,
    features: Object.fromEntries(features),
    ignored,
    warnings: await findWarnings(input, schema, isKnown),
  };
}
