// Finds each side table's key: the columns that it is looked up by, which the log or another side table must have.
import { toList } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { listOf, quote, suggest } from "../../base/words.js";
import { isMissing } from "../../native/scan/cells.js";
import { findColumn, foldName } from "../column-names.js";
import { requireColumn } from "../columns.js";
import type { DataFile } from "../data-file.js";
import type { Sample } from "../infer/sample.js";
import type { JoinConfig } from "../settings.js";
import type { TableFiles } from "./table-files.js";

/** A column with this share of distinct values is meant to identify a table's rows, though a few may be repeated. */
const NEARLY_UNIQUE = 0.8;

/** Two files that were saved with their row numbers both have such a column, and it means nothing. */
const DATA_FRAME_INDEX = /^(|Unnamed: 0|__index_level_0__)$/;

export interface SampledTable extends TableFiles {
  sample: Sample;
}

/** A column of the log, or of a side table. */
export interface Origin {
  table?: SampledTable;
  name: string;
}

export interface KeyPart {
  origin: Origin;
  tableColumn: string;
}

export interface EventLog {
  file: DataFile;
  sample: Sample;
  /** The columns that say what happened in a row. None of them can be looked up in a table. */
  outcomes: string[];
  /** The user's and the item's columns. */
  entities: string[];
  /** The timestamp's column, if there is one. */
  times: string[];
}

/** Pairs of a name in the log and a name in the table. */
export function keyPairsOf(on: NonNullable<JoinConfig["on"]>): [string, string][] {
  return typeof on === "string" || Array.isArray(on) ? toList(on).map((name) => [name, name]) : Object.entries(on);
}

/** The share of a table's sampled rows that these columns tell apart. */
function distinctShare({ columns, sample }: SampledTable, names: readonly string[]): number {
  const cells = names.map((name) => sample.columns[columns.indexOf(name)]);
  const keys = cells[0].map((_, row) => cells.map((column) => column[row])).filter((key) => !key.some(isMissing));
  return keys.length === 0 ? 0 : new Set(keys.map((key) => JSON.stringify(key))).size / keys.length;
}

const onExample = (text: string): string => `in its [[data.join]], as in: on = ${text}`;

class KeyFinder {
  /** The tables whose keys are known. */
  readonly keys = new Map<SampledTable, KeyPart[]>();
  readonly #logColumns: string[];

  constructor(private readonly log: EventLog) {
    this.#logColumns = log.file.columns.filter((name) => name !== "" && !log.outcomes.includes(name));
  }

  /** Undefined while it may be that another table has to be joined first. */
  findSurely(table: SampledTable): KeyPart[] | undefined {
    const { on } = table.settings;
    if (on !== undefined) return this.#namedKey(table, on);
    const shared = this.#sharedColumns(table);
    const inLog = shared.filter((name) => findColumn(this.#logColumns, name) >= 0);
    const key = this.#identifying(table, inLog) ?? this.#identifying(table, shared);
    return key === undefined ? undefined : [this.#partOf(table, key)];
  }

  /** For a table in which no shared column identifies a row: several may together, or else its keys are repeated. */
  findOtherwise(table: SampledTable): KeyPart[] | undefined {
    let key = table.settings.on === undefined ? this.#sharedColumns(table) : [];
    if (key.length === 0) return undefined;
    if (key.length > 1 && distinctShare(table, key) < 1) throw this.#severalShared(table, key);
    // The log may carry one of the table's values too, which is then no part of the key.
    while (key.length > 2 && distinctShare(table, key.slice(0, -1)) === 1) key = key.slice(0, -1);
    return key.map((name) => this.#partOf(table, name));
  }

  noKeyError(table: SampledTable): InputError {
    const { files, columns, settings } = table;
    const available = [...this.#logColumns, ...this.#tableOrigins().map(({ name }) => name)];
    const [lacking] = keyPairsOf(settings.on ?? []).find(([name]) => this.#originsOf(name).length === 0) ?? [];
    if (lacking !== undefined)
      return new InputError(
        `${this.log.file.name}: ${files[0].name} is joined on ${quote(lacking)}, but no column has that name; ${suggest(lacking, available)}`,
      );
    const [name, tableColumn] = this.#likelyPair(table, available);
    return new InputError(
      `${files[0].name} shares no column with ${this.log.file.name}: it has ${listOf(columns, 6)}; rename its key, or pair the two names ${onExample(`{ ${quote(name)} = ${quote(tableColumn)} }`)}`,
    );
  }

  /** For a message: the column, and the table's own, that have the most sampled values in common. Names go first. */
  #likelyPair(table: SampledTable, available: readonly string[]): [string, string] {
    const named = available.filter((name) => isNamedFor(table, name));
    const identifying = table.columns.filter((name) => name !== "" && distinctShare(table, [name]) >= NEARLY_UNIQUE);
    let best = { pair: [named[0] ?? available[0], identifying[0] ?? table.columns[0]] as [string, string], common: 0 };
    for (const name of named.length > 0 ? named : available) {
      const values = new Set(this.log.sample.columns[this.log.file.columns.indexOf(name)]);
      for (const own of identifying) {
        const cells = table.sample.columns[table.columns.indexOf(own)];
        const common = cells.filter((cell) => !isMissing(cell) && values.has(cell)).length;
        if (common > best.common) best = { pair: [name, own], common };
      }
    }
    return best.pair;
  }

  #namedKey(table: SampledTable, on: NonNullable<JoinConfig["on"]>): KeyPart[] | undefined {
    const pairs = keyPairsOf(on).map(([name, own]) => [name, requireColumn(table.files[0], own, "data.join.on")]);
    if (pairs.some(([name]) => this.#originsOf(name).length === 0)) return undefined;
    return pairs.map(([name, tableColumn]) => this.#partOf(table, tableColumn, name));
  }

  /** The columns that the tables joined so far bring. */
  #tableOrigins(): Required<Origin>[] {
    return [...this.keys].flatMap(([table, key]) =>
      table.columns.filter((name) => !key.some((part) => part.tableColumn === name)).map((name) => ({ table, name })),
    );
  }

  /** A column of the log hides those of the tables, which can still be named as TABLE.COLUMN. */
  #originsOf(name: string): Origin[] {
    const inLog = findColumn(this.#logColumns, name);
    if (inLog >= 0) return [{ name: this.#logColumns[inLog] }];
    return this.#tableOrigins().filter((one) => findColumn([one.name, `${one.table.name}.${one.name}`], name) >= 0);
  }

  #sharedColumns({ columns }: SampledTable): string[] {
    return columns.filter((name) => !DATA_FRAME_INDEX.test(name) && this.#originsOf(name).length > 0);
  }

  #partOf(table: SampledTable, tableColumn: string, name = tableColumn): KeyPart {
    const [origin, other] = this.#originsOf(name);
    if (other === undefined) return { origin, tableColumn };
    const example = `{ ${quote(`${origin.table?.name}.${origin.name}`)} = ${quote(tableColumn)} }`;
    throw new InputError(
      `${table.files[0].name} is joined on ${quote(name)}, which both ${origin.table?.name} and ${other.table?.name} have; choose one ${onExample(example)}`,
    );
  }

  /** The one of these columns that identifies the table's rows, if there is one. */
  #identifying(table: SampledTable, names: readonly string[]): string | undefined {
    const shares = names.map((name) => distinctShare(table, [name]));
    const candidates = names.filter((_, at) => shares[at] >= NEARLY_UNIQUE);
    const tests = [
      (name: string): boolean => isNamedFor(table, name),
      (name: string): boolean => shares[names.indexOf(name)] === 1,
      (name: string): boolean => findColumn(this.log.entities, name) >= 0,
      (name: string): boolean => /(^|_)id$|[a-z]I[dD]$/.test(name),
    ];
    if (candidates.length <= 1) return candidates[0];
    const chosen = tests.map((test) => candidates.filter(test)).find((passed) => passed.length === 1);
    if (!chosen) throw this.#severalShared(table, candidates);
    return chosen[0];
  }

  #severalShared({ files }: SampledTable, names: readonly string[]): InputError {
    return new InputError(
      `${files[0].name} shares the columns ${listOf(names)} with the data, and which is its key is not clear; name it ${onExample(`${quote(names[0])}, or on = [${names.map(quote).join(", ")}]`)}`,
    );
  }
}

/** As `user_id` is for the table `users`. */
function isNamedFor(table: SampledTable, column: string): boolean {
  const entity = foldName(column).replace(/_?(id|key)$/, "");
  return entity.length > 1 && foldName(table.name).startsWith(entity);
}

/** Every table with its key. A table comes after those that its key comes from, in whichever order they were given. */
export function findKeys(tables: readonly SampledTable[], log: EventLog): Map<SampledTable, KeyPart[]> {
  const finder = new KeyFinder(log);
  const joinOne = (find: (table: SampledTable) => KeyPart[] | undefined): boolean =>
    tables.some((table) => {
      const key = finder.keys.has(table) ? undefined : find(table);
      return key !== undefined && finder.keys.set(table, key);
    });
  while (finder.keys.size < tables.length) {
    if (joinOne((table) => finder.findSurely(table)) || joinOne((table) => finder.findOtherwise(table))) continue;
    throw finder.noKeyError(tables.find((table) => !finder.keys.has(table)) as SampledTable);
  }
  return finder.keys;
}
