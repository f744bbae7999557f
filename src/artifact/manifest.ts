// Checkpoints and exports both have a sealed manifest: JSON that starts with its format and version, and ends with a
// checksum of itself.
import type { z } from "zod";
import { InputError } from "../base/errors.js";
import { crc32c } from "../native/checksum.js";
import { pathIn, readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";

export const MANIFEST_FILE = "manifest.json";

/** One kind of manifest. */
export interface ManifestFormat<Content> {
  /** The manifest's `format` key. */
  name: string;
  /** The version that is written. All earlier ones are read too. */
  version: number;
  /** What the manifest describes, as in "a recloom checkpoint". */
  describes: string;
  /** What a user can do about damage. */
  remedy(): string;
  /** Checks the content of any version, and gives it in the form of the current one. */
  schema(version: number): z.ZodType<Content>;
}

/** `version` is the one that the manifest was written in. */
export type Sealed<Content> = Content & { version: number; crc32c: number };

/** A saved file is missing, cut off or altered. */
export class DamageError extends InputError {
  constructor(
    readonly finding: string,
    format: Pick<ManifestFormat<unknown>, "remedy">,
  ) {
    super(`${finding}; ${format.remedy()}`);
  }
}

const CHECKSUM_KEY = '"crc32c":';
/** The `format` key comes first, so it lies within this many bytes. */
const HEADING_BYTES = 64;

/** The manifest's bytes, and their checksum, which also identifies the manifest. */
export function seal<Content>(format: ManifestFormat<Content>, content: Content): { bytes: Buffer; crc32c: number } {
  const json = JSON.stringify({ format: format.name, version: format.version, ...content });
  const body = Buffer.from(`${json.slice(0, -1)},`);
  const checksum = crc32c(body);
  return { bytes: Buffer.concat([body, Buffer.from(`${CHECKSUM_KEY}${checksum}}\n`)]), crc32c: checksum };
}

/** `path` names the manifest in messages. A newer version is an InputError, and no damage. */
export function unseal<Content>(format: ManifestFormat<Content>, bytes: Buffer, path: string): Sealed<Content> {
  const damage = (finding: string): DamageError => new DamageError(`${path} ${finding}`, format);
  let json: { format?: unknown; version: number; crc32c: number } | null;
  try {
    json = JSON.parse(bytes.toString());
  } catch {
    throw damage("is cut off or altered: it is not JSON");
  }
  if (json?.format !== format.name) throw damage(`is not the manifest of ${format.describes}`);
  // This comes before the checksum, which a newer version may compute differently.
  if (json.version > format.version) {
    throw new InputError(
      `${path} has format version ${Number(json.version)}, newer than the ${format.version} that this recloom reads; upgrade recloom`,
    );
  }
  if (crc32c(bytes.subarray(0, bytes.lastIndexOf(CHECKSUM_KEY))) !== json.crc32c)
    throw damage("is altered: it does not match its checksum");
  const { data, error } = format.schema(json.version).safeParse(json);
  if (error) throw damage(`is altered: its ${error.issues[0].path.join(".")} is out of bounds`);
  return { ...data, version: json.version, crc32c: json.crc32c };
}

export const manifestPath = (folder: string): string => (folder ? `${folder}/${MANIFEST_FILE}` : MANIFEST_FILE);

/** Undefined if the folder has no manifest. */
export async function findManifest<Content>(
  format: ManifestFormat<Content>,
  storage: Storage,
  folder = "",
): Promise<Sealed<Content> | undefined> {
  const bytes = await readSmallFile(storage, manifestPath(folder));
  return bytes && unseal(format, bytes, pathIn(storage, manifestPath(folder)));
}

export async function readManifest<Content>(
  format: ManifestFormat<Content>,
  storage: Storage,
  folder = "",
): Promise<Sealed<Content>> {
  const manifest = await findManifest(format, storage, folder);
  if (!manifest) throw new DamageError(`${pathIn(storage, manifestPath(folder))} is missing`, format);
  return manifest;
}

/** Whether a folder's manifest, even a damaged one, starts with this format's name. */
export async function hasFormat(storage: Storage, folder: string, name: string): Promise<boolean> {
  const bytes = await readSmallFile(storage, manifestPath(folder));
  return bytes?.subarray(0, HEADING_BYTES).includes(`"${name}"`) ?? false;
}

/** Text that differs between two manifests written to the same path. It is empty if there is no manifest. */
export async function manifestStamp(storage: Storage, folder: string): Promise<string> {
  const bytes = await readSmallFile(storage, manifestPath(folder));
  return bytes?.subarray(bytes.lastIndexOf(CHECKSUM_KEY)).toString() ?? "";
}
