// Opens the files of one data set.
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { type Log, listOf } from "../base/words.js";
import { type Config, type DataConfig, toList } from "../config/schema.js";
import type { Kernels } from "../kernels/kernels.js";
import { USUAL_LABELS } from "./labels.js";
import { expandPaths } from "./paths.js";
import type { Input } from "./row-source.js";
import type { Schema } from "./schema.js";
import { schemaLayout } from "./text/layout.js";
import { type Sample, sampleRows } from "./text/sample.js";
import { openTextFile, type TextFile, type TextHints } from "./text/text-file.js";

async function openFiles(paths: readonly string[], hints: TextHints, log: Log): Promise<TextFile[]> {
  const files: TextFile[] = [];
  for (const path of expandPaths(paths, log)) files.push(await openTextFile(path, hints, log));
  // Jobs that write many parts leave some empty, but a file named by itself is meant to hold rows.
  const empty = files.filter((file) => file.rows === 0);
  const named =
    empty.find((file) => paths.includes(file.path) && paths.length === 1) ??
    (empty.length === files.length ? empty[0] : undefined);
  if (named) {
    const state = named.hasHeader ? "has a header but no rows" : "is empty";
    throw new InputError(`${named.name}, line ${named.headLines + 1}: the file ${state}; give one that has rows`);
  }
  if (empty.length > 0)
    log(
      `Passing over files without rows: ${listOf(
        empty.map((file) => file.name),
        4,
      )}.`,
    );
  return files.filter((file) => file.rows > 0);
}

/** Files whose columns are yet to be inferred. */
export function openNewData(paths: readonly string[], { data, features }: Config, log: Log): Promise<TextFile[]> {
  const labels = data?.label === undefined ? USUAL_LABELS : toList(data.label);
  const listed = Object.entries(features ?? {});
  const textColumns = listed
    .filter(([, { type, separator }]) => type === "ids" || type === "ignore" || separator !== undefined)
    .map(([name]) => name);
  return openFiles(paths, { ...data, expected: [...labels, ...listed.map(([name]) => name)], textColumns }, log);
}

/** Files to be read with a schema. Their columns may be in any order. */
export function openKnownData(
  paths: readonly string[],
  schema: Schema,
  data: DataConfig | undefined,
  log: Log,
): Promise<TextFile[]> {
  const unlabelled = schema.columns.filter((name) => !schema.labels.some((label) => label.name === name));
  const textColumns = schema.ids.filter(({ separator }) => separator !== undefined).map(({ name }) => name);
  return openFiles(
    paths,
    { ...data, expected: schema.columns.filter(Boolean), textColumns, headerless: [schema.columns, unlabelled] },
    log,
  );
}

/** An estimate; there is none with a stream among the files. */
export function estimateRows(files: readonly TextFile[]): number | undefined {
  return files.some((file) => file.stream) ? undefined : sum(files.map((file) => file.rows));
}

export function lazySample(files: readonly TextFile[], kernels: Kernels): () => Promise<Sample> {
  let sample: Promise<Sample> | undefined;
  return () => {
    sample ??= sampleRows(files, kernels);
    return sample;
  };
}

export function schemaInputs(
  files: readonly TextFile[],
  schema: Schema,
  use: Parameters<typeof schemaLayout>[2],
): Input[] {
  return files.map((file) => ({ file, layout: schemaLayout(file, schema, use) }));
}
