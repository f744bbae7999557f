// Looks up the keys of the log's sampled rows in a side table, to see whether the two fit and what the log would get.
import { InputError } from "../../base/errors.js";
import { count, listOf, quote } from "../../base/words.js";
import type { KeyIndex } from "../../native/fill/key-index.js";
import type { Kernels } from "../../native/kernels.js";
import { isMissing } from "../../native/scan/cells.js";
import { ScanStatus } from "../../native/scan/constants.js";
import { RecordWriter } from "../../native/scan/record-writer.js";
import { recordLayout } from "../formats/layout.js";
import { Records } from "../records.js";
import type { DataSchema } from "../schema/data-schema.js";
import { recordFields } from "../schema/fields.js";
import { fixedWords } from "../schema/record-words.js";
import { DEFAULT_MIN_MATCH, type JoinConfig } from "../settings.js";
import { appendValues } from "../value-rows.js";
import type { Join } from "./join.js";
import type { NamedSample } from "./joined-sample.js";
import { keyTest, keyWordsOf, slotsFor, tableSchema } from "./side-table.js";
import { TableReader, type TableReading, type TableRow, tableRowOf } from "./table-reader.js";

/** The distinct keys of a sample, and for each sampled row the start of its key's record, or -1 if it has no key. */
function indexKeys(
  { sample: { columns: cells }, spellings }: NamedSample,
  layout: DataSchema,
  join: Join,
  kernels: Kernels,
): { index: KeyIndex; keyOfRow: number[] } {
  const records = new Records(fixedWords(layout));
  const fields = recordFields(layout, "predict").map((field) => {
    const column = layout.header.indexOf(field.name);
    return { ...field, column, spelling: spellings[column] };
  });
  const writer = new RecordWriter(recordLayout({ fields, fixedWords: fixedWords(layout) }, fields.length));
  const hasKey = keyTest(layout, join);
  const starts = cells[0].map((_, row) => {
    const values = cells.map((column) => column[row]);
    // Training reports a key that cannot be read, with its line.
    if (appendValues(writer, values, records) !== ScanStatus.done) return -1;
    const start = records.starts[records.rows - 1];
    return hasKey(records.words, start) ? start : -1;
  });
  const keyWords = keyWordsOf(layout, join);
  const index = { records: records.words, keyWords, slots: new Int32Array(slotsFor(starts.length)) };
  const found = new Int32Array(1);
  const keyOfRow = starts.map((start) => {
    if (start < 0) return -1;
    const one = Int32Array.of(start);
    kernels.indexRecords({ index, starts: one });
    kernels.findRecords({ ...index, index, starts: one, found });
    return found[0];
  });
  return { index, keyOfRow };
}

/**
 * For each sampled row of the log, the table's row with its key; null if there is none, and undefined if the log's row
 * has no key. `log` is the sample of the key's columns, and `model` says how they are parsed.
 */
export async function matchSample(
  log: NamedSample,
  settings: JoinConfig,
  model: DataSchema,
  { name, keys }: Join,
  reading: TableReading,
): Promise<(TableRow | null | undefined)[]> {
  const { kernels } = reading;
  const join = { name, keys, columns: [] };
  const { index, keyOfRow } = indexKeys(log, tableSchema(model, join), join, kernels);
  const wanted = new Set(keyOfRow.filter((start) => start >= 0)).size;
  const rows = new Map<number, TableRow>();
  // A key that cannot be read as the log's matches nothing. Packing the table reports it, if it comes to that.
  const reader = await TableReader.open(settings, model, join, { kernels, badRows: "skip", log() {} });
  for await (const chunk of reader.chunks()) {
    const { words, starts } = chunk;
    const found = new Int32Array(starts.length);
    if (kernels.findRecords({ index, records: words, keyWords: index.keyWords, starts, found }) === found.length)
      continue;
    for (const [at, key] of found.entries()) if (key >= 0) rows.set(key, tableRowOf(chunk, at));
    if (rows.size === wanted) break;
  }
  return keyOfRow.map((key) => (key < 0 ? undefined : (rows.get(key) ?? null)));
}

const KINDS_OF_KEY: [string, RegExp][] = [
  ["whole numbers", /^(0|-?[1-9]\d*)(\.0*)?$/],
  ["digits with leading zeros", /^\d+$/],
  ["fractions", /^-?\d*\.\d+(e[-+]?\d+)?$/i],
  ["text", /./],
];

/** The narrowest kind that most of the cells are of, with an example that is of no narrower one. */
function describeKeys(cells: readonly string[]): { kind: string; example: string } {
  const present = cells.filter((cell) => !isMissing(cell));
  const kindOf = (cell: string): number => KINDS_OF_KEY.findIndex(([, pattern]) => pattern.test(cell));
  const example = present.toSorted((a, b) => kindOf(a) - kindOf(b))[Math.floor(0.8 * (present.length - 1))];
  return example === undefined ? { kind: "missing", example: "" } : { kind: KINDS_OF_KEY[kindOf(example)][0], example };
}

export interface KeySamples {
  /** The name of the file that the keys come from, and the sampled cells of each of the key's columns. */
  name: string;
  cells: readonly string[][];
}

/** Refuses a join that matches less than `min_match` of the sampled rows that have a key. */
export function requireMatches(
  matches: readonly (TableRow | null | undefined)[],
  { min_match = DEFAULT_MIN_MATCH }: JoinConfig,
  { keys }: Join,
  log: KeySamples,
  table: KeySamples,
): void {
  const [keyed, matched] = [matches.filter((row) => row !== undefined), matches.filter(Boolean)].map((m) => m.length);
  if (matched >= min_match * keyed) return;
  const pairs = keys.map((key, at) => ({
    key,
    own: describeKeys(table.cells[at]),
    other: describeKeys(log.cells[at]),
  }));
  const { key, own, other } = pairs.find((pair) => pair.own.kind !== pair.other.kind) ?? pairs[0];
  if (own.kind !== other.kind)
    throw new InputError(
      `${table.name}, column ${quote(key.tableColumn)}: the key is of another type than ${quote(key.column)} in ${log.name}: ${own.kind} such as ${quote(own.example)} here, and ${other.kind} such as ${quote(other.example)} there; write it the same way in both`,
    );
  const unknown = matches.indexOf(null);
  const example = log.cells.map((column) => quote(column[unknown])).join(", ");
  throw new InputError(
    `${table.name} matches ${matched} of ${count(keyed, "sampled row")} of ${log.name} by ${listOf(keys.map(({ column }) => column))}: it lacks ${example}, for one, and has keys such as ${quote(own.example)}; check the file and its key, or if so few are meant to match, set min_match = 0 in its [[data.join]]`,
  );
}
