// The config's [embedding] section, and each table's settings as resolved from it.
import { tmpdir } from "node:os";
import { z } from "zod";
import { toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { marked, names, whole } from "../base/setting-types.js";
import { keyPath, quote, suggest, withCommas } from "../base/words.js";
import { MAX_COUNT } from "../native/table/constants.js";

/** Nearly any GPU has room for this beside a network. WebGPU does not tell how much memory one has. */
export const DEFAULT_DEVICE_MB = 2048;
const WAITING_PER_EMBEDDING = 4;
/** Nearly every row of a large log has a new pair of ids, so a rate's table has a cap unless the config sets another. */
const COUNTS_MAX_ROWS = 1_000_000;

export const tableSchema = z.strictObject({
  access_threshold: whole(1)
    .default(1)
    .describe(
      "An id gets an embedding once it has occurred this often. Past 2^30 - 1, where counts stop, it acts as that.",
    ),
  eviction_threshold: z
    .number()
    .positive()
    .optional()
    .describe("Seconds unseen after which an id's embedding and count are removed."),
  eviction_clock: z
    .enum(["data", "wall"])
    .default("data")
    .describe("Where those seconds come from: `data.timestamp`, or the machine's clock."),
  eviction_steps: whole(1).optional().describe("Steps unseen after which an id's embedding and count are removed."),
  evict_every_steps: whole(1).default(100).describe("Steps between those removals."),
  max_rows: whole(1)
    .optional()
    .describe(
      `Past this many embeddings, a table drops its least valuable. Default: no limit, and ${withCommas(COUNTS_MAX_ROWS)} for a rate.`,
    ),
  max_waiting: whole(1)
    .optional()
    .describe(`The same for ids that are still being counted. Default: ${WAITING_PER_EMBEDDING} times \`max_rows\`.`),
  cache_mode: marked(
    z.enum(["memory", "ssd"]).default("memory").describe("`ssd` keeps only the most used embeddings in memory."),
    "placement",
  ),
  memory_mb: marked(
    z.number().positive().default(1024).describe("MiB for those, in all over the tables that share it."),
    "placement",
  ),
  ssd_data_path: marked(
    names.optional().describe("Folders for the other embeddings. Default: `ssd` in the run folder."),
    "placement",
  ),
  precision: marked(
    z.enum(["f32", "bf16"]).default("f32").describe("Of embeddings; optimizer slots stay float32."),
    "frozen",
  ),
  huge_pages: marked(z.boolean().default(true).describe("Ask the kernel for huge pages."), "placement"),
  replicate: marked(
    z.boolean().default(false).describe("Keep the whole table on every rank, and not a shard."),
    "placement",
  ),
});

export const embeddingSchema = tableSchema.extend({
  device_mb: z
    .number()
    .positive()
    .optional()
    .describe(
      `In training on a GPU, MiB of its memory for the embeddings of all tables, on each rank. Default ${DEFAULT_DEVICE_MB}.`,
    ),
  tables: z
    .record(z.string(), tableSchema)
    .optional()
    .describe("The same keys for one table, as `[embedding.tables.NAME]`."),
});

export type TableConfig = z.input<typeof tableSchema>;
export type EmbeddingConfig = z.input<typeof embeddingSchema>;

export interface TableSettings {
  name: string;
  accessThreshold: number;
  /** Whether its embeddings start at 0, and not at random. */
  startsAtZero?: boolean;
  /** Whether it holds a rate's label counts, which no optimizer changes. */
  holdsCounts?: boolean;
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

export function resolveTable(
  name: string,
  shared: TableConfig,
  own: TableConfig,
  defaultFolder: string,
): TableSettings {
  const config = tableSchema.parse({ ...shared, ...defined(own) });
  const maxRows = config.max_rows ?? NEVER;
  const budgetKey = own.memory_mb === undefined ? "embedding.memory_mb" : `embedding.tables.${name}.memory_mb`;
  const folders = toList(config.ssd_data_path ?? defaultFolder);
  return {
    name,
    // Counts stop there, so a higher threshold would never be reached.
    accessThreshold: Math.min(config.access_threshold, MAX_COUNT),
    evictionSeconds: config.eviction_threshold ?? NEVER,
    evictionSteps: config.eviction_steps ?? NEVER,
    evictEverySteps: config.evict_every_steps,
    wallClock: config.eviction_clock === "wall",
    maxRows,
    maxWaiting: config.max_waiting ?? WAITING_PER_EMBEDDING * maxRows,
    bf16: config.precision === "bf16",
    hugePages: config.huge_pages,
    replicate: config.replicate,
    disk: config.cache_mode === "ssd" ? { memoryMb: config.memory_mb, budgetKey, folders } : undefined,
  };
}

/** Only the table's own section can make a rate's ids wait, and nothing can narrow its counts. */
function resolveCounts(name: string, shared: TableConfig, own: TableConfig, defaultFolder: string): TableSettings {
  if (own.precision === "bf16")
    throw new InputError(
      `${keyPath(["embedding", "tables", name, "precision"])} is "bf16", but a rate's counts need float32; remove the key`,
    );
  const inherited = { max_rows: COUNTS_MAX_ROWS, ...defined(shared), access_threshold: 1, precision: "f32" as const };
  return { ...resolveTable(name, inherited, own, defaultFolder), startsAtZero: true, holdsCounts: true };
}

/** `rates` are those of `names` that hold counts. */
export function resolveTables(
  names: string[],
  { tables = {}, device_mb: _, ...shared }: EmbeddingConfig = {},
  defaultFolder = tmpdir(),
  rates: readonly string[] = [],
): TableSettings[] {
  const own = new Map(Object.entries(tables));
  for (const name of own.keys()) {
    if (!names.includes(name))
      throw new InputError(
        `embedding.tables names ${quote(name)}, but the model has no such table; ${suggest(name, names)}`,
      );
  }
  return names.map((name) =>
    (rates.includes(name) ? resolveCounts : resolveTable)(name, shared, own.get(name) ?? {}, defaultFolder),
  );
}

/** Whether any table evicts by `data.timestamp`. Such a run needs its rows in the order of time. */
export function evictsByDataTime({ tables = {}, device_mb: _, ...shared }: EmbeddingConfig = {}): boolean {
  return [{}, ...Object.values(tables)].some((own) => clockOf(resolveTable("", shared, own, "")) === "data");
}
