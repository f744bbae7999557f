// Where a record has the values that follow its labels, numbers and ids, and how long it is.
import { type DataSchema, idColumns, isListColumn, numberColumns, vectorColumns } from "./data-schema.js";

/** Where a record has its vectors, and the values that are neither labels nor features. */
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
