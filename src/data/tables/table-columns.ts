// Gives each file of a table the columns that it does not hold itself: its partition's, and those added since it was written.
import { type Log, listOf, quote } from "../../base/words.js";
import { findColumn, foldName } from "../column-names.js";
import type { DataFile, Hints, Value } from "../data-file.js";
import type { DataConfig } from "../settings.js";
import type { Spelling } from "../values/rules.js";
import { partitionSpelling } from "../values/spellings.js";
import type { FoundFile } from "./find-files.js";
import { type PartitionValue, partitionTyper } from "./partitions.js";

export interface OpenedFile {
  found: FoundFile;
  file: DataFile;
}

/** What to expect of the columns in the file itself, which lacks those of its partition as a rule. */
export function hintsInPartition(hints: Hints, { partition }: FoundFile): Hints {
  if (partition.length === 0) return hints;
  const names = partition.map(({ name }) => name);
  const others = (columns: string[]): string[] => columns.filter((name) => findColumn(names, name) < 0);
  const { known, features, headerless } = hints;
  return {
    ...hints,
    known: known && others(known),
    features: features && others(features),
    headerless: headerless && [headerless[0], ...headerless.map(others), ...headerless.slice(1)],
  };
}

/** A file names the parts of a nested column, as in `user.age`, so those stand in for it where some file has them. */
function deltaColumns(opened: readonly OpenedFile[]): Map<FoundFile["delta"], string[]> {
  const stored = new Map<FoundFile["delta"], Set<string>>();
  for (const { found, file } of opened.filter(({ found }) => found.delta)) {
    const names = stored.get(found.delta) ?? new Set();
    for (const name of file.columns) names.add(name);
    stored.set(found.delta, names);
  }
  return new Map(
    Array.from(stored, ([table, names]) => {
      const isStored = (column: string): boolean => [...names].some((name) => `${name}.`.startsWith(`${column}.`));
      return [table, [...names, ...(table?.columns ?? []).filter((column) => !isStored(column))]];
    }),
  );
}

interface Constant {
  name: string;
  value: Value;
  spelling: Spelling;
}

function withConstants(file: DataFile, wanted: readonly Constant[]): DataFile {
  const present = new Set(file.columns.map(foldName));
  const added: Constant[] = [];
  for (const constant of wanted) {
    if (!present.has(foldName(constant.name))) added.push(constant);
    present.add(foldName(constant.name));
  }
  if (added.length === 0) return file;
  return {
    ...file,
    columns: [...file.columns, ...added.map(({ name }) => name)],
    constants: added.map(({ value }) => value),
    spellings: [...file.columns.map((_, at) => file.spellings?.[at] ?? {}), ...added.map(({ spelling }) => spelling)],
  };
}

/** A column that a file holds itself is read from there, whatever its folders say. */
export function withTableColumns(opened: readonly OpenedFile[], data: DataConfig, log: Log): DataFile[] {
  const valueIn = ({ partition }: FoundFile, name: string): PartitionValue | undefined =>
    partition.find((value) => value.name === name);
  const names = [...new Set(opened.flatMap(({ found }) => found.partition.map(({ name }) => name)))];
  const partitions = names.map((name) => {
    const texts = opened.map(({ found }) => valueIn(found, name)?.text ?? null);
    const spelling = partitionSpelling([...new Set(texts.filter((text) => text !== null))], data);
    return { name, values: texts.map(partitionTyper(texts)), spelling };
  });
  for (const name of names) {
    const outside = opened.filter(({ found, file }) => !valueIn(found, name) && findColumn(file.columns, name) < 0);
    const paths = outside.map(({ file }) => file.name);
    if (paths.length > 0)
      log(`Warning: no folder gives ${quote(name)} for ${listOf(paths, 3)}; it is missing in those rows.`);
  }
  // Such a folder, as in `runs/seed=1/clicks.csv`, need not be a partition at all.
  const unvaried = names.filter((name) => {
    const values = opened.map(({ found }) => valueIn(found, name));
    return values.every((value) => value?.isNamed && value.text === values[0]?.text);
  });
  const added = deltaColumns(opened);
  return opened.map(({ found, file }, at) => {
    const whole = withConstants(file, [
      ...partitions.map(({ name, values, spelling }) => ({ name, value: values[at], spelling })),
      ...(added.get(found.delta) ?? []).map((name) => ({ name, value: null, spelling: {} })),
    ]);
    if (whole === file && !found.delta) return file;
    const ignored = unvaried.filter((name) => findColumn(file.columns, name) < 0);
    return { ...whole, unvaried: ignored, deltaTable: found.delta?.root };
  });
}
