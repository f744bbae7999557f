// Vowpal Wabbit's text to records:
//
//   [label [importance [base]]] [tag]|namespace[:scale] feature[:value] ... |namespace ...
//
// What stands before the first bar gives the columns `label`, `weight`, `base` and `tag`. Each namespace is a list of
// its features' names, weighted by their values. But a feature for which there is a column `namespace^feature` is that
// number, and 0 where it is absent.
import { quote } from "../../../base/words.js";
import { parseNumber } from "../cells.js";
import { ColumnSpec, ListShape } from "../constants.js";
import { type RecordLayout, splitNames } from "../record.js";
import type { Value } from "../record-writer.js";
import { type Entries, MalformedRow, type ScanArgs, scanLines, valuesByName } from "../scanner.js";

/** The columns that precede the first bar. */
export const HEAD_COLUMNS = ["label", "weight", "base", "tag"];
const DEFAULT_NAMESPACE = "features";
const TOKEN = /[^ \t]+/g;

export interface VowpalFeature {
  /** Its namespace's column. */
  list: string;
  name: string;
  /** Times the namespace's scale. */
  value: number;
}

export const numberColumnOf = ({ list, name }: VowpalFeature): string => `${list}^${name}`;
export const isNumberColumn = (column: string): boolean => column.includes("^") && !column.startsWith("|");

/** A namespace keeps its bar where its name could be taken for another kind of column. */
function listOf(namespace: string): string {
  if (namespace === "") return DEFAULT_NAMESPACE;
  return HEAD_COLUMNS.includes(namespace) || namespace.includes("^") ? `|${namespace}` : namespace;
}

/** The last word is a tag if it starts with an apostrophe, or touches the bar. */
function headEntries(head: string): Entries {
  const words: string[] = head.match(TOKEN) ?? [];
  const last = words.at(-1);
  const tag = last && (last.startsWith("'") || head.endsWith(last)) ? words.pop() : undefined;
  if (words.length > 3) {
    const finding = `${quote(head)} is more than a label, an importance and a base`;
    throw new MalformedRow(finding, "start a tag with ', and put features after a bar", 1);
  }
  const row: Entries = new Map(words.map((word, at) => [HEAD_COLUMNS[at], word]));
  return tag === undefined ? row : row.set("tag", tag.replace(/^'/, ""));
}

function splitAtColon(token: string): [name: string, value?: string] {
  const colon = token.indexOf(":");
  return colon < 0 ? [token] : [token.slice(0, colon), token.slice(colon + 1)];
}

/** `column` is where the text after a bar starts in its line, from 1. */
function addFeatures(text: string, column: number, features: VowpalFeature[]): void {
  const tokens: string[] = text.match(TOKEN) ?? [];
  const opening = /^[^ \t]/.test(text) ? (tokens.shift() as string) : "";
  const [namespace, scaleText = "1"] = splitAtColon(opening);
  const scale = parseNumber(scaleText, ".") ?? Number.NaN;
  if (Number.isNaN(scale) || opening.startsWith(":")) {
    const remedy = "write a name and perhaps :number, or put a space between the bar and a feature";
    throw new MalformedRow(`${quote(opening)} is not a namespace`, remedy, column);
  }
  const list = listOf(namespace);
  let unnamed = 0;
  for (const token of tokens) {
    const [name, valueText] = splitAtColon(token);
    const number = valueText === undefined ? 1 : parseNumber(valueText, ".");
    // As in Vowpal Wabbit, city:Paris is a feature of its own, and values without names are numbered from 0.
    if (number === undefined) features.push({ list, name: token, value: scale });
    else features.push({ list, name: name || String(unnamed++), value: Math.fround(scale * number) });
  }
}

export function splitVowpal(line: string): { head: Entries; features: VowpalFeature[] } {
  const [head, ...namespaces] = line.split("|");
  if (namespaces.length === 0) throw new MalformedRow("the line has no bar", "put one before its features", 1);
  const features: VowpalFeature[] = [];
  let column = head.length + 2;
  for (const text of namespaces) {
    addFeatures(text, column, features);
    column += text.length + 1;
  }
  return { head: headEntries(head), features };
}

export interface VowpalColumns {
  numbers: ReadonlySet<string>;
  weighted: ReadonlySet<string>;
}

export function vowpalColumns(layout: RecordLayout): VowpalColumns {
  const names = splitNames(layout);
  const isWeighted = (at: number): boolean =>
    layout.columns[at * ColumnSpec.length + ColumnSpec.list] === ListShape.weighted;
  return { numbers: new Set(names.filter(isNumberColumn)), weighted: new Set(names.filter((_, at) => isWeighted(at))) };
}

/** A list's items are names, or `[name, value]` pairs if it is weighted or has a value other than 1. */
export function vowpalEntries(line: string, { numbers, weighted }: VowpalColumns): Entries {
  const { head: row, features } = splitVowpal(line);
  const lists = new Map<string, [string, number][]>();
  for (const feature of features) {
    const { list, name, value } = feature;
    const column = numberColumnOf(feature);
    if (numbers.has(column)) row.set(column, row.has(column) ? (row.get(column) as number) + value : value);
    else if (value !== 0 && !Number.isNaN(value)) {
      if (!lists.has(list)) lists.set(list, []);
      lists.get(list)?.push([name, value]);
    }
  }
  for (const column of numbers) if (!row.has(column)) row.set(column, 0);
  for (const [list, pairs] of lists) {
    const hasWeights = weighted.has(list) || pairs.some(([, value]) => value !== 1);
    row.set(list, hasWeights ? pairs : pairs.map(([name]) => name));
  }
  return row;
}

/** It also stops at a namespace that the layout does not name. */
export function scanVowpal(args: ScanArgs<RecordLayout>): number {
  const [names, columns] = [splitNames(args.layout), vowpalColumns(args.layout)];
  return scanLines(args, (line): Value[] | undefined => valuesByName(vowpalEntries(line, columns), names));
}
