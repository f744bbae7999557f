// Gives each file of a table the columns that it does not hold itself: its partition's, and those added since it was written.
import { type Log, listOf, quote } from "../../base/words.js";
import { findColumn } from "../column-names.js";
import type { DataFile, Hints, Value } from "../data-file.js";
import type { FoundFile } from "./find-files.js";
import { partitionTyper } from "./partitions.js";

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

function withConstants(file: DataFile, values: Iterable<[string, Value]>): DataFile {
  const [columns, constants] = [[...file.columns], [] as Value[]];
  const present = new Set(columns);
  for (const [name, value] of values) {
    if (present.has(name) || findColumn(columns, name) >= 0) continue;
    columns.push(name);
    constants.push(value);
  }
  return constants.length === 0 ? file : { ...file, columns, constants };
}

/** A column that a file holds itself is read from there, whatever its folders say. */
export function withTableColumns(opened: readonly OpenedFile[], log: Log): DataFile[] {
  const valueIn = ({ partition }: FoundFile, name: string) => partition.find((value) => value.name === name);
  const names = [...new Set(opened.flatMap(({ found }) => found.partition.map(({ name }) => name)))];
  const typers = names.map((name) => partitionTyper(opened.map(({ found }) => valueIn(found, name)?.text ?? null)));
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
  return opened.map(({ found, file }) => {
    const whole = withConstants(file, [
      ...names.map((name, at): [string, Value] => [name, typers[at](valueIn(found, name)?.text ?? null)]),
      ...(added.get(found.delta) ?? []).map((name): [string, Value] => [name, null]),
    ]);
    if (whole === file && !found.delta) return file;
    const ignored = unvaried.filter((name) => findColumn(file.columns, name) < 0);
    return { ...whole, unvaried: ignored, deltaTable: found.delta?.root };
  });
}
