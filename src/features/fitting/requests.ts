// What the sections of [features] ask for, once the columns' types are known.
import { InputError } from "../../base/errors.js";
import { defined } from "../../base/objects.js";
import { keyPath, quote } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import { requireColumn } from "../../data/columns.js";
import type { DataFile } from "../../data/data-file.js";
import { columnTypeOf, type FeatureType } from "../registry.js";
import { type FeatureConfig, hasParts } from "../settings.js";
import type { ChosenColumn } from "./choose-columns.js";

/** A section of `[features]`, written by the user or inferred. */
export interface FeatureRequest {
  name: string;
  column: string;
  type: FeatureType;
  /** What the user wrote. */
  userSettings: FeatureConfig;
  /** The same, over the defaults of the data's format. */
  settings: FeatureConfig;
  /** The table to use if `settings` names none. */
  defaultTable: string;
  /** The keys that were used to parse its column. */
  parsingKeys: string[];
}

/** The feature that has its column's name. */
export function ownRequest({ column, type, userSettings, settings }: ChosenColumn): FeatureRequest {
  const { name, type: _, ...parsing } = column;
  return { name, column: name, type, userSettings, settings, defaultTable: name, parsingKeys: Object.keys(parsing) };
}

function furtherType(name: string, type: FeatureType | undefined, { column }: ChosenColumn): FeatureType {
  if (type === undefined) return column.type;
  if (columnTypeOf(type) === column.type) return type;
  // Ids are looked up alike whether or not they come in lists. Configs of version 0.1 could give them any type.
  if ("encoding" in column && ["id", "ids", "number"].includes(type)) return column.type;
  throw new InputError(
    `${keyPath(["features", name, "type"])} is "${type}", but ${quote(column.name)} is read as ${column.type}, and a column is read one way only; remove the key, and set buckets to look the number up`,
  );
}

/** A further feature, from the column that its `column` key names. */
function furtherRequest(
  name: string,
  settings: FeatureConfig & { column: string; type?: FeatureType },
  file: DataFile,
  chosen: readonly ChosenColumn[],
): FeatureRequest {
  const key = keyPath(["features", name, "column"]);
  const column = requireColumn(file, settings.column, key);
  const source = chosen.find((one) => one.column.name === column);
  if (!source)
    throw new InputError(
      `${key} is ${quote(column)}, which is not read as ids or as a number; name another column, or give it such a type`,
    );
  if (findColumn(file.columns, name) >= 0)
    throw new InputError(`${key} is set, but the data has a column ${quote(name)}; give the feature another name`);
  const type = furtherType(name, settings.type, source);
  // The same ids share their embeddings unless told otherwise. Buckets with other edges are other ids.
  const defaultTable =
    "encoding" in source.column || source.column.type === "text" ? (source.settings.table ?? column) : name;
  return { name, column, type, userSettings: settings, settings, defaultTable, parsingKeys: [] };
}

function partsRequest(name: string, settings: FeatureConfig, file: DataFile): FeatureRequest {
  const { type = "cross" } = settings;
  if (type !== "cross" && type !== "rate")
    throw new InputError(`${keyPath(["features", name])} has columns, so its type must be "cross" or "rate"`);
  if (findColumn(file.columns, name) >= 0)
    throw new InputError(`the ${type} ${quote(name)} has the name of a column; give it another`);
  const request = { name, column: name, type, defaultTable: name, parsingKeys: [] };
  return { ...request, userSettings: settings, settings: { ...settings, type } };
}

/** The sections that are named for no column: further features, and then the crosses and rates, which are made from the others. */
export function derivedSections(sections: Record<string, FeatureConfig> = {}): [string, FeatureConfig][] {
  const all = Object.entries(sections);
  return [
    ...all.filter(([, section]) => section.column !== undefined && !hasParts(section)),
    ...all.filter(([, section]) => hasParts(section)),
  ];
}

/** What the `derivedSections` ask for, in their order. `file` has every column that one of them may name. */
export function derivedRequests(
  sections: Record<string, FeatureConfig> | undefined,
  file: DataFile,
  chosen: readonly ChosenColumn[],
): FeatureRequest[] {
  return derivedSections(sections).flatMap(([name, section]) => {
    const { type, column } = section;
    if (type === "ignore") return [];
    return column === undefined || hasParts(section)
      ? partsRequest(name, defined(section), file)
      : furtherRequest(name, { ...defined({ ...section, type }), column }, file, chosen);
  });
}

/** For the further features that call their column's ids a number. */
export function unusedTypeWarnings(requests: readonly FeatureRequest[]): string[] {
  return requests
    .filter(({ type, userSettings }) => userSettings.type === "number" && type !== "number")
    .map(
      ({ name, column }) =>
        `Warning: ${keyPath(["features", name, "type"])} has no effect, as ${quote(column)} is read as ids, and a column is read one way only.`,
    );
}
