// Files that appear whole or not at all.

import { randomBytes } from "node:crypto";
import { createWriteStream, type Stats } from "node:fs";
import { realpath, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { explainFileError, InputError } from "../base/errors.js";
import { makeFolders } from "../base/folders.js";
import { option } from "../base/option-names.js";
import type { Log } from "../base/words.js";
import { checkPath } from "./open.js";

export interface OutputOptions {
  /** Whether a file that exists may be replaced. */
  replace: boolean;
  log: Log;
}

/** A name beside `path` for a file that is still being written. */
export function draftPath(path: string): string {
  return `${path}.${randomBytes(4).toString("hex")}.tmp`;
}

export function isDraftOf(name: string, finalName: string): boolean {
  return name.startsWith(finalName) && /^\.[\da-f]{8}\.tmp$/.test(name.slice(finalName.length));
}

export async function requireReplaceable(path: string, replace: boolean): Promise<Stats | undefined> {
  const existing = await stat(path).catch(() => undefined);
  if (existing?.isFile() && !replace)
    throw new InputError(`${path} exists; add ${option("overwrite")}, or choose another path`);
  return existing;
}

/**
 * Writes text or bytes, gzipped if the name ends in `.gz`. A failure leaves no half file, and an earlier one as it was.
 */
export async function writeOutput(
  path: string,
  content: AsyncIterable<string | Uint8Array> | Iterable<string | Uint8Array>,
  { replace, log }: OutputOptions,
): Promise<void> {
  checkPath(path);
  const existing = await requireReplaceable(path, replace);
  // A device or a pipe is written in place.
  const inPlace = existing !== undefined && !existing.isFile();
  const target = existing?.isFile() ? await realpath(path) : path;
  const draft = inPlace ? path : draftPath(target);
  try {
    makeFolders(dirname(target));
    const file = createWriteStream(draft);
    // Until it has closed, the stream may still be about to create its file.
    const closed = new Promise<void>((resolve) => file.once("close", resolve));
    await (/\.gz$/i.test(path) ? pipeline(content, createGzip(), file) : pipeline(content, file)).finally(() => closed);
    if (!inPlace) await rename(draft, target);
  } catch (error) {
    if (!inPlace) await rm(draft, { force: true }).catch(() => {});
    throw explainFileError(error, "write", path);
  }
  if (existing?.isFile()) log(`Replaced ${path}.`);
}
