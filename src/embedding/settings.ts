import { toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { quote, suggest } from "../base/words.js";
import type { Config, TableConfig } from "../config/schema.js";

export interface TableSettings {
  name: string;
  accessThreshold: number;
  /** Limits that are not set are infinite. */
  evictionSeconds: number;
  evictionSteps: number;
  evictEverySteps: number;
  wallClock: boolean;
  maxRows: number;
  maxWaiting: number;
  bf16: boolean;
  hugePages: boolean;
  replicate: boolean;
  /** Tables with the same `budgetKey` share `memoryMb`. */
  disk?: { memoryMb: number; budgetKey: string; folders: string[] };
}

const NEVER = Number.POSITIVE_INFINITY;

/** Whether the index keeps when each id was last seen, for 8 more bytes an entry. */
export function tracksRecency({ evictionSeconds, evictionSteps, maxRows, maxWaiting }: TableSettings): boolean {
  return Math.min(evictionSeconds, evictionSteps, maxRows, maxWaiting) < NEVER;
}

/** The clock that a table's ids age by, if it evicts by time. */
export function clockOf({ evictionSeconds, wallClock }: TableSettings): "data" | "wall" | undefined {
  if (!Number.isFinite(evictionSeconds)) return undefined;
  return wallClock ? "wall" : "data";
}

export function tableSettings(
  name: string,
  shared: TableConfig,
  own: TableConfig,
  defaultFolder: string,
): TableSettings {
  const given = { ...shared, ...defined(own) };
  const maxRows = given.max_rows ?? NEVER;
  const budgetKey = own.memory_mb === undefined ? "embedding.memory_mb" : `embedding.tables.${name}.memory_mb`;
  const folders = toList(given.ssd_data_path ?? defaultFolder);
  return {
    name,
    accessThreshold: given.access_threshold ?? 1,
    evictionSeconds: given.eviction_threshold ?? NEVER,
    evictionSteps: given.eviction_steps ?? NEVER,
    evictEverySteps: given.evict_every_steps ?? 100,
    wallClock: given.eviction_clock === "wall",
    maxRows,
    maxWaiting: given.max_waiting ?? 4 * maxRows,
    bf16: given.precision === "bf16",
    hugePages: given.huge_pages ?? true,
    replicate: given.replicate ?? false,
    disk: given.cache_mode === "ssd" ? { memoryMb: given.memory_mb ?? 1024, budgetKey, folders } : undefined,
  };
}

export function resolveTables(names: string[], embedding: Config["embedding"], defaultFolder: string): TableSettings[] {
  const own = new Map(Object.entries(embedding?.tables ?? {}));
  for (const name of own.keys()) {
    if (!names.includes(name))
      throw new InputError(
        `embedding.tables names ${quote(name)}, but the model has no such table; ${suggest(name, names)}`,
      );
  }
  return names.map((name) => tableSettings(name, embedding ?? {}, own.get(name) ?? {}, defaultFolder));
}
