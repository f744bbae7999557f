// Joins one side table to a sample of the log.

import { findColumn } from "../../data/column-names.js";
import { requireColumn } from "../../data/columns.js";
import type { DataFile } from "../../data/data-file.js";
import { inferColumnTypes } from "../../data/infer/column-type.js";
import type { Sample } from "../../data/infer/sample.js";
import type { EventLog, SampledTable } from "../../data/join/find-keys.js";
import type { Join } from "../../data/join/join.js";
import { type NamedSample, namedSample, narrowed, withJoined } from "../../data/join/joined-sample.js";
import { matchSample, requireMatches } from "../../data/join/sampled-keys.js";
import { type TableReading, valuesAt } from "../../data/join/table-reader.js";
import { type Label, labelSource } from "../../data/label.js";
import type { DataSchema } from "../../data/schema/data-schema.js";
import type { Roles } from "../fitting/roles.js";

/** Of the roles, only the group may come from a side table. */
export function eventLogOf(file: DataFile, sample: Sample, labels: readonly Label[], roles: Roles): EventLog {
  const columnsOf = (...wanted: (keyof Roles)[]): string[] =>
    wanted.flatMap((role) => (roles[role] === undefined ? [] : requireColumn(file, roles[role], `data.${role}`)));
  const ofLabels = labels.flatMap((label) => [labelSource(label), label.outOf ?? [], label.weightColumn ?? []].flat());
  const [entities, times] = [columnsOf("user", "item"), columnsOf("timestamp")];
  return { file, sample, outcomes: [...ofLabels, ...columnsOf("weight")], entities, times };
}

export type TextColumn = { name: string; type: "text" };

/**
 * The join's columns that hold free text, judged by the table's own rows. In the log's sample, the title of each popular
 * item recurs, and would pass for an id that says no more than the item's own.
 */
export function textColumns({ columns, sample }: SampledTable, join: Join): TextColumn[] {
  const types = inferColumnTypes(columns, sample);
  return join.columns
    .filter(({ tableColumn }) => types[findColumn(columns, tableColumn)].type === "text")
    .map(({ column }) => ({ name: column, type: "text" }));
}

/**
 * The sample with the table's values. It refuses a table that does not fit the sample. `keyFile` names the file that
 * the key comes from, and `model` says how the key is parsed.
 */
export async function joinSample(
  log: NamedSample,
  keyFile: string,
  { settings, files, sample }: SampledTable,
  join: Join,
  model: DataSchema,
  reading: TableReading,
): Promise<NamedSample> {
  const inTable = (columns: Join["columns"]): NamedSample =>
    narrowed(
      namedSample(files[0], sample),
      columns.map(({ tableColumn }) => requireColumn(files[0], tableColumn, "a joined column")),
    );
  const keys = narrowed(
    log,
    join.keys.map(({ column }) => column),
  );
  const matches = await matchSample(keys, settings, model, join, reading);
  const ownKeys = { name: settings.file, cells: inTable(join.keys).sample.columns };
  requireMatches(matches, settings, join, { name: keyFile, cells: keys.sample.columns }, ownKeys);
  const { names, spellings } = inTable(join.columns);
  return withJoined(log, join, await valuesAt(matches, names, reading.kernels), spellings);
}
