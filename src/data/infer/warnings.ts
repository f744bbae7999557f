// Warnings about the data as a whole, from a sample: leaks of the label.
import { mostCommon, sum } from "../../base/arrays.js";
import { keyPath, quote } from "../../base/words.js";
import { classKey, isMissing, parseNumber } from "../../native/scan/cells.js";
import { parseId } from "../../native/scan/values/ids.js";
import { type LabelValues, labelCells } from "../label.js";
import type { DataSchema } from "../schema/data-schema.js";
import { plainCells } from "../values/recognize.js";
import { secondOutcomes } from "./outcomes.js";
import type { Sample } from "./sample.js";

const MIN_CLASS_ROWS = 10;
/** With more values, an id may well decide the label and still be known in advance. */
const MAX_DECIDING_VALUES = 8;
const LEAK_ACCURACY = 0.99;
const QUARTILES = [0.25, 0.5, 0.75];
const CLASSES_TRIED = 4;

/** Each row's class, 0 or 1; undefined where its label is missing. */
type TwoClasses = readonly (number | undefined)[];

const sizesOf = (classes: TwoClasses): number[] => [0, 1].map((kind) => classes.filter((one) => one === kind).length);

/** 0 for the first value met and 1 for any other. */
function classesOf(cells: readonly string[]): TwoClasses {
  const ids = cells.map((cell) => (isMissing(cell) ? undefined : parseId(cell.toLowerCase())));
  const first = ids.find((id) => id !== undefined);
  return ids.map((id) => (id === undefined ? undefined : Number(id !== first)));
}

/** For each distinct key, the share of either class's rows that have it. */
function sharesBy<Key>(keys: readonly Key[], classes: TwoClasses, sizes: number[]): Map<Key, number[]> {
  const shares = new Map<Key, number[]>();
  for (const [row, kind] of classes.entries()) {
    if (kind === undefined) continue;
    const share = shares.get(keys[row]) ?? [0, 0];
    share[kind] += 1 / sizes[kind];
    shares.set(keys[row], share);
  }
  return shares;
}

/**
 * The mean over both classes of the share that the best simple rule gets right: by absence, and by a threshold or,
 * among at most `maxValues`, by value.
 */
function accuracy(
  cells: readonly string[],
  classes: TwoClasses,
  rule: "threshold" | "value",
  maxValues: number,
): number {
  const sizes = sizesOf(classes);
  const byValue = (shares: Map<unknown, number[]>): number =>
    shares.size > maxValues ? 0 : sum([...shares.values()].map((pair) => Math.max(...pair))) / 2;
  const byAbsence = byValue(sharesBy(cells.map(isMissing), classes, sizes));
  if (rule === "value") return Math.max(byAbsence, byValue(sharesBy(cells, classes, sizes)));
  const numbers = cells.map((cell) => parseNumber(cell, ".") || 0);
  let [lead, widest] = [0, 0];
  for (const [, [first, other]] of [...sharesBy(numbers, classes, sizes)].sort(([a], [b]) => a - b)) {
    lead += first - other;
    widest = Math.max(widest, Math.abs(lead));
  }
  return Math.max(byAbsence, (1 + widest) / 2);
}

/** Ways to split the rows in two by their label: a number at its quartiles, and each of the commonest classes from the rest. */
function splitsOf({ kind }: LabelValues, cells: readonly string[]): TwoClasses[] {
  if (kind === "binary") return [classesOf(cells)];
  if (kind === "class") {
    const keys = cells.map((cell) => (isMissing(cell) ? undefined : classKey(cell)));
    const splits: TwoClasses[] = [];
    for (let rest = keys.filter((key) => key !== undefined); rest.length > 0 && splits.length < CLASSES_TRIED; ) {
      const commonest = mostCommon(rest);
      splits.push(keys.map((key) => (key === undefined ? undefined : Number(key === commonest))));
      rest = rest.filter((key) => key !== commonest);
    }
    return splits;
  }
  const numbers = cells.map((cell) => parseNumber(cell, ".") ?? undefined);
  const sorted = Float64Array.from(numbers.filter((value) => value !== undefined)).sort();
  const cuts = new Set(QUARTILES.map((share) => sorted[Math.floor(share * sorted.length)]));
  return [...cuts].map((cut) => numbers.map((value) => (value === undefined ? undefined : Number(value > cut))));
}

/** Warns of columns from which simple rules predict every split of a label almost perfectly, and of other outcomes. */
export function leakWarnings(schema: DataSchema, { columns }: Sample): string[] {
  const cellsOf = (name: string): string[] => columns[schema.header.indexOf(name)];
  // A history is made from earlier rows, and is not in the sample.
  const sampled = schema.columns.filter(({ name }) => schema.header.includes(name));
  const plain = sampled.map(({ name }) => plainCells(cellsOf(name)));
  return schema.labels.flatMap((label) => {
    const { values } = label;
    const cells = labelCells(label, cellsOf);
    const splits = splitsOf(values, cells).filter((split) => Math.min(...sizesOf(split)) >= MIN_CLASS_ROWS);
    if (splits.length === 0) return [];
    const maxValues = Math.max(MAX_DECIDING_VALUES, values.kind === "class" ? values.classes.length : 0);
    const outcomeOf = secondOutcomes(label, cells);
    return sampled.flatMap((column, at) => {
      // Classes have no order, so no threshold tells one from the rest.
      const test = column.type === "number" && values.kind !== "class" ? "threshold" : "value";
      const remedy = `it is a leak: set ${keyPath(["features", column.name, "type"])} = "ignore"`;
      if (splits.every((split) => accuracy(plain[at], split, test, maxValues) >= LEAK_ACCURACY))
        return `Warning: ${quote(column.name)} gives the label ${quote(label.name)} away in the sampled rows. If it is not known before the label is, ${remedy}.`;
      const finding = outcomeOf(column, plain[at]);
      return finding === undefined
        ? []
        : `Warning: ${finding}, so ${quote(column.name)} looks like a second outcome. If it is not known when a score is needed, ${remedy}, or make it a label too.`;
    });
  });
}
