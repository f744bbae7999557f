// The columns that side tables bring to a trained model: new ones of its own tables, and those of new tables.
import { findColumn } from "../../data/column-names.js";
import type { ParsedColumn } from "../../data/column-types.js";
import type { DataFile } from "../../data/data-file.js";
import { lazySample } from "../../data/infer/sample.js";
import type { SampledTable } from "../../data/join/find-keys.js";
import type { Join } from "../../data/join/join.js";
import { fileWith, type NamedSample, withJoined } from "../../data/join/joined-sample.js";
import type { NewerFiles } from "../../data/join/newer-tables.js";
import { planJoins } from "../../data/join/plan-joins.js";
import type { TableFiles } from "../../data/join/table-files.js";
import type { TableReading } from "../../data/join/table-reader.js";
import type { Schema } from "../schema.js";
import type { FeatureConfig } from "../settings.js";
import { chooseKeyColumn } from "./key-columns.js";
import { eventLogOf, joinSample, type TextColumn, textColumns } from "./sample-join.js";

/** The model's joins, each with the columns that its file has gained. `known` are the names that are not new. */
export function withGainedColumns(
  joins: readonly Join[],
  { tables }: NewerFiles,
  known: readonly string[],
  taken: readonly string[],
): Join[] {
  const used = [...taken];
  return joins.map((join, number) => {
    const read = [...join.keys, ...join.columns].map(({ tableColumn }) => tableColumn);
    const isNew = (name: string): boolean =>
      name !== "" &&
      findColumn(read, name) < 0 &&
      [name, `${join.name}.${name}`].every((one) => findColumn(known, one) < 0);
    const gained = (tables.get(number)?.columns ?? []).filter(isNew).map((tableColumn) => {
      const column = findColumn(used, tableColumn) < 0 ? tableColumn : `${join.name}.${tableColumn}`;
      used.push(column);
      return { column, tableColumn };
    });
    return { ...join, columns: [...join.columns, ...gained] };
  });
}

export interface JoinedData {
  data: NamedSample;
  /** The model's joins and then the new ones, each with every column that it may bring. */
  joins: Join[];
  /** The files of the new ones. */
  tables: TableFiles[];
  /** The keys of those that the model does not read yet. */
  keys: ParsedColumn[];
  texts: TextColumn[];
}

/** Adds the tables' values to a sample of the log. The cells of a table whose file is gone stay empty. */
export async function joinToSample(
  { file, data: log }: { file: DataFile; data: NamedSample },
  schema: Schema,
  files: NewerFiles,
  sections: Record<string, FeatureConfig>,
  reading: TableReading,
): Promise<JoinedData> {
  const sampled = async (table: TableFiles): Promise<SampledTable> => ({
    ...table,
    sample: await lazySample(table.files, reading.kernels)(),
  });
  const joins = [...(schema.joins ?? [])];
  const texts: TextColumn[] = [];
  let data = log;
  for (const [number, join] of joins.entries()) {
    const table = files.tables.get(number);
    const blanks = join.columns.map(() => data.sample.rowNumbers.map(() => undefined));
    // The rows of one day may well match few of a table's keys.
    const lenient = table && { ...(await sampled(table)), settings: { ...table.settings, min_match: 0 } };
    data = lenient
      ? await joinSample(data, file.name, lenient, join, schema, reading)
      : withJoined(data, join, blanks, []);
    if (lenient) texts.push(...textColumns(lenient, join));
  }
  const tables: SampledTable[] = [];
  for (const table of files.others) tables.push(await sampled(table));
  // A new table fills none of the old columns, as that would change scores.
  const planned = planJoins(
    tables,
    eventLogOf(fileWith(file, data), data.sample, schema.labels, schema),
    data.names,
    joins,
  );
  const keys: ParsedColumn[] = [];
  const input = {
    file,
    sample: async () => log.sample,
    labels: [],
    roles: schema,
    features: sections,
    bucketsOnly: false,
  };
  for (const { table, join } of planned) {
    for (const { column } of join.keys)
      if (![...schema.columns, ...keys].some(({ name }) => name === column))
        keys.push(await chooseKeyColumn(input, data, column));
    data = await joinSample(
      data,
      file.name,
      table,
      join,
      { ...schema, columns: [...schema.columns, ...keys] },
      reading,
    );
    joins.push(join);
    texts.push(...textColumns(table, join));
  }
  return { data, joins, tables: planned.map(({ table }) => table), keys, texts };
}
