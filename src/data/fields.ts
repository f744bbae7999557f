// What readers parse, and where each value lies in a record.
import type { Label } from "./label.js";

export interface IdColumn {
  name: string;
  encoding: "auto" | "hex";
  /** Only a list has one. */
  separator?: string;
}

/** The part of a model's schema that readers need. */
export interface DataSchema {
  /** The training data's columns, which also name those of a file without a header. */
  columns: string[];
  labels: Label[];
  numbers: { name: string }[];
  ids: IdColumn[];
  timestamp?: string;
  /** The columns with each row's weight, and with its group in the grouped AUC. Either may be a feature too. */
  weight?: string;
  group?: string;
}

export type Use = "train" | "evaluate" | "predict";

/** A column that a reader puts into a record, at `word`. `role` says in a message why it is wanted. */
export type Field = { name: string; word: number; role: string } & (
  | { kind: "label"; label: Label }
  | { kind: "number" | "weight" | "time" }
  | ({ kind: "id" } & Omit<IdColumn, "name">)
);

/** Where a record has what is no feature. A weight or a group that is one has no words of its own. */
export function extraWords(schema: DataSchema): { time: number; weight: number; group: number; end: number } {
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
export function fixedWords(schema: DataSchema): number {
  return extraWords(schema).end;
}

/** Lists are taken to hold about 16 ids, so that what is chosen by it does not hang on how a file was saved. */
export function recordBytes(schema: DataSchema): number {
  return 4 * (fixedWords(schema) + 32 * schema.ids.filter(({ separator }) => separator).length);
}

/** What every reader has to fill in. Words that a use has no field for hold anything. */
export function recordFields(schema: DataSchema, use: Use): Field[] {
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

/** Returns a function that gives the words of the record at `start`, the ids of its lists included. */
export function recordMeasure(schema: DataSchema): (records: Int32Array, start: number) => number {
  const fixed = fixedWords(schema);
  // A list's two words are the offset of its ids and their count.
  const countWords = recordFields(schema, "predict")
    .filter((field) => field.kind === "id" && field.separator !== undefined)
    .map(({ word }) => word + 1);
  return (records, start) => countWords.reduce((words, word) => words + 2 * records[start + word], fixed);
}
