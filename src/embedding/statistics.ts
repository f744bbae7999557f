/** What a table has done since training began. A checkpoint keeps these. */
export interface TableCounters {
  admitted: number;
  /** Rows removed for their age, and by `max_rows`; counts removed by `max_waiting`. */
  evicted: number;
  capped: number;
  waiting_capped: number;
  /** Distinct ids of each step, and those of them whose row was in memory. */
  lookups: number;
  hits: number;
}

export interface TableStatistics extends TableCounters {
  name: string;
  width: number;
  rows: number;
  /** Ids that are counted, but have no row yet. */
  waiting: number;
  hit_rate: number | null;
  memory_bytes: number;
  disk_bytes: number;
}

export function hitRate({ lookups, hits }: Pick<TableCounters, "lookups" | "hits">): number | null {
  return lookups > 0 ? hits / lookups : null;
}
