// Counts the rows whose key a side table lacks.
import { count, type Log, listOf, withCommas } from "../../base/words.js";
import type { Communicator } from "../../cluster/communicator.js";
import { reduce } from "../../cluster/values.js";
import type { Batch } from "../loader/batch.js";
import type { DataSchema } from "../schema/data-schema.js";

/** From this share of the rows on, the notice is a warning. */
const WORRYING_SHARE = 0.5;

export interface UnknownKeys {
  rows: number;
  /** By side table: how many of the rows have a key that it lacks, or no key. */
  byTable: Record<string, number>;
}

type HasJoins = Pick<DataSchema, "joins">;

/** A batch's counts, or their sums, under the names of the schema's tables. */
export function byTable({ joins = [] }: HasJoins, counts: readonly number[] = []): UnknownKeys["byTable"] {
  return Object.fromEntries(joins.map(({ name }, at) => [name, counts[at] ?? 0]));
}

export class UnknownKeyCounter {
  #rows = 0;
  readonly #unknown: number[];

  constructor(private readonly schema: HasJoins) {
    this.#unknown = (schema.joins ?? []).map(() => 0);
  }

  add({ rows, unknownKeys = [] }: Batch): void {
    this.#rows += rows;
    for (const at of this.#unknown.keys()) this.#unknown[at] += unknownKeys[at] ?? 0;
  }

  /** Summed over the ranks, all of which call it. */
  result(cluster: Communicator): UnknownKeys {
    const [rows, ...unknown] = reduce(cluster, "sum", [this.#rows, ...this.#unknown]);
    return { rows, byTable: byTable(this.schema, unknown) };
  }
}

/** Logs a line for each table that lacked keys. */
export function reportUnknownKeys({ rows, byTable }: UnknownKeys, { joins = [] }: HasJoins, log: Log): void {
  for (const { name, keys } of joins) {
    const share = byTable[name] / rows;
    if (byTable[name] === 0) continue;
    const key = listOf(keys.map(({ column }) => column));
    const finding = `${withCommas(byTable[name])} of ${count(rows, "row")} had an unknown ${key}, and got missing values from the side table ${listOf([name])}`;
    log(
      share < WORRYING_SHARE
        ? `${finding}.`
        : `Warning: ${finding}; check how the key is written, or bring a newer table.`,
    );
  }
}
