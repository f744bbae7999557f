// How columns become a model's inputs. It is saved with the model, and holds for every file scored later.
import type { DataSchema } from "../data/fields.js";

export interface TableUse {
  name: string;
  table: string;
  dim: number;
  pooling: "sum" | "mean";
}

export interface IdFeature extends TableUse {
  encoding: "auto" | "hex";
  /** Only a list has one. */
  separator?: string;
}

/** A second look-up of another id feature's ids. */
export interface RepeatFeature extends TableUse {
  of: string;
}

export type Transform = { kind: "log" | "none" } | { kind: "standardize"; mean: number; deviation: number };

/** A missing number is read as 0, or is a value of its own. */
export type Missing = "zero" | "own";

export interface DenseFeature {
  name: string;
  transform: Transform;
  /** With `own`, a second dense column is 1 where the number is missing. Default: a missing one transforms to 0 or ln 3. */
  missing?: Missing;
}

/** A number that is looked up as an id. */
export interface BucketFeature extends TableUse {
  edges: number[] | "log";
  /** With `own` its bucket is -1. Default: `zero` for log buckets, else `own`. */
  missing?: Missing;
}

export type NumberFeature = DenseFeature | BucketFeature | (DenseFeature & BucketFeature);

export interface Schema extends DataSchema {
  numbers: NumberFeature[];
  ids: IdFeature[];
  repeats: RepeatFeature[];
  /** Over a sample of the training rows. Weights are divided by it. */
  meanWeight?: number;
}

export function isBucketed(feature: NumberFeature): feature is BucketFeature {
  return "edges" in feature;
}

export function isDense(feature: NumberFeature): feature is DenseFeature {
  return "transform" in feature;
}

/** The feature that each of a batch's dense columns comes from. */
export function denseColumns(schema: Schema): DenseFeature[] {
  return schema.numbers
    .filter(isDense)
    .flatMap((feature) => (feature.missing === "own" ? [feature, feature] : [feature]));
}

export function denseCount(schema: Schema): number {
  return denseColumns(schema).length;
}

/** The features that a batch holds ids for, in its order. */
export function tableUses(schema: Schema): TableUse[] {
  return [...schema.ids, ...schema.numbers.filter(isBucketed), ...schema.repeats];
}
