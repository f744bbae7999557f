// Files are opened synchronously, so that a transfer is under way before its caller goes back to computing.
import { closeSync, constants, fstatSync, fsync, lstatSync, openSync, read, rmSync, writev } from "node:fs";
import { lstat, mkdir, readdir, rename, rm, rmdir, unlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { errorCode, explainFileError, InputError } from "../base/errors.js";
import { lockFolder } from "./local-lock.js";
import { DRAFT_ENDING, type Draft, type Storage } from "./storage.js";

const isAbsent = (error: unknown): boolean => ["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "");

async function explained<T>(action: string, path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw explainFileError(error, action, path);
  }
}

async function syncAndClose(file: number): Promise<void> {
  try {
    await promisify(fsync)(file);
  } finally {
    closeSync(file);
  }
}

async function syncFolder(folder: string): Promise<void> {
  if (process.platform !== "win32") await syncAndClose(openSync(folder, "r"));
}

function withoutFirst(bytes: number, parts: readonly Uint8Array[]): Uint8Array[] {
  let skip = bytes;
  return parts.flatMap((part) => {
    skip -= part.length;
    return skip < 0 ? [part.subarray(Math.max(0, part.length + skip))] : [];
  });
}

/** Leaves the file open, and not yet durable. */
async function create(path: string, parts: readonly Uint8Array[]): Promise<number> {
  rmSync(path, { force: true });
  const file = openSync(path, "wx");
  try {
    for (let left = withoutFirst(0, parts); left.length > 0; )
      left = withoutFirst((await promisify(writev)(file, left)).bytesWritten, left);
    return file;
  } catch (error) {
    closeSync(file);
    throw error;
  }
}

class LocalDraft implements Draft {
  readonly #names: string[] = [];
  readonly #syncs: Promise<void>[] = [];

  constructor(
    private readonly folder: string,
    private readonly target: string,
  ) {}

  async write(name: string, parts: readonly Uint8Array[]): Promise<void> {
    const path = join(this.folder, name);
    this.#names.push(name);
    const file = await explained("write", path, () => create(path, parts));
    // The disk works on two files while the next is made.
    const sync = explained("write", path, () => syncAndClose(file));
    sync.catch(() => {});
    await this.#syncs[this.#syncs.push(sync) - 3];
  }

  async publish(name: string, bytes: Uint8Array): Promise<void> {
    await this.write(name, [bytes]);
    await Promise.all(this.#syncs);
    await explained("write", this.target, async () => {
      await syncFolder(this.folder);
      await rename(this.folder, this.target);
      await syncFolder(dirname(this.target));
    });
  }

  async discard(): Promise<void> {
    await Promise.allSettled(this.#syncs);
    await Promise.allSettled(this.#names.map((name) => unlink(join(this.folder, name))));
    await rmdir(this.folder).catch(() => {});
  }
}

export class LocalStorage implements Storage {
  readonly localFolder: string;

  constructor(readonly location: string) {
    this.localFolder = location;
  }

  async list(folder: string): Promise<string[]> {
    const path = join(this.location, folder);
    return readdir(path).catch((error: unknown) => {
      if (errorCode(error) === "ENOENT" || (folder !== "" && isAbsent(error))) return [];
      throw explainFileError(error, "open the folder", path);
    });
  }

  async read(relative: string, allocate: (bytes: number) => Buffer): Promise<Buffer | undefined> {
    const path = join(this.location, relative);
    const linked = (): InputError =>
      new InputError(`${path} is behind a link, which is not followed; put the real file there`);
    let file: number | undefined;
    try {
      if (relative.includes("/") && lstatSync(dirname(path)).isSymbolicLink()) throw linked();
      file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      const stats = fstatSync(file);
      if (!stats.isFile()) return undefined;
      const buffer = allocate(stats.size);
      let filled = 0;
      for (let got = 1; got > 0 && filled < stats.size; filled += got)
        got = (await promisify(read)(file, buffer, filled, stats.size - filled, filled)).bytesRead;
      return buffer.subarray(0, filled);
    } catch (error) {
      if (isAbsent(error)) return undefined;
      throw errorCode(error) === "ELOOP" ? linked() : explainFileError(error, "read", path);
    } finally {
      if (file !== undefined) closeSync(file);
    }
  }

  async write(relative: string, bytes: Uint8Array): Promise<void> {
    const path = join(this.location, relative);
    const temporary = path + DRAFT_ENDING;
    try {
      await mkdir(dirname(path), { recursive: true });
      await syncAndClose(await create(temporary, [bytes]));
      await rename(temporary, path);
      await syncFolder(dirname(path));
    } catch (error) {
      await unlink(temporary).catch(() => {});
      throw explainFileError(error, "write", path);
    }
  }

  async draft(folder: string): Promise<Draft> {
    const target = join(this.location, folder);
    await explained("write", target, async () => {
      await mkdir(this.location, { recursive: true });
      await mkdir(target + DRAFT_ENDING);
    });
    return new LocalDraft(target + DRAFT_ENDING, target);
  }

  async remove(folder: string, names: readonly string[]): Promise<void> {
    const path = join(this.location, folder);
    if (folder !== "" && !(await lstat(path).catch(() => undefined))?.isDirectory()) return;
    for (const name of names) await explained("remove", join(path, name), () => rm(join(path, name), { force: true }));
    if (folder !== "") await rmdir(path).catch(() => {});
  }

  async lock(): Promise<() => Promise<void>> {
    return explained("write to", this.location, async () => {
      const firstMade = await mkdir(this.location, { recursive: true });
      if (firstMade) await syncFolder(dirname(firstMade));
      const release = await lockFolder(this.location);
      return async () => {
        await release();
        // A run that saved nothing leaves no folder behind.
        for (
          let folder = resolve(this.location);
          firstMade && folder.startsWith(resolve(firstMade));
          folder = dirname(folder)
        ) {
          await rmdir(folder).catch(() => {});
        }
      };
    });
  }
}
