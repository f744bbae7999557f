// The keys that say where a table is kept, which a call may set over a saved config.
import { mergeTables } from "../base/objects.js";
import { keysMarked } from "../base/setting-types.js";
import { keyPath, type Log } from "../base/words.js";
import { type EmbeddingConfig, resolveTables, tableSchema } from "./settings.js";

export const PLACEMENT_KEYS = keysMarked(tableSchema, "placement");

/** `user` over `saved`. A shared key also wins over a saved table's own, which suited the machine that trained. */
export function withPlacement(saved: EmbeddingConfig = {}, user: EmbeddingConfig = {}): EmbeddingConfig {
  const base = structuredClone(saved);
  for (const table of Object.values(base.tables ?? {}))
    for (const key of PLACEMENT_KEYS) if (user[key] !== undefined) delete table[key];
  return mergeTables(base, user);
}

/** Only for the keys of this call: a saved key may be unused because the call turned the disk tier off. */
export function warnOfIdleDiskKeys(
  user: EmbeddingConfig | undefined,
  merged: EmbeddingConfig,
  tables: string[],
  log: Log,
): void {
  const onDisk = resolveTables(tables, merged).flatMap(({ name, disk }) => (disk ? [name] : []));
  const own = new Map(Object.entries(merged.tables ?? {}));
  const warn = (...path: string[]): void =>
    log(
      `Warning: ${keyPath(["embedding", ...path])} has no effect, as no table that it covers has cache_mode = "ssd".`,
    );
  for (const key of ["memory_mb", "ssd_data_path"] as const) {
    if (user?.[key] !== undefined && onDisk.every((name) => own.get(name)?.[key] !== undefined)) warn(key);
    for (const [name, table] of Object.entries(user?.tables ?? {}))
      if (table[key] !== undefined && !onDisk.includes(name)) warn("tables", name, key);
  }
}
