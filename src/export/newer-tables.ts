// `export --join`: newer side tables for a model that is not trained again.

import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { listOf } from "../base/words.js";
import type { Checkpoint } from "../checkpoint/read.js";
import { type Assets, closeAssets } from "../data/assets.js";
import { loadKernels } from "../native/load.js";
import type { ExportOptions } from "./options.js";

export async function newerTablesFor(
  checkpoint: Checkpoint,
  { join = [], log = () => {} }: ExportOptions,
): Promise<Assets> {
  if (join.length === 0) return new Map();
  // Only an export that needs the readers of files loads them.
  const { findNewerFiles, packNewerTables } = await import("../data/join/newer-tables.js");
  const { schema, config } = checkpoint.model;
  const given = join.map((file) => ({ file }));
  const files = await findNewerFiles({ schema, settings: config.data?.join ?? [] }, given, "only those", log);
  const [other] = files.others;
  if (other) {
    const known = listOf((schema.joins ?? []).map(({ name }) => name)) || "none";
    throw new InputError(
      `${other.settings.file} is no newer version of a side table of the model, which has ${known}; give a table with the same key and columns, or add this one to the run with ${option("resume")}`,
    );
  }
  const reading = { badRows: config.data?.bad_rows, kernels: loadKernels({ threads: 1 }), log };
  const assets = await checkpoint.assets();
  return packNewerTables(files, schema, { schema, assets }, reading).finally(() => closeAssets(assets));
}
