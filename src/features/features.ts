// Builds a schema's features from columns whose types are settled.

import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { keyPath, quote } from "../base/words.js";
import { findColumn } from "../data/column-names.js";
import { requireColumn } from "../data/columns.js";
import type { DataFile } from "../data/data-file.js";
import { guessSeparator } from "../data/infer/guess.js";
import type { Sample } from "../data/infer/sample.js";
import { isMissing } from "../native/scan/cells.js";
import { fitQuantiles, fitStandardize, guessTransform, numbersIn } from "./fit.js";
import type { IdFeature, NumberFeature, RepeatFeature, TableUse } from "./schema.js";
import type { FeatureConfig } from "./settings.js";

const DEFAULT_BUCKETS = 32;
const LOOK_UP_KEYS = ["table", "dim", "pooling"];
const OWN_KEYS = {
  id: ["encoding"],
  ids: ["encoding", "separator"],
  number: ["transform", "buckets", "missing", "mean", "deviation"],
};

type FeatureType = keyof typeof OWN_KEYS;

export interface FeatureInput {
  file: DataFile;
  /** Drawn only if a column needs it. */
  sample(): Promise<Sample>;
  dim: number;
  /** Whether the model takes numbers only as buckets. */
  bucketsNumbers: boolean;
}

function checkKeys(name: string, given: FeatureConfig, type: string, allowed: readonly string[]): void {
  const stray = Object.keys(given).find((key) => key !== "type" && !allowed.includes(key));
  if (stray === undefined) return;
  const [strayKey, typeKey] = [stray, "type"].map((key) => keyPath(["features", name, key]));
  throw new InputError(`${strayKey} does not apply to a column of type ${type}; remove it, or change ${typeKey}`);
}

export class FeatureBuilder {
  readonly ids: IdFeature[] = [];
  readonly numbers: NumberFeature[] = [];

  constructor(private readonly input: FeatureInput) {}

  async #cells(column: number): Promise<string[]> {
    return (await this.input.sample()).columns[column];
  }

  #use(name: string, { table = name, dim = this.input.dim, pooling = "sum" }: FeatureConfig): TableUse {
    return { name, table, dim, pooling };
  }

  /** Adds a column as `given` in the config, over `defaults`. Returns what a config would say of it. */
  add(column: number, type: FeatureType, given: FeatureConfig, defaults: FeatureConfig): Promise<FeatureConfig> {
    const isLookedUp = type !== "number" || given.buckets !== undefined || this.input.bucketsNumbers;
    checkKeys(this.input.file.columns[column], given, type, [...OWN_KEYS[type], ...(isLookedUp ? LOOK_UP_KEYS : [])]);
    if (type !== "number") return this.#addIds(column, { ...defaults, ...given, type });
    // Only Criteo's counts come with a transform, and the published models read a missing one as 0.
    return this.#addNumber(column, { ...(defaults.transform && { missing: "zero" }), ...defaults, ...given, type });
  }

  async #addIds(column: number, feature: FeatureConfig): Promise<FeatureConfig> {
    const name = this.input.file.columns[column];
    const separator =
      feature.type === "ids" ? (feature.separator ?? guessSeparator(await this.#cells(column))) : undefined;
    this.ids.push({ ...this.#use(name, feature), encoding: feature.encoding ?? "auto", separator });
    return defined({ ...feature, separator });
  }

  repeat(name: string, { column = "", ...feature }: FeatureConfig): RepeatFeature {
    const key = keyPath(["features", name, "column"]);
    const source = this.ids.find((one) => one.name === requireColumn(this.input.file, column, key));
    if (!source)
      throw new InputError(`${key} is ${quote(column)}, which is not read as ids; name a column of type id or ids`);
    if (findColumn(this.input.file.columns, name) >= 0)
      throw new InputError(`${key} is set, but the data has a column ${quote(name)}; name the look-up otherwise`);
    checkKeys(name, feature, "second look-up", LOOK_UP_KEYS);
    return { ...this.#use(name, { table: source.table, ...defined(feature) }), of: source.name };
  }

  async #addNumber(column: number, feature: FeatureConfig): Promise<FeatureConfig> {
    const name = this.input.file.columns[column];
    const values = async (): Promise<number[]> => numbersIn(await this.#cells(column));
    const { buckets } = feature;
    if (Array.isArray(buckets) && buckets.some((edge, at) => edge <= buckets[at - 1])) {
      throw new InputError(`${keyPath(["features", name, "buckets"])} must ascend; sort the edges and drop repeats`);
    }
    const kind = feature.transform ?? (buckets === undefined ? guessTransform(await values()) : undefined);
    if (kind !== "standardize" && (feature.mean ?? feature.deviation) !== undefined)
      throw new InputError(
        `${keyPath(["features", name])} has a mean or deviation; add transform = "standardize", or remove them`,
      );
    const isOnlyBuckets = buckets === undefined ? this.input.bucketsNumbers : kind === undefined;
    const count = buckets ?? (!isOnlyBuckets ? undefined : kind === "log" ? kind : DEFAULT_BUCKETS);
    const edges = typeof count === "number" ? fitQuantiles(await values(), count) : count;
    const transform =
      kind === undefined || isOnlyBuckets
        ? undefined
        : kind === "standardize"
          ? { ...fitStandardize(await values()), ...defined({ mean: feature.mean, deviation: feature.deviation }) }
          : { kind };
    // A flag that was never set in training would teach nothing, and a bucket says as much.
    const isOwn = transform ? !edges && !feature.missing && (await this.#cells(column)).some(isMissing) : true;
    const missing = feature.missing ?? (isOwn ? "own" : undefined);
    this.numbers.push({
      name,
      ...(edges && { ...this.#use(name, feature), edges }),
      ...defined({ transform, missing }),
    } as NumberFeature);
    return defined({ ...feature, transform: kind });
  }
}

/** A feature that states no width takes the one that another states for their table. */
export function settleWidths(uses: TableUse[], statedDim: (name: string) => number | undefined): void {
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
