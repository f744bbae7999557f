// What readers parse, and where each value lies in a record.

import { quote } from "../base/words.js";
import { classKey, parseNumber } from "../native/scan/cells.js";
import type {
  IdMeaning,
  ListColumn,
  NumberColumn,
  NumberMeaning,
  ParsedColumn,
  ValueEncoding,
  VectorColumn,
} from "./column-types.js";
import type { Numbering } from "./formats/npy/numbering.js";
import type { History } from "./history/history.js";
import type { Join } from "./join/join.js";
import type { Label, LabelValues } from "./label.js";
import { isOrdering, type RecordRule } from "./label-rule.js";

/** The part of a model's schema that readers need. */
export interface DataSchema {
  /** The names of all the training data's columns. They also name those of a file without a header. */
  header: string[];
  /** The columns that features are made from. */
  columns: ParsedColumn[];
  /** The version of the rules that turn values into ids. */
  valueEncoding: ValueEncoding;
  /** That of the training data's ids, if they were made contiguous. */
  numbering?: Numbering;
  labels: Label[];
  /** The id columns that say who met what. One that feeds no feature may be absent from `columns`. */
  user?: string;
  item?: string;
  timestamp?: string;
  /** The columns with each row's weight, and with its group in the grouped AUC. Either may be a feature too. */
  weight?: string;
  group?: string;
  /** The side tables that fill some of `columns`, each after those that its key comes from. */
  joins?: Join[];
  /** The columns that joined a resumed run. A file that lacks one has missing values in it. */
  addedColumns?: string[];
  /** The lists of a user's earlier items that fill some of `columns`, after the joins. */
  histories?: History[];
}

/** A record holds the labels, then these, one word each. */
export function numberColumns({ columns }: DataSchema): NumberColumn[] {
  return columns.filter((column) => column.type === "number");
}

/** They follow the numbers, with two words each: an id, a time, or the offset and count of a list's ids. */
export function idColumns({ columns }: DataSchema): Exclude<ParsedColumn, NumberColumn | VectorColumn>[] {
  return columns.filter((column) => column.type !== "number" && column.type !== "vector");
}

/** They end a record's fixed words, with a word for each element. */
export function vectorColumns({ columns }: DataSchema): VectorColumn[] {
  return columns.filter((column) => column.type === "vector");
}

export function isListColumn(column: ParsedColumn): column is ListColumn {
  return column.type === "ids" || column.type === "text";
}

export type Use = "train" | "evaluate" | "predict";

/**
 * `isAmount` if the column is also another label's total or weight, and so cannot be negative.
 * With `allowsOthers`, a value that is none of the classes reads as -1.
 */
type LabelRole = { kind: "label"; label: Label; isAmount?: boolean; allowsOthers?: boolean };
/** The column that `label.outOf` names. */
type TotalRole = { kind: "total"; label: Label };

/** A column that a reader puts into a record, at `word`. `role` says in a message why it is wanted. */
export type Field = { name: string; word: number; role: string } & (
  | LabelRole
  | TotalRole
  | { kind: "weight" }
  | ({ kind: "number"; isScaleUnknown?: boolean } & NumberMeaning)
  // Without `isCalendar`, a number such as 20240531 is a position in the log, and not a date.
  | { kind: "time"; isOptional?: boolean; isCalendar?: boolean }
  // With `isReleased`, a list is split and a decimal rounded as the first value encoding has it.
  | ({ kind: "id"; list?: ListColumn; isReleased?: boolean } & IdMeaning)
  | { kind: "vector"; width: number; separator?: string }
);

/** How a model reads a column of ids. The first value encoding is what `text` is now, with every `NA` missing. */
export function idMeaningOf({ valueEncoding }: DataSchema, column: IdMeaning): IdMeaning {
  const { encoding, valueWords, missingWords } = column;
  return { encoding: valueEncoding === 1 && encoding === "auto" ? "text" : encoding, valueWords, missingWords };
}

/** How many of a record's fixed words a field takes. */
export function fieldWords(field: Field): number {
  if (field.kind === "vector") return field.width;
  return field.kind === "id" || field.kind === "time" ? 2 : 1;
}

/** The words that each item of a list takes after the record's fixed words; 0 for a field that is no list. */
export function itemWords(field: Field): number {
  if (field.kind !== "id" || field.list === undefined) return 0;
  return field.list.type === "ids" && field.list.weighted ? 3 : 2;
}

/** Where a record has the values that are neither labels nor features. */
export interface ExtraWords {
  time: number;
  weight: number;
  group: number;
  /** By column: the labels' totals and weights. */
  amounts: Map<string, number>;
  /** By column: the values that labels' rules compare. */
  compared: Map<string, number>;
  /** By column: the first element of each vector. */
  vectors: Map<string, number>;
  end: number;
}

/** A column that is a feature too has no words of its own, nor has a total or a label's weight that is a label too. */
export function extraWords(schema: DataSchema): ExtraWords {
  const [labels, numbers, ids] = [schema.labels, numberColumns(schema), idColumns(schema)];
  const firstId = labels.length + numbers.length;
  let end = firstId + 2 * ids.length;
  const take = (name: string | undefined, words: number): number => {
    end += name === undefined ? 0 : words;
    return end - words;
  };
  const numberWord = (column: string | undefined): number => {
    const asNumber = numbers.findIndex(({ name }) => name === column);
    return asNumber >= 0 ? labels.length + asNumber : take(column, 1);
  };
  const groupAsId = ids.findIndex(({ name }) => name === schema.group);
  const timeAsColumn = ids.findIndex(({ name }) => name === schema.timestamp);
  const time = timeAsColumn >= 0 ? firstId + 2 * timeAsColumn : take(schema.timestamp, 2);
  const weight = numberWord(schema.weight);
  const group = groupAsId >= 0 ? firstId + 2 * groupAsId : take(schema.group, 2);
  const amounts = new Map<string, number>();
  for (const column of labels.flatMap(({ outOf, weightColumn }) => [outOf, weightColumn])) {
    if (column === undefined || amounts.has(column)) continue;
    const asLabel = labels.findIndex(({ name, values }) => name === column && values.kind !== "class");
    const isWeight = column === schema.weight && !labels.some(({ outOf }) => outOf === column);
    amounts.set(column, asLabel >= 0 ? asLabel : isWeight ? weight : numberWord(column));
  }
  const compared = new Map<string, number>();
  for (const { rule } of labels) {
    if (rule === undefined || compared.has(rule.column)) continue;
    const asLabel = labels.findIndex(({ name }) => name === rule.column);
    compared.set(rule.column, asLabel >= 0 ? asLabel : take(rule.column, 1));
  }
  const vectors = new Map(vectorColumns(schema).map(({ name, width }) => [name, take(name, width)]));
  return { time, weight, group, amounts, compared, vectors, end };
}

/** The words of a record before the ids of its lists. */
export function fixedWords(schema: DataSchema): number {
  return extraWords(schema).end;
}

/** Lists are taken to hold about 16 ids, so that what is chosen by it does not depend on how a file was saved. */
export function recordBytes(schema: DataSchema): number {
  return 4 * (fixedWords(schema) + 32 * schema.columns.filter(isListColumn).length);
}

/** A column that rules compare is read as a number, or else as one of the values that they name. */
function comparedValues(labels: readonly Label[], column: string): LabelValues {
  const rules = labels.flatMap(({ rule }) => (rule?.column === column ? [rule] : []));
  const asLabel = labels.find(({ name }) => name === column);
  if (asLabel) return asLabel.values;
  return rules.some(isOrdering) ? { kind: "number" } : { kind: "class", classes: rules.map(({ value }) => value) };
}

/** What is left to do to a record once its fields are read. */
export function recordRules(schema: DataSchema, use: Use): RecordRule[] {
  const { compared } = extraWords(schema);
  return schema.labels.flatMap(({ rule }, word) => {
    if (rule === undefined || use === "predict") return [];
    const values = comparedValues(schema.labels, rule.column);
    const operand =
      values.kind === "class"
        ? values.classes.findLastIndex((name) => classKey(name) === classKey(rule.value))
        : (parseNumber(rule.value, ".") ?? Number.NaN);
    return { word, source: compared.get(rule.column) as number, comparison: rule.comparison, operand };
  });
}

/** The labels, and then their totals and weights. A column that has several of these roles is read once. */
function labelFields(labels: readonly Label[], { amounts, compared }: ExtraWords, use: Use): Field[] {
  const fields = labels.flatMap((label, word): Field[] => {
    if (label.rule) return [];
    return [{ kind: "label", name: label.name, role: "the label", label, isAmount: amounts.has(label.name), word }];
  });
  for (const [name, word] of compared) {
    if (word < labels.length) continue;
    const label = { name, optional: labels[0].optional, values: comparedValues(labels, name) };
    fields.push({ kind: "label", name, role: "the column of the label's rule", label, allowsOthers: true, word });
  }
  const add = (kind: "total" | "weight", name: string | undefined, label: Label): void => {
    const word = name === undefined ? undefined : amounts.get(name);
    if (name === undefined || word === undefined || fields.some((field) => field.word === word)) return;
    fields.push({ kind, name, role: `the ${kind} of the label ${quote(label.name)}`, label, word });
  };
  for (const label of labels) add("total", label.outOf, label);
  if (use === "train") for (const label of labels) add("weight", label.weightColumn, label);
  return fields;
}

/** What every reader has to fill in. Words that a use has no field for hold anything. */
export function recordFields(schema: DataSchema, use: Use): Field[] {
  const { labels, timestamp, weight, group } = schema;
  const [numbers, ids] = [numberColumns(schema), idColumns(schema)];
  const role = "a feature of the model";
  const words = extraWords(schema);
  const features: Field[] = [
    ...numbers.map(({ name, unit, holds }, at): Field => {
      const isScaleUnknown = schema.valueEncoding === 1;
      return { kind: "number", name, role, unit, holds, isScaleUnknown, word: labels.length + at };
    }),
    ...ids.map((column, at): Field => {
      const [{ name }, word] = [column, labels.length + numbers.length + 2 * at];
      if (column.type === "time")
        return { kind: "time", name, role, isOptional: name !== timestamp || use !== "train", isCalendar: true, word };
      if (column.type === "text") return { kind: "id", name, role, encoding: "text", list: column, word };
      const list = column.type === "ids" && { list: column };
      const isReleased = schema.valueEncoding === 1;
      return { kind: "id", name, role, ...idMeaningOf(schema, column), ...list, isReleased, word };
    }),
    ...vectorColumns(schema).map(({ name, width, separator }): Field => {
      return { kind: "vector", name, role, width, separator, word: words.vectors.get(name) as number };
    }),
  ];
  const needsTime = use === "train" || schema.histories !== undefined;
  if (timestamp !== undefined && needsTime && !features.some(({ word }) => word === words.time))
    features.push({
      kind: "time",
      name: timestamp,
      role: "the timestamp",
      isOptional: use !== "train",
      word: words.time,
    });
  if (use === "predict") return features;
  const fields = labelFields(labels, words, use);
  const isRead = (word: number): boolean => fields.some((field) => field.word === word);
  if (weight !== undefined && use === "train" && !isRead(words.weight))
    fields.push({ kind: "weight", name: weight, role: "the weight", word: words.weight });
  fields.push(...features.filter(({ word }) => !isRead(word)));
  if (group !== undefined && !features.some(({ name }) => name === group))
    fields.push({ kind: "id", name: group, role: "the group", encoding: "auto", word: words.group });
  return fields;
}

/** Returns a function that gives the words of the record at `start`, the ids of its lists included. */
export function recordMeasure(schema: DataSchema): (records: Int32Array, start: number) => number {
  const fixed = fixedWords(schema);
  const lists = recordFields(schema, "predict")
    .map((field) => ({ countWord: field.word + 1, size: itemWords(field) }))
    .filter(({ size }) => size > 0);
  return (records, start) =>
    lists.reduce((words, { countWord, size }) => words + size * records[start + countWord], fixed);
}
