// Finds and opens exports.
import { statSync } from "node:fs";
import { decodeSafetensors, type StoredTensor } from "../artifact/safetensors.js";
import { explainFileError, InputError } from "../base/errors.js";
import type { Schema } from "../features/schema.js";
import type { Graph } from "../graph/graph.js";
import type { Kernels } from "../native/kernels.js";
import { openStorage, pathIn, readSmallFile } from "../storage/open.js";
import { type BucketAccess, DRAFT_ENDING, type Storage } from "../storage/storage.js";
import { CheckedFiles } from "./checked-files.js";
import {
  DENSE_FILE,
  EXPORT_FORMAT,
  type ExportManifest,
  GRAPH_FILE,
  isOfFormat,
  MANIFEST_FILE,
  manifestSchema,
  SCHEMA_FILE,
  unseal,
} from "./manifest.js";

export function isVersionName(name: string): boolean {
  return /^\w[\w.-]{0,99}$/.test(name) && !name.endsWith(DRAFT_ENDING);
}

/** A checkpoint has a manifest too. An export is known by its own, or if that is damaged, by its graph. */
export async function isBundle(storage: Storage, folder: string): Promise<boolean> {
  const names = await storage.list(folder);
  if (!names.includes(MANIFEST_FILE)) return false;
  if (names.includes(GRAPH_FILE) && names.includes(DENSE_FILE)) return true;
  return isOfFormat(await readSmallFile(storage, folder ? `${folder}/${MANIFEST_FILE}` : MANIFEST_FILE), EXPORT_FORMAT);
}

const order = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(100, "0"));

export async function versionsIn(storage: Storage): Promise<string[]> {
  const found: string[] = [];
  for (const name of await storage.list(""))
    if (isVersionName(name) && (await isBundle(storage, name))) found.push(name);
  return found.sort((a, b) => (order(a) + a < order(b) + b ? -1 : 1));
}

/** The finished versions in an export folder, lowest first. Runs of digits compare as numbers. */
export async function listVersions(exportDir: string, access?: BucketAccess): Promise<string[]> {
  return versionsIn(await openStorage(exportDir, access));
}

/** One version of an export, with all but its tables read and checked. */
export class Bundle {
  private constructor(
    readonly files: CheckedFiles,
    readonly manifest: ExportManifest,
    readonly schema: Schema,
    readonly graph: Graph,
    readonly dense: ReadonlyMap<string, StoredTensor>,
  ) {}

  /** `path` is a version's folder, or an export folder, which stands for its highest version. */
  static async open(path: string, kernels: Kernels, access?: BucketAccess): Promise<Bundle> {
    const bundle = await findBundle(path, kernels, access);
    if (bundle) return bundle;
    throw new InputError(`${path} holds no export; name the --export_dir of recloom export, or a version in it`);
  }

  static async read(storage: Storage, kernels: Kernels): Promise<Bundle> {
    const bytes = (await readSmallFile(storage, MANIFEST_FILE)) ?? Buffer.alloc(0);
    const manifest = unseal(bytes, manifestSchema, pathIn(storage, MANIFEST_FILE), kernels);
    const files = new CheckedFiles(storage, manifest.files, kernels);
    const json = async <T>(name: string): Promise<T> => JSON.parse((await files.read(name)).toString());
    const dense = decodeSafetensors(await files.read(DENSE_FILE));
    return new Bundle(files, manifest, await json<Schema>(SCHEMA_FILE), await json<Graph>(GRAPH_FILE), dense);
  }

  get path(): string {
    return this.files.storage.location;
  }

  /** Checks every file of the version's folder, and returns how many they are. */
  async verify(): Promise<number> {
    return (await this.files.verify()) + 1;
  }
}

/** As `Bundle.open`, but undefined if the path is no export. */
export async function findBundle(path: string, kernels: Kernels, access?: BucketAccess): Promise<Bundle | undefined> {
  const storage = await openStorage(path, access);
  try {
    if (storage.localFolder !== undefined && !statSync(path, { throwIfNoEntry: false })?.isDirectory())
      return undefined;
  } catch (error) {
    throw explainFileError(error, "read", path);
  }
  if (await isBundle(storage, "")) return Bundle.read(storage, kernels);
  const highest = (await versionsIn(storage)).at(-1);
  return highest === undefined ? undefined : Bundle.read(await openStorage(pathIn(storage, highest), access), kernels);
}
