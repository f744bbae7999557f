import { resolve } from "node:path";
import { sum, toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { type Log, listOf } from "../base/words.js";
import { type ResolvedConfig, resolveConfig } from "../config/complete.js";
import type { Config } from "../config/schema.js";
import { findColumn } from "../data/column-names.js";
import type { DataFile } from "../data/data-file.js";
import { estimateRows } from "../data/dataset.js";
import { recordBytes } from "../data/fields.js";
import { STANDARD_INPUT } from "../data/paths.js";
import { evictsByDataTime } from "../embedding/settings.js";
import type { Schema } from "../features/schema.js";

/** Checks the config against the files, and fills in its defaults. */
export function settle(given: Config, files: readonly DataFile[], schema: Schema, log: Log): ResolvedConfig {
  const stream = files.find((file) => file.stream);
  if (stream && !files.every((file) => file.stream))
    throw new InputError(`${stream.name} is a stream, which cannot be mixed with files; pipe them in with it`);
  if (stream && (given.train?.epochs ?? 1) > 1)
    throw new InputError(
      `${stream.name} can be read only once, but train.epochs is ${given.train?.epochs}; save it to a file first`,
    );
  if (stream && given.train?.holdout)
    throw new InputError(
      `${stream.name} can be read only once, so no rows can be held out of it; give --eval DATA instead`,
    );
  if (evictsByDataTime(given.embedding) && schema.timestamp === undefined) {
    throw new InputError(
      'embedding.eviction_threshold needs a clock; name a column in data.timestamp, or set embedding.eviction_clock = "wall"',
    );
  }
  for (const file of files) {
    const extra = file.columns.filter((name) => name !== "" && findColumn(schema.header, name) < 0);
    if (extra.length > 0)
      log(`Warning: ${file.name} has columns that the first file lacked, which are not used: ${listOf(extra)}.`);
  }
  const absolute = (paths: string | string[] | undefined): string[] | undefined =>
    paths === undefined ? undefined : toList(paths).map((path) => (path === STANDARD_INPUT ? path : resolve(path)));
  const data = {
    ...given.data,
    train: absolute(given.data?.train),
    eval: absolute(given.data?.eval),
    label: schema.labels.map(({ name }) => name),
  };
  return resolveConfig(
    { ...given, data },
    { rows: estimateRows(files), blocks: sum(files.map((file) => file.blocks)), recordBytes: recordBytes(schema) },
    log,
  );
}
