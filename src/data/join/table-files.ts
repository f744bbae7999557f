// Opens the files of the side tables that a config names.
import { basename, dirname } from "node:path";
import { InputError } from "../../base/errors.js";
import { defined } from "../../base/objects.js";
import type { Log } from "../../base/words.js";
import type { DataFile } from "../data-file.js";
import { type OpeningConfig, openNewData } from "../dataset.js";
import { STANDARD_INPUT } from "../paths.js";
import type { DataConfig, JoinConfig } from "../settings.js";
import { absolutePath } from "../tables/file-tree.js";

/** A side table whose columns are known, and whose rows have not been read. */
export interface TableFiles {
  settings: JoinConfig;
  /** As the settings say, or else from the path. */
  name: string;
  files: DataFile[];
  /** The first file's. */
  columns: string[];
}

/** `users` for `data/users.csv.gz`, `users/` and `users/*.parquet`. */
function nameOfPath(path: string): string {
  const stem = basename(path)
    .replace(/[.*?[{].*/s, "")
    .replace(/[-_]+$/, "");
  return stem || (dirname(path) === path ? "table" : nameOfPath(dirname(path)));
}

/** How a side table is read. Nothing is taken over from the log, which may well have another format. */
export function readingOf({ file, on, name, min_match, ...reading }: JoinConfig): DataConfig {
  return defined(reading);
}

/** `expected` are columns that the table may have, by which its header is recognised. */
export async function openTableFiles(
  settings: JoinConfig,
  expected: readonly string[],
  log: Log,
  sections: OpeningConfig["features"] = {},
): Promise<TableFiles> {
  const { file: path } = settings;
  const features = { ...Object.fromEntries(expected.filter(Boolean).map((name) => [name, {}])), ...sections };
  const files = path === STANDARD_INPUT ? [] : await openNewData([path], { data: readingOf(settings), features }, log);
  if (files.length === 0 || files.some(({ stream }) => stream))
    throw new InputError(`${path} is a stream, but a side table is read more than once; save it to a file first`);
  return { settings, name: settings.name ?? nameOfPath(absolutePath(path)), files, columns: files[0].columns };
}
