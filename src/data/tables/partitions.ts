// Columns that a table keeps in its folders' names, as Hive, Spark and Arrow write them: `country=fr/day=3/part-0`.
import { findColumn } from "../column-names.js";
import type { DataFile, Value } from "../data-file.js";

const PARTITION_FOLDER = /^([^=]+)=(.*)$/s;
/** What writers call the folder of the rows in which the column is null. */
const DEFAULT_PARTITION = "__HIVE_DEFAULT_PARTITION__";

/** One column's value for all the rows of a file. */
export interface PartitionValue {
  name: string;
  text: string | null;
  /** Whether its folder is a part of the path that the user named, and not one that was found under it. */
  isNamed: boolean;
}

export const isPartitionFolder = (name: string): boolean => PARTITION_FOLDER.test(name);

/** Undoes `%2F` and the like. A percent sign that starts no such escape is itself. */
export function unescaped(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (escapes) => {
    const decoded = Buffer.from(escapes.replaceAll("%", ""), "hex").toString();
    return decoded.includes("\ufffd") ? escapes : decoded;
  });
}

/** The partition folders in which a path ends, with no other folder between them. */
export function trailingPartitions(folder: string): string[] {
  const parts = folder.split("/");
  return parts.slice(parts.findLastIndex((part) => !isPartitionFolder(part)) + 1);
}

/**
 * A file's partition: from the folders in which `named` ends, and from those between it and the file. Of two folders
 * with one name, the inner one counts. Both paths are absolute.
 */
export function partitionOf(file: string, named: string): PartitionValue[] {
  const above = trailingPartitions(named);
  const below = file.slice(named.length).split("/").slice(0, -1).filter(isPartitionFolder);
  const values = [...above, ...below].map((folder, at): PartitionValue => {
    const [, name, text] = PARTITION_FOLDER.exec(folder) as string[];
    const isNull = text === DEFAULT_PARTITION || text === "";
    return { name: unescaped(name), text: isNull ? null : unescaped(text), isNamed: at < above.length };
  });
  return [...new Map(values.map((value) => [value.name, value])).values()];
}

/** A folder's name has no type. A column is of numbers or booleans if every value is plainly one. */
export function partitionTyper(texts: readonly (string | null)[]): (text: string | null) => Value {
  const present = texts.filter((text) => text !== null);
  const areNumbers = present.every((text) => /^-?\d/.test(text) && text.length < 16 && String(Number(text)) === text);
  const areBooleans = present.every((text) => text === "true" || text === "false");
  return (text) => (text === null ? null : areNumbers ? Number(text) : areBooleans ? text === "true" : text);
}

/** The value that a column has in every row of a file. Undefined if the column is in the file itself, or nowhere. */
export function constantOf({ columns, constants = [] }: DataFile, name: string): Value {
  if (constants.length === 0) return undefined;
  return constants[findColumn(columns, name) - (columns.length - constants.length)];
}

/**
 * Of many files, those to sample: the `spread` ones, and others until every value of each partition column is among
 * them, or there are `max`. Columns with few values, as a label has, are served first.
 */
export function withEveryPartition(files: readonly DataFile[], spread: readonly DataFile[], max: number): DataFile[] {
  const { columns, constants = [] } = files[0];
  const valuesIn = (some: Iterable<DataFile>, name: string): Set<Value> =>
    new Set(Array.from(some, (file) => constantOf(file, name)));
  const names = columns
    .slice(columns.length - constants.length)
    .map((name) => ({ name, values: valuesIn(files, name).size }))
    .sort((a, b) => a.values - b.values);
  const chosen = new Set(spread);
  for (const { name } of names) {
    const seen = valuesIn(chosen, name);
    for (const file of files) {
      if (chosen.size >= max || seen.has(constantOf(file, name))) continue;
      seen.add(constantOf(file, name));
      chosen.add(file);
    }
  }
  return files.filter((file) => chosen.has(file));
}
