import { randomBytes } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { explainFileError, InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import { checkPath } from "./open.js";

export interface OutputOptions {
  /** Whether a file that exists may be replaced. */
  replace: boolean;
  log: Log;
}

/** Writes text, gzipped if the name ends in `.gz`. A failure leaves no half file, and an earlier one as it was. */
export async function writeOutput(
  path: string,
  text: AsyncIterable<string> | Iterable<string>,
  { replace, log }: OutputOptions,
): Promise<void> {
  checkPath(path);
  const existing = await stat(path).catch(() => undefined);
  if (existing?.isFile() && !replace) throw new InputError(`${path} exists; add --overwrite, or choose another path`);
  // A device or a pipe is written in place.
  const inPlace = existing !== undefined && !existing.isFile();
  const target = existing?.isFile() ? await realpath(path) : path;
  const draft = inPlace ? path : `${target}.${randomBytes(4).toString("hex")}.tmp`;
  try {
    await mkdir(dirname(target), { recursive: true });
    await (path.endsWith(".gz")
      ? pipeline(text, createGzip(), createWriteStream(draft))
      : pipeline(text, createWriteStream(draft)));
    if (!inPlace) await rename(draft, target);
  } catch (error) {
    if (!inPlace) await rm(draft, { force: true }).catch(() => {});
    throw explainFileError(error, "write", path);
  }
  if (existing?.isFile()) log(`Replaced ${path}.`);
}
