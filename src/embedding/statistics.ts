import type { Communicator } from "../cluster/communicator.js";
import { reduce } from "../cluster/values.js";

/** What a table has done since training began. A checkpoint keeps these. */
export interface TableCounters {
  admitted: number;
  /** Embeddings removed for their age, and by `max_rows`; counts removed by `max_waiting`. */
  evicted: number;
  capped: number;
  waiting_capped: number;
  /** Distinct ids of each step, and those of them whose embedding was in memory. */
  lookups: number;
  hits: number;
}

export interface TableStatistics extends TableCounters {
  name: string;
  width: number;
  /** How many embeddings it has. */
  rows: number;
  /** Ids that are counted, but have no embedding yet. */
  waiting: number;
  hit_rate: number | null;
  memory_bytes: number;
  disk_bytes: number;
}

export function hitRate({ lookups, hits }: Pick<TableCounters, "lookups" | "hits">): number | null {
  return lookups > 0 ? hits / lookups : null;
}

const COUNTS = ["rows", "waiting", "admitted", "evicted", "capped", "waiting_capped", "lookups", "hits"] as const;
const SUMMED = [...COUNTS, "memory_bytes", "disk_bytes"] as const;

interface CountedTable {
  group: { isCopy: boolean; statistics(number: number): TableStatistics };
  number: number;
}

/** Summed over the ranks. A replicated table counts once. */
export function totalStatistics(cluster: Communicator, tables: readonly CountedTable[]): TableStatistics[] {
  const own = tables.map(({ group, number }) => group.statistics(number));
  const terms = own.flatMap((table, at) => SUMMED.map((key) => (tables[at].group.isCopy ? 0 : table[key])));
  const sums = reduce(cluster, "sum", terms);
  for (const [at, table] of own.entries()) {
    for (const [place, key] of SUMMED.entries()) table[key] = sums[at * SUMMED.length + place];
    table.hit_rate = hitRate(table);
  }
  return own;
}
