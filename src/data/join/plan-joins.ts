// From side tables and their keys to joins: what each table and column is called, and in which order they are looked up.
import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import { findColumn } from "../column-names.js";
import type { JoinConfig } from "../settings.js";
import { absolutePath } from "../tables/file-tree.js";
import { type EventLog, findKeys, type KeyPart, type Origin, type SampledTable } from "./find-keys.js";
import type { Join } from "./join.js";

export interface PlannedJoin {
  table: SampledTable;
  /** It has all of the table's columns, as it is not yet known which the model will use. */
  join: Join;
}

type Keys = ReadonlyMap<SampledTable, KeyPart[]>;

/** Tables of one name, such as one file that is joined twice, are named after the columns that they are joined on. */
function tableNames(keys: Keys, earlier: readonly Join[]): Map<SampledTable, string> {
  const tables = [...keys.keys()];
  const names = new Map<SampledTable, string>();
  for (const [table, [{ origin }]] of keys) {
    const isShared = tables.some((other) => other !== table && other.name === table.name);
    const name = isShared && table.settings.name === undefined ? origin.name : table.name;
    const [other] = [...names].find(([, taken]) => taken === name) ?? [];
    if (other || earlier.some((join) => join.name === name))
      throw new InputError(
        `${other?.settings.file ?? "a table of the model"} and ${table.settings.file} would both be the side table ${quote(name)}; join a table once, or give each a name in its [[data.join]]`,
      );
    names.set(table, name);
  }
  return names;
}

/** A column that the log has too is looked up only once every table that can fill it has done so. */
function inOrderOfUse(planned: readonly PlannedJoin[]): PlannedJoin[] {
  const left = [...planned];
  const fills = (one: PlannedJoin, other: PlannedJoin): boolean =>
    one.join.columns.some(({ column }) => other.join.keys.some((key) => key.column === column));
  return planned.map(() => {
    const ready = left.findIndex((next) => !left.some((other) => fills(other, next)));
    return left.splice(Math.max(0, ready), 1)[0];
  });
}

/**
 * A table's column keeps its name, and if the log has that column too, fills its missing values. It is called
 * TABLE.COLUMN where another table has the name as well, or where that has a role in the log or is `taken`.
 * `earlier` are the joins that a model has already.
 */
export function planJoins(
  tables: readonly SampledTable[],
  log: EventLog,
  taken: readonly string[] = [],
  earlier: readonly Join[] = [],
): PlannedJoin[] {
  const reserved = [...log.outcomes, ...log.entities, ...log.times, ...taken];
  const keys = findKeys(tables, log);
  const names = tableNames(keys, earlier);
  const valuesOf = (table: SampledTable): string[] =>
    table.columns.filter((name) => name !== "" && !keys.get(table)?.some(({ tableColumn }) => tableColumn === name));
  const nameOf = ({ table, name }: Origin): string => {
    if (!table) return name;
    const ownKey = (keys.get(table) ?? []).map(({ origin }) => origin.name);
    const others = tables.filter((other) => other !== table).flatMap(valuesOf);
    if (findColumn([...reserved, ...ownKey, ...others], name) >= 0) return `${names.get(table)}.${name}`;
    return log.file.columns[findColumn(log.file.columns, name)] ?? name;
  };
  return inOrderOfUse(
    [...keys].map(([table, key]) => ({
      table,
      join: {
        name: names.get(table) as string,
        keys: key.map(({ origin, tableColumn }) => ({ column: nameOf(origin), tableColumn })),
        columns: valuesOf(table).map((name) => ({ column: nameOf({ table, name }), tableColumn: name })),
      },
    })),
  );
}

/** The settings that give this same join again, from any working folder and after the file has been renamed. */
export function settingsOf(settings: JoinConfig, { name, keys }: Join): JoinConfig {
  const names = keys.map(({ column }) => column);
  const isPaired = keys.some(({ column, tableColumn }) => column !== tableColumn);
  const pairs = Object.fromEntries(keys.map(({ column, tableColumn }) => [column, tableColumn]));
  const on = isPaired ? pairs : names.length === 1 ? names[0] : names;
  return { ...settings, file: absolutePath(settings.file), name, on };
}
