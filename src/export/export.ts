// From a checkpoint to a version in an export folder.
import { sum } from "../base/arrays.js";
import { launchOf } from "../base/launcher.js";
import { count, formatBytes } from "../base/words.js";
import { encodeSafetensors } from "../formats/safetensors.js";
import type { Kernels } from "../kernels/kernels.js";
import { loadKernels } from "../kernels/load.js";
import { openStorage, pathIn } from "../storage/open.js";
import { type Asset, findAssets, writeAssets } from "./assets.js";
import { BucketRows } from "./bucket-rows.js";
import { ExportFolder } from "./export-folder.js";
import { findCheckpoint, modelNameOf } from "./find-checkpoint.js";
import { ListedDraft } from "./listed-draft.js";
import {
  DENSE_FILE,
  EXPORT_FORMAT,
  type ExportManifest,
  GRAPH_FILE,
  MANIFEST_FILE,
  SCHEMA_FILE,
  seal,
} from "./manifest.js";
import { encodeNetwork } from "./network/lower.js";
import { Onnx } from "./network/onnx.js";
import { SavedModel } from "./network/saved-model.js";
import { checkOptions, type ExportOptions, ONNX_FILE, SAVED_MODEL_FILE } from "./options.js";
import { followIntoRedis } from "./redis/follower.js";
import { prefixOf } from "./redis/keys.js";
import { Pool } from "./redis/pool.js";
import { RedisWriter } from "./redis/writer.js";
import { type PlacedRows, placeRows, type RemoteRows } from "./remote-rows.js";
import { denseOf, Source } from "./source.js";

const DONE_TEXT = "ExportDone";
const MOST_PROTOBUF_BYTES = 2e9;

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

async function writeModel(draft: ListedDraft, source: Source, assets: Asset[], options: ExportOptions): Promise<void> {
  const { schema, graph } = source.spec;
  const dense = await denseOf(source.checkpoint);
  await draft.write(SCHEMA_FILE, [Buffer.from(`${JSON.stringify(schema, null, 2)}\n`)]);
  await draft.write(GRAPH_FILE, [Buffer.from(`${JSON.stringify(graph)}\n`)]);
  await draft.write(DENSE_FILE, encodeSafetensors(dense));
  await writeAssets(draft, assets, source.tables);
  if (sum([...dense.values()].map(({ data }) => data.byteLength)) > MOST_PROTOBUF_BYTES) {
    options.log?.(
      "The network's weights pass the 2 GB that an ONNX file or a SavedModel can hold, so neither is written.",
    );
    return;
  }
  await draft.write(ONNX_FILE, [encodeNetwork(new Onnx(), graph, dense)]);
  if (options.savedModel) await draft.write(SAVED_MODEL_FILE, [encodeNetwork(new SavedModel(), graph, dense)]);
}

/** One export, from the choice of its version until its folder is whole. The export folder is locked meanwhile. */
class Exporter {
  rows: RemoteRows | undefined;

  constructor(
    private readonly folder: ExportFolder,
    private readonly source: Source,
    private readonly assets: Asset[],
    private readonly options: ExportOptions,
  ) {}

  async run(): Promise<ExportResult> {
    const { folder, source, options } = this;
    const { storage } = folder;
    const { clearExport = false, redis, oss, log } = options;
    const remote = redis ?? oss;
    const given = options.modelVersion ?? remote?.embeddingVersion;
    await folder.sweep(given);
    const earlier = clearExport ? await folder.requireOnlyExports() : [];
    const version = await folder.chooseVersion(given, clearExport);
    const model = options.modelName ?? modelNameOf(source.checkpoint);
    const rowsVersion = remote?.embeddingVersion ?? version;
    if (redis) this.rows = new RedisWriter(await Pool.open(redis), prefixOf(model, rowsVersion), redis, source.kernels);
    if (oss) this.rows = await BucketRows.open(oss, model, rowsVersion, source.kernels);

    const { bytes, expires } = await this.#write(model, version, earlier.includes(version));
    for (const name of earlier) {
      if (name !== version) await folder.remove(name);
      log?.(`Removed the earlier export ${pathIn(storage, name)}.`, "progress");
    }
    return {
      path: pathIn(storage, version),
      version,
      step: source.checkpoint.manifest.step,
      table_rows: sum(source.tables.map(({ rows }) => rows)),
      bytes,
      rows_at: this.rows?.location ?? null,
      expires_at: expires?.toISOString() ?? null,
    };
  }

  async #write(model: string, version: string, replaces: boolean): Promise<{ bytes: number; expires?: Date }> {
    const { folder, source, options, rows } = this;
    const { exportDoneFile, clearExport = false } = options;
    // A draft in a bucket has the version's own name.
    const isInPlace = folder.storage.localFolder === undefined;
    if (replaces && isInPlace) await folder.remove(version);
    const draft = await folder.storage.draft(version);
    try {
      const listed = new ListedDraft(draft, source.kernels);
      await writeModel(listed, source, this.assets, options);
      let placed: PlacedRows = { place: { store: "bundle" } };
      if (rows) placed = await placeRows(rows, source, options.redis ?? options.oss ?? {}, clearExport);
      else await listed.writeTables(source);
      const manifest: ExportManifest = {
        format: EXPORT_FORMAT,
        model_name: model,
        model_version: version,
        model_type: source.spec.config.model?.type ?? "custom",
        step: source.checkpoint.manifest.step,
        timestamp: Math.floor(Date.now() / 1000),
        rows: placed.place,
        tables: source.tables,
        files: listed.files,
        done_file: exportDoneFile,
      };
      for (const { name, bytes } of options.verbose ? listed.files : [])
        options.log?.(`Wrote ${name}: ${formatBytes(bytes)}.`);
      options.signal?.throwIfAborted();
      await draft.flush();
      if (replaces && !isInPlace) await folder.remove(version);
      const sealed = seal(manifest, source.kernels);
      if (exportDoneFile) await draft.write(MANIFEST_FILE, [sealed]);
      await draft.publish(exportDoneFile ?? MANIFEST_FILE, exportDoneFile ? Buffer.from(DONE_TEXT) : sealed);
      return { bytes: sum(listed.files.map(({ bytes }) => bytes)), expires: placed.expires };
    } catch (error) {
      await draft.discard();
      throw error;
    }
  }
}

async function openFolder(options: ExportOptions, kernels: Kernels): Promise<ExportFolder> {
  const folder = new ExportFolder(await openStorage(options.exportDir, options.oss), kernels);
  // Before the lock is asked for, which a live run would refuse with less to say.
  if (options.clearExport) await folder.requireOnlyExports();
  return folder;
}

/** Writes a model for serving. Under a launcher such as mpirun only the first rank does; the others get undefined. */
export async function exportModel(options: ExportOptions): Promise<ExportResult | undefined> {
  checkOptions(options);
  if (launchOf().rank > 0) return undefined;
  const kernels = loadKernels({ threads: 1, log: options.log });
  const source = new Source(await findCheckpoint(options, kernels), options.quantize ?? "fp32", kernels, options);
  const assets = await findAssets(options);
  const folder = await openFolder(options, kernels);
  const exporter = new Exporter(folder, source, assets, options);
  try {
    const release = await folder.storage.lock();
    const result = await exporter.run().finally(release);
    if (options.follow && exporter.rows instanceof RedisWriter) {
      for (const line of [...describeResult(result), "Following the run."]) options.log?.(line, "progress");
      await followIntoRedis(exporter.rows, source);
      result.expires_at = exporter.rows.expires?.toISOString() ?? null;
    }
    return result;
  } finally {
    await exporter.rows?.close();
  }
}
