// Writes one version's folder, which appears whole or not at all.

import { encodeSafetensors } from "../artifact/safetensors.js";
import { sum } from "../base/arrays.js";
import { formatBytes } from "../base/words.js";
import { type Asset, writeAssets } from "./assets.js";
import type { ExportFolder } from "./export-folder.js";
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
import { networkFile } from "./network/network-file.js";
import { type ExportOptions, ONNX_FILE, SAVED_MODEL_FILE } from "./options.js";
import { denseOf, type Source } from "./source.js";
import { type PlacedRows, placeRows, type RemoteRows } from "./stores/remote-rows.js";

const DONE_TEXT = "ExportDone";
const MAX_PROTOBUF_BYTES = 2e9;

export interface Version {
  name: string;
  model: string;
  source: Source;
  assets: Asset[];
  /** Where the tables go, if not into the folder. */
  rows?: RemoteRows;
  /** Whether it takes the place of a version of its name. */
  replaces: boolean;
}

async function writeModel(draft: ListedDraft, { source, assets }: Version, options: ExportOptions): Promise<void> {
  const { schema, graph } = source.spec;
  const dense = await denseOf(source.checkpoint);
  await draft.write(SCHEMA_FILE, [Buffer.from(`${JSON.stringify(schema, null, 2)}\n`)]);
  await draft.write(GRAPH_FILE, [Buffer.from(`${JSON.stringify(graph)}\n`)]);
  await draft.write(DENSE_FILE, encodeSafetensors(dense));
  await writeAssets(draft, assets, source.tables);
  if (sum([...dense.values()].map(({ data }) => data.byteLength)) > MAX_PROTOBUF_BYTES) {
    options.log?.(
      "The network's weights pass the 2 GB that an ONNX file or a SavedModel can hold, so neither is written.",
    );
    return;
  }
  await draft.write(ONNX_FILE, [await networkFile("onnx", source.spec, dense)]);
  if (options.savedModel) await draft.write(SAVED_MODEL_FILE, [await networkFile("savedModel", source.spec, dense)]);
}

export async function writeVersion(
  folder: ExportFolder,
  version: Version,
  options: ExportOptions,
): Promise<{ bytes: number; expires?: Date }> {
  const { name, source, rows, replaces } = version;
  const { exportDoneFile, clearExport = false } = options;
  // A draft in a bucket has the version's own name.
  const isInPlace = folder.storage.localFolder === undefined;
  if (replaces && isInPlace) await folder.remove(name);
  const draft = await folder.storage.draft(name);
  try {
    const listed = new ListedDraft(draft, source.kernels);
    await writeModel(listed, version, options);
    let placed: PlacedRows = { place: { store: "bundle" } };
    if (rows) placed = await placeRows(rows, source, options.redis ?? options.oss ?? {}, clearExport);
    else await listed.writeTables(source);
    const manifest: ExportManifest = {
      format: EXPORT_FORMAT,
      model_name: version.model,
      model_version: name,
      model_type: source.spec.config.model?.type ?? "custom",
      step: source.checkpoint.manifest.step,
      timestamp: Math.floor(Date.now() / 1000),
      rows: placed.place,
      tables: source.tables,
      files: listed.files,
      done_file: exportDoneFile,
    };
    for (const file of options.verbose ? listed.files : [])
      options.log?.(`Wrote ${file.name}: ${formatBytes(file.bytes)}.`);
    options.signal?.throwIfAborted();
    await draft.flush();
    if (replaces && !isInPlace) await folder.remove(name);
    const sealed = seal(manifest, source.kernels);
    if (exportDoneFile) await draft.write(MANIFEST_FILE, [sealed]);
    await draft.publish(exportDoneFile ?? MANIFEST_FILE, exportDoneFile ? Buffer.from(DONE_TEXT) : sealed);
    return { bytes: sum(listed.files.map(({ bytes }) => bytes)), expires: placed.expires };
  } catch (error) {
    await draft.discard();
    throw error;
  }
}
