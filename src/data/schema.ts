// How columns become a model's inputs. It is saved with the model, and holds for every file scored later.

export interface Label {
  name: string;
  /** The two values, where they are not the usual ones. */
  positive?: string;
  negative?: string;
}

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

export interface DenseFeature {
  name: string;
  transform: Transform;
}

/** A number that is looked up as an id. */
export interface BucketFeature extends TableUse {
  edges: number[] | "log";
}

export type NumberFeature = DenseFeature | BucketFeature;

export interface Schema {
  /** The training data's columns, which also name those of a file without a header. */
  columns: string[];
  labels: Label[];
  numbers: NumberFeature[];
  ids: IdFeature[];
  repeats: RepeatFeature[];
  timestamp?: string;
}

export function isBucketed(feature: NumberFeature): feature is BucketFeature {
  return "edges" in feature;
}

export function denseCount(schema: Schema): number {
  return schema.numbers.filter((feature) => !isBucketed(feature)).length;
}

/** The features that a batch holds ids for, in its order. */
export function tableUses(schema: Schema): TableUse[] {
  return [...schema.ids, ...schema.numbers.filter(isBucketed), ...schema.repeats];
}

/** The words of a record before the ids of its lists. */
export function fixedWords(schema: Schema): number {
  return timeWord(schema) + (schema.timestamp === undefined ? 0 : 2);
}

export function timeWord({ labels, numbers, ids }: Schema): number {
  return labels.length + numbers.length + 2 * ids.length;
}

/** Finds a column by its exact name, or else whatever its case. */
export function findColumn(columns: readonly string[], name: string): number {
  const exact = columns.indexOf(name);
  return exact >= 0 ? exact : columns.findIndex((column) => foldName(column) === foldName(name));
}

export function foldName(name: string): string {
  return name.normalize().toLowerCase().replace(/\s+/g, "_");
}
