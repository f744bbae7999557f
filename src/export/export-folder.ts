// What an export folder holds, and which of it may be removed.
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { explainFileError, InputError } from "../base/errors.js";
import { listCheckpoints } from "../checkpoint/listing.js";
import type { Kernels } from "../native/kernels.js";
import { openStorage, pathIn, readSmallFile } from "../storage/open.js";
import { DRAFT_ENDING, LOCK_FILE, type Storage } from "../storage/storage.js";
import { isBundle } from "./bundle.js";
import { type ExportManifest, MANIFEST_FILE, manifestSchema, SCHEMA_FILE, unseal } from "./manifest.js";
import { type ExportOptions, isExportEntry } from "./options.js";

type Entry = { name: string } & ({ kind: "version" | "unfinished" } | { kind: "stranger"; path: string });

export class ExportFolder {
  private constructor(
    readonly storage: Storage,
    private readonly kernels: Kernels,
  ) {}

  /** Refuses what it can before the lock is asked for, which a live run would refuse with less to say. */
  static async open({ exportDir, oss, clearExport }: ExportOptions, kernels: Kernels): Promise<ExportFolder> {
    const folder = new ExportFolder(await openStorage(exportDir, oss), kernels);
    if (clearExport) await folder.requireOnlyExports();
    if ((await listCheckpoints(folder.storage)).length > 0)
      throw new InputError(
        `${exportDir} is a run's folder; choose another --export_dir, such as ${pathIn(folder.storage, "export")}`,
      );
    return folder;
  }

  async #names(): Promise<string[]> {
    return (await this.storage.list("")).filter((name) => !LOCK_FILE.test(name));
  }

  async #manifestOf(folder: string): Promise<ExportManifest | undefined> {
    try {
      const bytes = await readSmallFile(this.storage, `${folder}/${MANIFEST_FILE}`);
      return bytes && unseal(bytes, manifestSchema, folder, this.kernels);
    } catch (error) {
      if (error instanceof InputError) return undefined;
      throw error;
    }
  }

  /** A folder is recloom's only if every file in it is. Without a manifest to say so, their names have to. */
  async #examine(name: string): Promise<Entry> {
    const paths = await this.storage.listTree(name);
    const isDraft = name.endsWith(DRAFT_ENDING);
    // The schema is written first.
    if (
      !paths ||
      !(paths.includes(SCHEMA_FILE) || (isDraft && paths.length === 0) || (await isBundle(this.storage, name)))
    )
      return { name, kind: "stranger", path: name };
    const manifest = await this.#manifestOf(name);
    const listed = manifest && [MANIFEST_FILE, manifest.done_file, ...manifest.files.map((file) => file.name)];
    const stray = paths.find((path) => !(listed?.includes(path) ?? isExportEntry(path.split("/")[0])));
    if (stray !== undefined) return { name, kind: "stranger", path: `${name}/${stray}` };
    if (!isDraft && paths.includes(MANIFEST_FILE)) return { name, kind: "version" };
    // Only a bucket has unfinished exports under their own names.
    return isDraft || this.storage.localFolder === undefined
      ? { name, kind: "unfinished" }
      : { name, kind: "stranger", path: name };
  }

  /** The names of all that it holds, if all are exports. */
  async requireOnlyExports(): Promise<string[]> {
    const names = await this.#names();
    for (const name of names) {
      const entry = await this.#examine(name);
      if (entry.kind !== "stranger") continue;
      throw new InputError(
        `--clear_export removes only exports, and ${pathIn(this.storage, entry.path)} is no part of one; nothing was removed. Move it away, or choose another --export_dir`,
      );
    }
    return names;
  }

  /** Removes what an export that was killed has left. Only the holder of the lock may. */
  async sweep(version: string | undefined): Promise<void> {
    for (const name of await this.#names()) {
      if ((name.endsWith(DRAFT_ENDING) || name === version) && (await this.#examine(name)).kind === "unfinished")
        await this.remove(name);
    }
  }

  /** The given version, or else Unix seconds, or the next number that is free. */
  async chooseVersion(given: string | undefined, mayReplace: boolean): Promise<string> {
    const names = await this.#names();
    const isTaken = (name: string): boolean => names.includes(name) || names.includes(name + DRAFT_ENDING);
    if (given !== undefined && isTaken(given) && !mayReplace) {
      throw new InputError(
        `${pathIn(this.storage, names.includes(given) ? given : given + DRAFT_ENDING)} exists, and is not written over; choose another --model_version, or add --clear_export`,
      );
    }
    let seconds = Math.floor(Date.now() / 1000);
    // Exports within one second have counted on, and the newest must stay the highest.
    for (const name of names) if (Number(name) >= seconds && Number(name) < seconds + 3600) seconds = Number(name) + 1;
    return given ?? String(seconds);
  }

  /** Half a version is none, and what a kill leaves is still known as an unfinished export: the schema goes last. */
  async remove(name: string): Promise<void> {
    const folder = await this.#setAside(name);
    const done = (await this.#manifestOf(folder))?.done_file;
    const paths = new Set([...(done ? [done] : []), MANIFEST_FILE, ...((await this.storage.listTree(folder)) ?? [])]);
    paths.delete(SCHEMA_FILE);
    await this.storage.remove(folder, [...paths]);
    await this.storage.removeTree(folder);
  }

  /** On a disk, only a draft's name marks a folder as unfinished. No version's draft has this one. */
  async #setAside(name: string): Promise<string> {
    const { localFolder } = this.storage;
    if (localFolder === undefined || name.endsWith(DRAFT_ENDING)) return name;
    const [path, aside] = [join(localFolder, name), `${name}~old${DRAFT_ENDING}`];
    await rename(path, join(localFolder, aside)).catch((error: unknown) => {
      throw explainFileError(error, "remove", path);
    });
    return aside;
  }
}
