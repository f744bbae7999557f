// How columns become a model's inputs. It is saved with the model, and holds for every file scored later.

export interface Label {
  name: string;
  /** The two values, where they are not the usual ones. */
  positive?: string;
  negative?: string;
  /** Whether a row may lack it. It then reads as NaN. */
  optional?: boolean;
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

export interface Schema {
  /** The training data's columns, which also name those of a file without a header. */
  columns: string[];
  labels: Label[];
  numbers: NumberFeature[];
  ids: IdFeature[];
  repeats: RepeatFeature[];
  timestamp?: string;
  /** The columns with each row's weight, and with its group in the grouped AUC. Either may be a feature too. */
  weight?: string;
  group?: string;
  /** Over a sample of the training rows. Weights are divided by it. */
  meanWeight?: number;
}

export type Use = "train" | "evaluate" | "predict";

/** A column that a reader puts into a record, at `word`. `role` says in a message why it is wanted. */
export type Field = { name: string; word: number; role: string } & (
  | { kind: "label"; label: Label }
  | { kind: "number" | "weight" | "time" }
  | ({ kind: "id" } & Pick<IdFeature, "encoding" | "separator">)
);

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

/** Where a record has what is no feature. A weight or a group that is one has no words of its own. */
export function extraWords(schema: Schema): { time: number; weight: number; group: number; end: number } {
  const { labels, numbers, ids } = schema;
  const firstId = labels.length + numbers.length;
  let end = firstId + 2 * ids.length;
  const take = (name: string | undefined, words: number): number => {
    end += name === undefined ? 0 : words;
    return end - words;
  };
  const asNumber = numbers.findIndex(({ name }) => name === schema.weight);
  const groupAsId = ids.findIndex(({ name }) => name === schema.group);
  const time = take(schema.timestamp, 2);
  const weight = asNumber >= 0 ? labels.length + asNumber : take(schema.weight, 1);
  const group = groupAsId >= 0 ? firstId + 2 * groupAsId : take(schema.group, 2);
  return { time, weight, group, end };
}

/** The words of a record before the ids of its lists. */
export function fixedWords(schema: Schema): number {
  return extraWords(schema).end;
}

/** Lists are taken to hold about 16 ids, so that what is chosen by it does not hang on how a file was saved. */
export function recordBytes(schema: Schema): number {
  return 4 * (fixedWords(schema) + 32 * schema.ids.filter(({ separator }) => separator).length);
}

/** What every reader has to fill in. Words that a use has no field for hold anything. */
export function recordFields(schema: Schema, use: Use): Field[] {
  const { labels, numbers, ids, timestamp, weight, group } = schema;
  const role = "a feature of the model";
  const words = extraWords(schema);
  const features: Field[] = [
    ...numbers.map(({ name }, at): Field => ({ kind: "number", name, role, word: labels.length + at })),
    ...ids.map(({ name, encoding, separator }, at): Field => {
      return { kind: "id", name, role, encoding, separator, word: labels.length + numbers.length + 2 * at };
    }),
  ];
  if (use === "predict") return features;
  const fields: Field[] = labels.map((label, word) => ({
    kind: "label",
    name: label.name,
    role: "the label",
    label,
    word,
  }));
  const isWeighted = weight !== undefined && use === "train";
  fields.push(...features.filter(({ name }) => !isWeighted || name !== weight));
  if (isWeighted) fields.push({ kind: "weight", name: weight, role: "the weight", word: words.weight });
  if (timestamp !== undefined && use === "train")
    fields.push({ kind: "time", name: timestamp, role: "the timestamp", word: words.time });
  if (group !== undefined && !features.some(({ name }) => name === group))
    fields.push({ kind: "id", name: group, role: "the group", encoding: "auto", word: words.group });
  return fields;
}

/** Finds a column by its exact name, or else whatever its case. */
export function findColumn(columns: readonly string[], name: string): number {
  const exact = columns.indexOf(name);
  return exact >= 0 ? exact : columns.findIndex((column) => foldName(column) === foldName(name));
}

export function foldName(name: string): string {
  return name.normalize().toLowerCase().replace(/\s+/g, "_");
}
