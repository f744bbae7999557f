// Which files a run has consumed, and what is left to train on.

import { statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { count } from "../../base/words.js";
import type { FileRecord, Progress } from "../../checkpoint/progress.js";
import type { DataFile } from "../../data/data-file.js";
import { readBytes } from "../../data/formats/bytes.js";
import { crc32c } from "../../native/checksum.js";

const CHUNK_BYTES = 2 ** 16;
/** Checksums cover up to 64 MiB of a file and 1 GiB in all, so that a large data set is not read twice. */
const MAX_CHUNKS = { file: 2 ** 10, all: 2 ** 14 };

function checksum(file: DataFile, chunks: number): number {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  let previous = 0;
  for (const part of file.parts?.map((path) => ({ ...file, path, bytes: statSync(path).size })) ?? [file]) {
    const spacing = Math.max(CHUNK_BYTES, (part.bytes - CHUNK_BYTES) / (chunks - 1));
    for (let number = 0; number < chunks && number * spacing < part.bytes; number++)
      previous = crc32c(readBytes(part, Math.floor(number * spacing), CHUNK_BYTES, buffer), previous);
  }
  return previous;
}

/** A stream is not recorded, since its rows are always new. */
export function recordFiles(files: readonly DataFile[]): FileRecord[] {
  const chunks = Math.max(4, Math.min(MAX_CHUNKS.file, Math.floor(MAX_CHUNKS.all / files.length)));
  return files
    .filter((file) => !file.stream)
    .map((file) => ({ path: resolve(file.path), bytes: file.bytes, chunks, crc32c: checksum(file, chunks) }));
}

export interface Remaining {
  /** The files of the checkpoint's pass in its order, if they were all given. */
  current?: DataFile[];
  fresh: DataFile[];
}

/** A file is known by its path, or, once moved, by its name and content. */
export function remainingFiles(files: readonly DataFile[], { consumed, pass }: Progress): Remaining {
  const byName = new Map<string, FileRecord[]>();
  for (const record of [...consumed, ...pass.files])
    byName.set(basename(record.path), [...(byName.get(basename(record.path)) ?? []), record]);
  const known = new Map<FileRecord, DataFile>();
  const fresh: DataFile[] = [];
  for (const file of files) {
    const candidates = file.stream ? [] : (byName.get(basename(file.path)) ?? []);
    const same = candidates.filter(
      (record) => record.bytes === file.bytes && record.crc32c === checksum(file, record.chunks),
    );
    const changed = candidates.find((record) => record.path === resolve(file.path) && !same.includes(record));
    if (changed) {
      const how =
        changed.bytes === file.bytes ? "its checksum differs" : `it had ${changed.bytes} bytes and has ${file.bytes}`;
      throw new InputError(
        `${file.name} has changed since this run read it: ${how}; put it back, give new rows as a new file, or start again with ${option("overwrite")}`,
      );
    }
    for (const record of same) known.set(record, file);
    if (same.length === 0) fresh.push(file);
  }
  const missing = pass.files.filter((record) => !known.has(record));
  if (missing.length > 0 && pass.state === "reading") {
    throw new InputError(
      `the run stopped in the middle of ${missing[0].path}${missing.length > 1 ? ` and ${count(missing.length - 1, "other file")}` : ""}; give those files too, so that none of their rows is lost`,
    );
  }
  return {
    current:
      missing.length === 0 && pass.files.length > 0
        ? pass.files.map((record) => known.get(record) as DataFile)
        : undefined,
    fresh,
  };
}
