// From a checkpoint to a version in an export folder.
import { sum } from "../base/arrays.js";
import { launchOf } from "../base/launcher.js";
import { count, formatBytes } from "../base/words.js";
import { loadKernels } from "../native/load.js";
import { pathIn } from "../storage/open.js";
import { findAssets } from "./assets.js";
import { versionsIn } from "./bundle.js";
import { ExportFolder } from "./export-folder.js";
import { findCheckpoint, modelNameOf } from "./find-checkpoint.js";
import { checkOptions, type ExportOptions } from "./options.js";
import { Source } from "./source.js";
import { BucketRows } from "./stores/bucket-rows.js";
import { followIntoRedis } from "./stores/redis/follower.js";
import { prefixOf } from "./stores/redis/keys.js";
import { Pool } from "./stores/redis/pool.js";
import { RedisWriter } from "./stores/redis/writer.js";
import type { RemoteRows } from "./stores/remote-rows.js";
import { type Version, writeVersion } from "./write-version.js";

export interface ExportResult {
  /** The version's folder. */
  path: string;
  version: string;
  step: number;
  table_rows: number;
  /** Of the files in the folder. */
  bytes: number;
  /** Where the tables are, if not in the folder, and when they expire, as ISO 8601. */
  rows_at: string | null;
  expires_at: string | null;
}

export function describeResult({ path, step, table_rows, bytes, rows_at, expires_at }: ExportResult): string[] {
  return [
    `Exported step ${step}, with ${count(table_rows, "table row")}, to ${path} (${formatBytes(bytes)}).`,
    ...(rows_at ? [`The rows are at ${rows_at}${expires_at ? `, and expire at ${expires_at}` : ""}.`] : []),
  ];
}

type Job = Pick<Version, "model" | "source" | "assets"> & { pool?: Pool };

function remoteRows(
  { model, source, pool }: Job,
  version: string,
  { redis, oss }: ExportOptions,
): RemoteRows | undefined {
  if (redis && pool)
    return new RedisWriter(pool, prefixOf(model, redis.embeddingVersion ?? version), redis, source.kernels);
  return oss && new BucketRows(oss, model, oss.embeddingVersion ?? version, source.kernels);
}

async function chooseVersion(folder: ExportFolder, job: Job, options: ExportOptions): Promise<string> {
  const remote = options.redis ?? options.oss;
  const given = options.modelVersion ?? remote?.embeddingVersion;
  await folder.sweep(given);
  let version = await folder.chooseVersion(given, options.clearExport ?? false);
  // An export into another folder may have taken this second for its rows.
  while (given === undefined && remote?.writeKv !== false && (await remoteRows(job, version, options)?.find()))
    version = String(Number(version) + 1);
  return version;
}

/** The caller holds the folder's lock. */
async function addVersion(
  folder: ExportFolder,
  job: Job,
  options: ExportOptions,
): Promise<[ExportResult, RemoteRows?]> {
  const name = await chooseVersion(folder, job, options);
  const earlier = options.clearExport ? await folder.requireOnlyExports() : [];
  const rows = remoteRows(job, name, options);
  const { bytes, expires } = await writeVersion(
    folder,
    { ...job, name, rows, replaces: earlier.includes(name) },
    options,
  );
  for (const other of earlier) {
    if (other !== name) await folder.remove(other);
    options.log?.(`Removed the earlier export ${pathIn(folder.storage, other)}.`, "progress");
  }
  const highest = (await versionsIn(folder.storage)).at(-1);
  if (highest !== name)
    options.log?.(
      `Version ${highest} is higher than ${name}, so it is the one that ${options.exportDir} serves; remove it, or give a higher --model_version.`,
    );
  const result = {
    path: pathIn(folder.storage, name),
    version: name,
    step: job.source.checkpoint.manifest.step,
    table_rows: sum(job.source.tables.map((table) => table.rows)),
    bytes,
    rows_at: rows?.location ?? null,
    expires_at: expires?.toISOString() ?? null,
  };
  return [result, rows];
}

/** Writes a model for serving. Under a launcher such as mpirun only the first rank does; the others get undefined. */
export async function exportModel(options: ExportOptions): Promise<ExportResult | undefined> {
  checkOptions(options);
  if (launchOf().rank > 0) return undefined;
  const kernels = loadKernels({ threads: 1, log: options.log });
  const assets = await findAssets(options);
  const source = new Source(await findCheckpoint(options, kernels), options.quantize ?? "fp32", kernels, options);
  const folder = await ExportFolder.open(options, kernels);
  const pool = options.redis && (await Pool.open(options.redis));
  const job = { model: options.modelName ?? modelNameOf(source.checkpoint), source, assets, pool };
  try {
    const release = await folder.storage.lock();
    const [result, rows] = await addVersion(folder, job, options).finally(release);
    if (!options.follow || !(rows instanceof RedisWriter)) return result;
    for (const line of [...describeResult(result), "Following the run."]) options.log?.(line, "progress");
    await followIntoRedis(rows, source);
    return { ...result, expires_at: rows.expires?.toISOString() ?? null };
  } finally {
    pool?.close();
  }
}
