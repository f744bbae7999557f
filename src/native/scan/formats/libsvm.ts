// libsvm and libfm (`label index:value ...`) and libffm (`label field:index:value ...`) to records.
//
// Columns are known by name. `f7` has the value of index or field 7, and 0 where that is absent. The other
// indices are ids: those of libffm's field 7 in `field_7`, and libsvm's in `features`. XGBoost's `label:weight`
// gives the column `weight`.
import { quote } from "../../../base/words.js";
import { parseNumber } from "../cells.js";
import { type RecordLayout, splitNames } from "../record.js";
import type { Value } from "../record-writer.js";
import { type Entries, MalformedRow, type ScanArgs, scanLines, valuesByName } from "../scanner.js";

export const VALUE_COLUMN = /^f(0|[1-9]\d{0,17})$/;
export const WEIGHT_COLUMN = "weight";
const COMMENT = "#".charCodeAt(0);
const TOKEN = /[^ \t]+/g;
const ENTRY = /^(?:(\d{1,18}):)?(\d{1,18}|qid):([^:]+)$/;

export interface LibsvmLayout extends RecordLayout {
  /** Whether an id may have a value other than 0 and 1, which counts as 1. */
  dropsValues: boolean;
  /** The lists whose ids keep their values, as weights. */
  weighted?: string[];
  /** Whether a line that starts with a pair starts with `label:weight`. */
  weighsRows: boolean;
}

export interface SparseEntry {
  /** Without leading zeros. */
  field?: string;
  index: string;
  value: string;
}

const withoutZeros = (digits: string): string => (digits[0] === "0" ? digits.replace(/^0+(?=\d)/, "") : digits);

export function splitSparse(
  line: string,
  weighsRows: boolean,
): { label?: string; weight?: string; entries: SparseEntry[] } {
  const tokens: string[] = line.split("#", 1)[0].match(TOKEN) ?? [];
  const first: (string | undefined)[] = tokens[0]?.split(":") ?? [];
  const [label, weight] = first.length <= (weighsRows ? 2 : 1) ? first : [];
  if (label !== undefined) tokens.shift();
  const entries = tokens.map((token, at) => {
    const { 1: field, 2: index, 3: value }: string[] = ENTRY.exec(token) ?? [];
    const isNumber = value === "1" || (value !== undefined && parseNumber(value, ".") !== undefined);
    if (!isNumber || (field && index === "qid"))
      throw new MalformedRow(
        `${quote(token)} is not index:value`,
        "write a whole number, a colon and a number",
        [...line.matchAll(TOKEN)][label === undefined ? at : at + 1].index + 1,
      );
    return { field: field && withoutZeros(field), index: withoutZeros(index), value };
  });
  return { label, weight, entries };
}

/** `dropped` is the first entry whose value was lost. */
export function libsvmEntries(
  line: string,
  valueColumns: ReadonlySet<string>,
  { weighted = [], weighsRows }: LibsvmLayout,
): { row: Entries; dropped?: SparseEntry } {
  const { label, weight, entries } = splitSparse(line, weighsRows);
  const row: Entries = new Map(label === undefined ? [] : [["label", label]]);
  if (weight !== undefined) row.set(WEIGHT_COLUMN, weight);
  const lists = new Map<string, Value[]>();
  let dropped: SparseEntry | undefined;
  for (const entry of entries) {
    const { field, index, value } = entry;
    const name = index === "qid" ? index : `f${field ?? index}`;
    if (name === "qid" || valueColumns.has(name)) {
      if (row.has(name)) throw new MalformedRow(`${field ?? index} comes twice`, "keep one", 1);
      row.set(name, value);
    } else if (parseNumber(value, ".") !== 0) {
      const list = field === undefined ? "features" : `field_${field}`;
      const isWeighted = weighted.includes(list);
      if (!isWeighted && parseNumber(value, ".") !== 1) dropped ??= entry;
      if (!lists.has(list)) lists.set(list, []);
      lists.get(list)?.push(isWeighted ? [BigInt(index), Number(value)] : BigInt(index));
    }
  }
  for (const name of valueColumns) if (!row.has(name)) row.set(name, 0);
  for (const [name, ids] of lists)
    row.set(name, ids.length === 1 && name !== "features" && !weighted.includes(name) ? ids[0] : ids);
  return { row, dropped };
}

/** It also stops at a field that the layout does not name, and at a value that would be lost. */
export function scanLibsvm(args: ScanArgs<LibsvmLayout>): number {
  const names = splitNames(args.layout);
  const valueColumns = new Set(names.filter((name) => VALUE_COLUMN.test(name)));
  const valuesOf = (line: string): Value[] | undefined => {
    const { row, dropped } = libsvmEntries(line, valueColumns, args.layout);
    return dropped && !args.layout.dropsValues ? undefined : valuesByName(row, names);
  };
  return scanLines(args, valuesOf, COMMENT);
}
