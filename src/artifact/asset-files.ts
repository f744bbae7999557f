// A model's assets as files of a checkpoint or an export. The ending says whether one is loaded or read in place.
import { closeSync, openSync } from "node:fs";
import { chunksOf } from "../base/arrays.js";
import { explainFileError } from "../base/errors.js";
import {
  type Asset,
  type Assets,
  assetBytes,
  closeAssets,
  emptyAsset,
  isInMemory,
  MAX_MEMORY_ASSET_BYTES,
  readFromAsset,
  writeToAsset,
} from "../data/assets.js";
import type { CheckedReader, ChecksummedWriter, FileEntry } from "./files.js";

export const ASSET_FILE = /^asset-([\w-]+)\.(memory|disk)$/;

async function* contentOf(asset: Asset): AsyncGenerator<Uint8Array> {
  for (const [position, chunk] of chunksOf(assetBytes(asset))) {
    readFromAsset(asset, chunk, position);
    yield chunk;
  }
}

/** Returns the files' entries. */
export async function writeAssetFiles(writer: ChecksummedWriter, assets: Assets): Promise<FileEntry[]> {
  for (const [name, asset] of assets)
    await writer.stream(`asset-${name}.${isInMemory(asset) ? "memory" : "disk"}`, contentOf(asset), assetBytes(asset));
  return writer.entries.filter(({ name }) => ASSET_FILE.test(name));
}

/** An open file stays readable when retention removes it. */
async function openInPlace(files: CheckedReader, entry: FileEntry, path: string): Promise<Asset> {
  await files.readChunks(entry.name, () => {});
  try {
    return { descriptor: openSync(path, "r"), bytes: entry.bytes };
  } catch (error) {
    throw explainFileError(error, "read", path);
  }
}

async function readAssetFile(files: CheckedReader, entry: FileEntry): Promise<Asset> {
  const inMemory = entry.name.endsWith(".memory");
  const path = files.localPath(entry.name);
  if (!inMemory && path !== undefined) return openInPlace(files, entry, path);
  if (entry.bytes % 4 !== 0 || (inMemory && entry.bytes > MAX_MEMORY_ASSET_BYTES))
    throw files.damage(entry.name, "has a size that no asset can have");
  const asset = emptyAsset(entry.bytes, inMemory);
  try {
    await files.readChunks(entry.name, (chunk, position) => writeToAsset(asset, chunk, position));
    return asset;
  } catch (error) {
    if (!isInMemory(asset)) closeSync(asset.descriptor);
    throw error;
  }
}

/** By name, each asset's file in these folders. Of two with one name, that in the later folder counts. */
export function findAssetFiles(folders: readonly CheckedReader[]): Map<string, [CheckedReader, FileEntry]> {
  const latest = new Map<string, [CheckedReader, FileEntry]>();
  for (const files of folders) {
    for (const entry of files.entries) {
      const name = ASSET_FILE.exec(entry.name)?.[1];
      if (name !== undefined) latest.set(name, [files, entry]);
    }
  }
  return latest;
}

/** Reads and checks the assets in these folders. */
export async function readAssetFiles(folders: readonly CheckedReader[]): Promise<Map<string, Asset>> {
  const assets = new Map<string, Asset>();
  try {
    for (const [name, [files, entry]] of findAssetFiles(folders)) assets.set(name, await readAssetFile(files, entry));
    return assets;
  } catch (error) {
    closeAssets(assets);
    throw error;
  }
}
