// Opens the files of one data set.

import { resolve } from "node:path";
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { type Log, listOf } from "../base/words.js";
import type { Kernels } from "../native/kernels.js";
import { loadKernels } from "../native/load.js";
import { schemaInput } from "./columns.js";
import type { DataFile, Hints, Input } from "./data-file.js";
import { type DataSchema, recordFields, type Use } from "./fields.js";
import { schemaOfFiles } from "./fill/filled-columns.js";
import { readHead } from "./formats/head.js";
import { loadFormat, openInput } from "./formats/registry.js";
import { isDelimited } from "./formats/text/text-file.js";
import { configuredLabels, USUAL_LABELS } from "./infer/labels.js";
import { labelSource } from "./label.js";
import { parseLabelRule } from "./label-rule.js";
import { expandPaths, type Split } from "./paths.js";
import { headOfRows, type Rows, releaseRows } from "./program-rows.js";
import type { DataConfig } from "./settings.js";
import { findSpellings } from "./values/spellings.js";

function noRows(file: DataFile): InputError {
  const [line, hasHeader] = isDelimited(file) ? [`, line ${file.headLines + 1}`, file.hasHeader] : ["", false];
  const state = hasHeader ? "has a header but no rows" : "is empty";
  return new InputError(`${file.name}${line}: the file ${state}; give one that has rows`);
}

/** Files, folders and globs, or a program's rows. */
export type Data = readonly string[] | Rows;

export function isPaths(data: Data): data is readonly string[] {
  return Array.isArray(data) && data.length > 0 && data.every((item) => typeof item === "string");
}

async function openRows(rows: Rows, hints: Hints, log: Log, kernels: Kernels): Promise<DataFile> {
  const head = await headOfRows(rows);
  try {
    if (head.text.length === 0) throw new InputError("no rows are given; give at least one");
    return await (await loadFormat("jsonl")).open(head, hints, log, kernels);
  } catch (error) {
    releaseRows([head.source]);
    throw error;
  }
}

async function openFiles(paths: Data, hints: Hints, log: Log, split: Split): Promise<DataFile[]> {
  const kernels = loadKernels({ threads: 1 });
  const withSpellings = async (file: DataFile): Promise<DataFile> =>
    file.rows === 0 ? file : { ...file, spellings: await findSpellings(file, hints, kernels) };
  if (!isPaths(paths)) return [await withSpellings(await openRows(paths, hints, log, kernels))];
  const files: DataFile[] = [];
  const parts = new Set<string>();
  for (const path of expandPaths(paths, log, split)) {
    if (parts.has(resolve(path))) continue;
    const known = files.find(({ rows }) => rows > 0)?.columns;
    const file = await openInput(await readHead(path), { known, ...hints }, log, kernels);
    for (const part of file.parts ?? []) parts.add(resolve(part));
    files.push(await withSpellings(file));
  }
  // Jobs that write many parts leave some empty, but a file named by itself is meant to hold rows.
  const empty = files.filter((file) => file.rows === 0);
  const refused =
    empty.find((file) => paths.includes(file.path) && paths.length === 1) ??
    (empty.length === files.length ? empty[0] : undefined);
  if (refused) throw noRows(refused);
  const emptyNames = empty.map(({ name }) => name);
  if (empty.length > 0) log(`Skipping files without rows: ${listOf(emptyNames, 4)}.`);
  return files.filter((file) => file.rows > 0);
}

/** The parts of a config that help to recognise a file's header and its decimal mark. */
interface OpeningConfig {
  data?: DataConfig;
  labels?: object;
  features?: Record<string, { type?: string; separator?: string }>;
}

/** Files whose columns are yet to be inferred. */
export function openNewData(paths: Data, config: OpeningConfig, log: Log): Promise<DataFile[]> {
  const { data, features } = config;
  const configured = configuredLabels(config);
  const labels =
    configured.length > 0
      ? configured.flatMap((name) => [name, parseLabelRule(name)?.column ?? []].flat())
      : USUAL_LABELS;
  const listed = Object.entries(features ?? {});
  const textColumns = listed
    .filter(([, { type, separator }]) => type === "ids" || type === "ignore" || separator !== undefined)
    .map(([name]) => name);
  return openFiles(
    paths,
    { ...data, expected: [...labels, ...listed.map(([name]) => name)], textColumns },
    log,
    "train",
  );
}

/** Files to be read with a schema. Their columns may be in any order. */
export function openKnownData(
  paths: Data,
  schema: DataSchema,
  data: DataConfig | undefined,
  log: Log,
  split: Split = "train",
): Promise<DataFile[]> {
  const unlabelled = schema.header.filter((name) => !schema.labels.some((label) => labelSource(label) === name));
  const features = recordFields(schemaOfFiles(schema, []), "predict").map(({ name }) => name);
  const textColumns = schema.columns.filter(({ type }) => type === "ids").map(({ name }) => name);
  return openFiles(
    paths,
    {
      ...data,
      expected: schema.header.filter(Boolean),
      textColumns,
      features,
      known: schema.header,
      headerless: [schema.header, unlabelled],
    },
    log,
    split,
  );
}

/** An estimate; there is none with a stream among the files. */
export function estimateRows(files: readonly DataFile[]): number | undefined {
  return files.some((file) => file.stream) ? undefined : sum(files.map((file) => file.rows));
}

export function schemaInputs(files: readonly DataFile[], schema: DataSchema, use: Use): Input[] {
  const read = schemaOfFiles(schema, files);
  return files.map((file) => schemaInput(file, read, use));
}
