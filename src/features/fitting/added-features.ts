// Infers the features that join a trained model: those of new columns, and the user's new sections of [features].
import { findColumn } from "../../data/column-names.js";
import type { DataFile } from "../../data/data-file.js";
import { checkTimeNotation } from "../../data/infer/time.js";
import { leakWarnings } from "../../data/infer/warnings.js";
import { fileWith, type NamedSample, narrowed } from "../../data/join/joined-sample.js";
import type { FeatureType } from "../registry.js";
import { embeddingUses, type Schema, tableUses } from "../schema.js";
import { shareItemTable } from "../sequences/item-lists.js";
import { alignedColumn } from "../sequences/link.js";
import type { FeatureConfig } from "../settings.js";
import { type ChosenColumn, chooseColumns, type IgnoredColumn } from "./choose-columns.js";
import { fitFeatures } from "./fit.js";
import { derivedRequests, derivedSections, type FeatureRequest, ownRequest } from "./requests.js";

type Sections = Record<string, FeatureConfig>;

export interface AddedInput {
  schema: Schema;
  /** The model's `[features]`, and the user's sections that are not among them. */
  saved: Sections;
  sections: Sections;
  /** A sample of the data, with the new columns among the others. */
  file: DataFile;
  data: NamedSample;
  newColumns: string[];
  dim: number;
  bucketsOnly: boolean;
}

export interface AddedFeatures {
  /** With the new columns and features after the old. */
  schema: Schema;
  /** The new sections, with all that was inferred. */
  features: Sections;
  ignored: IgnoredColumn[];
  warnings: string[];
}

/**
 * An old feature's name and table, as a request that fits nothing. New crosses find their parts among such requests,
 * and a feature that shares an old table its width.
 */
function standIns(schema: Schema): FeatureRequest[] {
  const standIn = (name: string, type: FeatureType, settings: FeatureConfig): FeatureRequest => {
    return {
      name,
      column: name,
      type,
      userSettings: {},
      settings,
      defaultTable: settings.table ?? name,
      parsingKeys: [],
    };
  };
  return [
    ...embeddingUses(schema).map(({ name, table, dim }) => standIn(name, "id", { table, dim })),
    ...schema.features.flatMap((one) => (one.kind === "rate" ? standIn(one.name, "rate", { columns: one.parts }) : [])),
  ];
}

function oldColumns({ schema, saved }: AddedInput): ChosenColumn[] {
  return schema.columns.map((column) => {
    const settings = saved[column.name] ?? {};
    return { column, type: column.type as FeatureType, userSettings: {}, settings };
  });
}

export async function inferAddedFeatures(input: AddedInput): Promise<AddedFeatures> {
  const { schema, sections, data, newColumns, dim, bucketsOnly } = input;
  const cells = async (name: string): Promise<string[]> => data.sample.columns[data.names.indexOf(name)] ?? [];
  const derived = new Map(derivedSections(sections));
  // A column to ignore need not be in these files.
  const own = Object.entries(sections).filter(
    ([name, { type }]) => !derived.has(name) && (type !== "ignore" || findColumn(newColumns, name) >= 0),
  );
  const view = narrowed(data, newColumns);
  const file = fileWith(input.file, view);
  const { ignored, ...choice } = await chooseColumns(
    { file, sample: async () => view.sample, labels: [], features: Object.fromEntries(own), bucketsOnly },
    new Map(),
  );
  const item = oldColumns(input).filter(({ column }) => column.name === schema.item);
  const chosen = (await shareItemTable([...item, ...choice.chosen], schema.item, cells)).slice(item.length);
  for (const { column } of chosen)
    if (column.type === "time") checkTimeNotation(file, column.name, await cells(column.name), true);
  const sources = [...oldColumns(input), ...chosen];
  const all = { ...file, columns: [...new Set([...data.names, ...sources.map(({ column }) => column.name)])] };
  const old = standIns(schema);
  const requests = [...old, ...chosen.map(ownRequest), ...derivedRequests(sections, all, sources)];
  const eventColumn = schema.columns.find(({ name }) => name === schema.timestamp)?.name;
  const columns = sources.map(({ column }) => column);
  const fitted = await fitFeatures(requests, { columns, cells, labels: schema.labels, dim, bucketsOnly, eventColumn });
  const features = fitted.features.slice(old.length);
  const added = chosen.map(({ column }) => alignedColumn(column, features));
  const oldTables = new Set(old.map(({ defaultTable }) => defaultTable));
  const newTables = tableUses({ features }).flatMap(({ table }) => (oldTables.has(table) ? [] : table));
  return {
    schema: {
      ...schema,
      columns: [...schema.columns, ...added],
      features: [...schema.features, ...features],
      addedColumns: [...(schema.addedColumns ?? []), ...added.map(({ name }) => name)],
      addedTables: [...new Set([...(schema.addedTables ?? []), ...newTables])],
    },
    features: Object.fromEntries([
      ...ignored.map(({ name }) => [name, { type: "ignore" }]),
      ...requests.slice(old.length).map(({ name }) => [name, fitted.settings.get(name)]),
    ]),
    ignored,
    warnings: leakWarnings({ ...schema, header: data.names, columns: added }, data.sample),
  };
}
