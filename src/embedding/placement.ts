// The keys that say where a table is kept, which a call may set over a saved config.
import { keyPath, type Log } from "../base/words.js";
import { mergeConfigs } from "../config/read.js";
import type { Config } from "../config/schema.js";
import { resolveTables } from "./settings.js";

export const PLACEMENT_KEYS = ["cache_mode", "memory_mb", "ssd_data_path", "huge_pages", "replicate"] as const;

/** `given` over `saved`. A shared key also wins over a saved table's own, which suited the machine that trained. */
export function withPlacement(saved: Config, given: Config): Config {
  const base = structuredClone(saved);
  for (const table of Object.values(base.embedding?.tables ?? {}))
    for (const key of PLACEMENT_KEYS) if (given.embedding?.[key] !== undefined) delete table[key];
  return mergeConfigs(base, given);
}

/** Only for what the call states: a saved key may be idle because the call turned the disk tier off. */
export function warnOfIdleDiskKeys(given: Config, merged: Config, tables: string[], log: Log): void {
  const onDisk = resolveTables(tables, merged.embedding, "").flatMap(({ name, disk }) => (disk ? [name] : []));
  const own = new Map(Object.entries(merged.embedding?.tables ?? {}));
  const warn = (...path: string[]): void =>
    log(
      `Warning: ${keyPath(["embedding", ...path])} has no effect, as no table that it covers has cache_mode = "ssd".`,
    );
  for (const key of ["memory_mb", "ssd_data_path"] as const) {
    if (given.embedding?.[key] !== undefined && onDisk.every((name) => own.get(name)?.[key] !== undefined)) warn(key);
    for (const [name, table] of Object.entries(given.embedding?.tables ?? {}))
      if (table[key] !== undefined && !onDisk.includes(name)) warn("tables", name, key);
  }
}
