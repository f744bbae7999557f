// From the training data and what the config states, to a schema.
import { mostCommon } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { listOf, quote, suggest } from "../base/words.js";
import { stated } from "../config/resolve.js";
import { type Config, type FeatureConfig, toList } from "../config/schema.js";
import { keyPath } from "../config/validate.js";
import { isMissing, parseHex, parseId } from "../kernels/cells.js";
import { CRITEO_COUNTS, CRITEO_IDS } from "./criteo.js";
import { fitQuantiles, fitStandardize, guessColumn, guessSeparator, guessTransform, numbersIn } from "./guess.js";
import {
  findColumn,
  type IdFeature,
  type Label,
  type NumberFeature,
  type RepeatFeature,
  type Schema,
  type TableUse,
  tableUses,
} from "./schema.js";
import type { Sample } from "./text/sample.js";
import type { TextFile } from "./text/text-file.js";

export const USUAL_LABELS = ["label", "click", "clicked", "target"];
const DEFAULT_BUCKETS = 32;

export interface InferenceInput {
  file: TextFile;
  config: Config;
  labels: string[];
  /** Drawn only if a column needs it. */
  sample(): Promise<Sample>;
  dim: number;
  bucketsNumbers: boolean;
}

export interface Inference {
  schema: Schema;
  /** What was stated and inferred of each column, as a config would say it. */
  features: Record<string, FeatureConfig>;
  ignored: { name: string; reason: string }[];
}

function requireColumn(file: TextFile, name: string, source: string): string {
  const column = findColumn(file.columns, name);
  if (column >= 0) return file.columns[column];
  const remedy =
    file.hasHeader || file.format === "criteo" ? "" : " (the file has no header; add one, or set data.columns)";
  const line = Math.max(1, file.headLines);
  throw new InputError(
    `${file.name}, line ${line}: ${source} is ${quote(name)}, but no column has that name; ${suggest(name, file.columns)}${remedy}`,
  );
}

export function findUsualLabel(file: TextFile): string[] {
  return USUAL_LABELS.filter((name) => findColumn(file.columns, name) >= 0).slice(0, 1);
}

export function chooseLabels(file: TextFile, config: Config): string[] {
  const names = config.data?.label === undefined ? findUsualLabel(file) : toList(config.data.label);
  if (names.length > 0) return names;
  if (file.format === "criteo" && !file.hasHeader) {
    throw new InputError(
      `${file.name}, line 1: the rows have 39 fields, so there is no label; train on a file with all 40`,
    );
  }
  const header = file.hasHeader ? "" : " (the file has no header)";
  throw new InputError(
    `${file.name}: which column is the label? Name one with --label: ${listOf(file.columns)}${header}`,
  );
}

async function fitLabel(name: string, { file, config, sample }: InferenceInput): Promise<Label> {
  if (config.data?.positive === undefined) return { name };
  const cells = (await sample()).columns[file.columns.indexOf(name)].filter((cell) => !isMissing(cell));
  const given = String(config.data.positive);
  const positive = cells.includes(given)
    ? given
    : (cells.find((cell) => cell.toLowerCase() === given.toLowerCase()) ?? given);
  const others = cells.filter((cell) => parseId(cell, ".") !== parseId(positive, "."));
  if (others.length === cells.length && new Set(others).size > 1) {
    throw new InputError(
      `data.positive is ${quote(given)}, but ${file.name} has no such ${quote(name)}; ${suggest(given, [...new Set(others)])}`,
    );
  }
  return { name, positive, negative: mostCommon(others) };
}

/** Criteo's columns are known by name, so its data trains the same model with a header as without. */
async function criteoDefaults({ file, sample }: InferenceInput): Promise<Map<number, FeatureConfig>> {
  const [counts, ids] = [CRITEO_COUNTS, CRITEO_IDS].map((names) => names.map((name) => findColumn(file.columns, name)));
  if ([...counts, ...ids].includes(-1)) return new Map();
  if (file.format !== "criteo") {
    const { columns } = await sample();
    if (!ids.every((column) => columns[column].every((cell) => parseHex(cell) !== undefined))) return new Map();
  }
  return new Map<number, FeatureConfig>([
    ...counts.map((column) => [column, { type: "number", transform: "log" }] as const),
    ...ids.map((column) => [column, { type: "id", encoding: "hex" }] as const),
  ]);
}

function impliedType({ separator, transform, buckets, encoding, table, dim }: FeatureConfig): FeatureConfig["type"] {
  if (separator !== undefined) return "ids";
  if (transform !== undefined || buckets !== undefined) return "number";
  return encoding !== undefined || table !== undefined || dim !== undefined ? "id" : undefined;
}

function checkKeys(name: string, given: FeatureConfig, type: string, isLookedUp: boolean): void {
  const lookUp = isLookedUp ? ["table", "dim", "pooling"] : [];
  const own = { id: ["encoding"], ids: ["encoding", "separator"], number: ["transform", "buckets"] }[type] ?? [];
  const stray = Object.keys(given).find((key) => key !== "type" && !lookUp.includes(key) && !own.includes(key));
  if (stray === undefined) return;
  const key = (last: string): string => keyPath(["features", name, last]);
  throw new InputError(`${key(stray)} does not apply to a column of type ${type}; remove it, or change ${key("type")}`);
}

class SchemaBuilder {
  readonly ids: IdFeature[] = [];
  readonly numbers: NumberFeature[] = [];

  constructor(private readonly input: InferenceInput) {}

  async #cells(column: number): Promise<string[]> {
    return (await this.input.sample()).columns[column];
  }

  #use(name: string, { table = name, dim = this.input.dim, pooling = "sum" }: FeatureConfig): TableUse {
    return { name, table, dim, pooling };
  }

  async addIds(column: number, feature: FeatureConfig): Promise<FeatureConfig> {
    const name = this.input.file.columns[column];
    const separator =
      feature.type === "ids" ? (feature.separator ?? guessSeparator(await this.#cells(column)) ?? "|") : undefined;
    this.ids.push({ ...this.#use(name, feature), encoding: feature.encoding ?? "auto", separator });
    return stated({ ...feature, separator });
  }

  repeat(name: string, { column = "", ...feature }: FeatureConfig): RepeatFeature {
    const key = keyPath(["features", name, "column"]);
    const source = this.ids.find((one) => one.name === requireColumn(this.input.file, column, key));
    if (!source)
      throw new InputError(`${key} is ${quote(column)}, which is not read as ids; name a column of type id or ids`);
    if (findColumn(this.input.file.columns, name) >= 0)
      throw new InputError(`${key} is set, but the data has a column ${quote(name)}; name the look-up otherwise`);
    checkKeys(name, feature, "second look-up", true);
    return { ...this.#use(name, { table: source.table, ...stated(feature) }), of: source.name };
  }

  async addNumber(column: number, feature: FeatureConfig): Promise<FeatureConfig> {
    const name = this.input.file.columns[column];
    const values = async (): Promise<number[]> => numbersIn(await this.#cells(column));
    const { buckets } = feature;
    if (Array.isArray(buckets) && buckets.some((edge, at) => edge <= buckets[at - 1])) {
      throw new InputError(`${keyPath(["features", name, "buckets"])} must ascend; sort the edges and drop repeats`);
    }
    if (buckets !== undefined) {
      this.numbers.push({
        ...this.#use(name, feature),
        edges: Array.isArray(buckets) ? buckets : fitQuantiles(await values(), buckets),
      });
      return feature;
    }
    const kind = feature.transform ?? guessTransform(await values());
    if (this.input.bucketsNumbers) {
      this.numbers.push({
        ...this.#use(name, feature),
        edges: kind === "log" ? kind : fitQuantiles(await values(), DEFAULT_BUCKETS),
      });
    } else {
      this.numbers.push({ name, transform: kind === "standardize" ? fitStandardize(await values()) : { kind } });
    }
    return { ...feature, transform: kind };
  }
}

/** A feature that states no width takes the one that another states for their table. */
function settleWidths(uses: TableUse[], statedDim: (name: string) => number | undefined): void {
  for (const use of uses) {
    const owner = uses.find((other) => other.table === use.table && statedDim(other.name) !== undefined);
    if (owner && statedDim(use.name) !== undefined && owner.dim !== use.dim) {
      throw new InputError(
        `features ${quote(owner.name)} and ${quote(use.name)} share the table ${quote(use.table)}, but have dim ${owner.dim} and ${use.dim}; make them equal`,
      );
    }
    use.dim = owner?.dim ?? use.dim;
  }
}

export async function inferSchema(input: InferenceInput): Promise<Inference> {
  const { file, config } = input;
  const labelNames = [...new Set(input.labels.map((name) => requireColumn(file, name, "the label")))];
  const timestamp = config.data?.timestamp && requireColumn(file, config.data.timestamp, "data.timestamp");
  const entries = Object.entries(config.features ?? {});
  const listed = new Map(
    entries
      .filter(([, feature]) => feature.column === undefined)
      .map(([name, feature]) => [requireColumn(file, name, "a key of [features]"), stated(feature)]),
  );
  const known = await criteoDefaults(input);
  const builder = new SchemaBuilder(input);
  const features = new Map<string, FeatureConfig>();
  const ignored: Inference["ignored"] = [];
  for (const [column, name] of file.columns.entries()) {
    const given = listed.get(name) ?? {};
    if (labelNames.includes(name) || name === timestamp) {
      const role = name === timestamp ? "timestamp" : "label";
      if (listed.has(name) && given.type !== "ignore")
        throw new InputError(
          `${quote(name)} is the ${role}, so it cannot be a feature; remove ${keyPath(["features", name])}`,
        );
      continue;
    }
    const preset = known.get(column);
    const namesTableOnly =
      given.transform === undefined && given.encoding === undefined && given.separator === undefined;
    let type = given.type ?? (preset && namesTableOnly && given.buckets === undefined ? preset.type : undefined);
    let reason = "the config says so";
    if (type === undefined) {
      const { columns, rowNumbers } = await input.sample();
      const guess = guessColumn(name, columns[column], rowNumbers);
      const implied = impliedType(given);
      const fitsGuess = guess.type === "ids" || (guess.type === "number" && input.bucketsNumbers && !given.encoding);
      type = implied === "id" && fitsGuess ? guess.type : (implied ?? guess.type);
      if (guess.type === "ignore") reason = guess.reason;
    }
    const inherited =
      preset && (preset.type === "number") === (type === "number") && given.buckets === undefined ? preset : {};
    if (type === "ignore") {
      ignored.push({ name, reason });
      if (name !== "") features.set(name, { type });
      continue;
    }
    checkKeys(name, given, type, type !== "number" || given.buckets !== undefined || input.bucketsNumbers);
    const feature = { ...inherited, ...given, type };
    features.set(
      name,
      await (type === "number" ? builder.addNumber(column, feature) : builder.addIds(column, feature)),
    );
  }
  const labels = await Promise.all(labelNames.map((name) => fitLabel(name, input)));
  const repeats = entries
    .filter(([, feature]) => feature.column !== undefined)
    .map(([name, feature]) => {
      features.set(name, feature);
      return builder.repeat(name, feature);
    });
  const schema = { columns: file.columns, labels, numbers: builder.numbers, ids: builder.ids, repeats, timestamp };
  settleWidths(tableUses(schema), (name) => features.get(name)?.dim);
  return { schema, features: Object.fromEntries(features), ignored };
}
