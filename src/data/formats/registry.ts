// The formats: how each is recognised, and its code, which loads on first use.
import { InputError } from "../../base/errors.js";
import type { Log } from "../../base/words.js";
import type { Kernels } from "../../native/kernels.js";
import type { DataFile, FileHead, Format, FormatName, Hints, ReadContext, ValueRun } from "../data-file.js";
import { withConstantColumns } from "./constant-columns.js";
import { requireText } from "./containers/unreadable.js";

const delimited = async (): Promise<Format> => (await import("./text/format.js")).textFormat;

const FORMATS: Record<FormatName, () => Promise<Format>> = {
  csv: delimited,
  criteo: delimited,
  parquet: async () => (await import("./parquet/format.js")).parquetFormat,
  arrow: async () => (await import("./arrow/format.js")).arrowFormat,
  jsonl: async () => (await import("./text/json-lines.js")).jsonLinesFormat,
  libsvm: async () => (await import("./text/libsvm.js")).libsvmFormat,
  tfrecord: async () => (await import("./tfrecord/format.js")).tfrecordFormat,
  npy: async () => (await import("./npy/format.js")).npyFormat,
};

/** Importing a loaded module again is slow, next to reading a block. */
const loaded: Partial<Record<FormatName, Promise<Format>>> = {};

export function loadFormat(name: FormatName): Promise<Format> {
  loaded[name] ??= FORMATS[name]().then(withConstantColumns);
  return loaded[name];
}

/** Every row's values, in the file's order. */
export async function* readValues(file: DataFile, context: ReadContext): AsyncGenerator<ValueRun> {
  const format = await loadFormat(file.format);
  for (let block = 0; block < file.blocks; block++) yield* format.values(file, block, context);
}

const SPARSE_LINE = /^[ \t]*([-+]?[\d.]+(e[-+]?\d+)?[ \t]+)?(qid|\d+):[-+\d.:e]+([ \t]+\d+:[-+\d.:e]+)*[ \t]*(#|$)/i;

function textFormatOf(name: string, text: Buffer): FormatName {
  const start = text.toString("utf8", 0, 2 ** 16).replace(/^\ufeff/, "");
  if (/^\s*\[\s*\{/.test(start))
    throw new InputError(`${name} is JSON, but one array; write an object on each line, as jq -c '.[]' does`);
  // A stray first line must be reported as such, and not become the header of a CSV file.
  if (/^\s*\{\s*["}]|^(#|\/\/|```).*\s+\{\s*"/.test(start)) return "jsonl";
  // A long line is judged by its first entries.
  const lines =
    start
      .match(/^[^#\r\n].*/gm)
      ?.slice(0, 16)
      .map((line) => (line.length > 256 ? line.slice(0, line.lastIndexOf(" ", 256)) : line)) ?? [];
  const sparse = lines.filter((line) => SPARSE_LINE.test(line)).length;
  const labelOnly = lines.filter((line) => /^[-+]?\d\s*$/.test(line)).length;
  return sparse > 0 && sparse + labelOnly > lines.length / 2 && /^[-+\d\s]/.test(lines[0]) ? "libsvm" : "csv";
}

/** By content. `configured` decides among the formats that are text. */
function detectFormat({ source, text, binary }: FileHead, configured: FormatName | undefined): FormatName {
  if (binary) return binary;
  requireText(source, text);
  if (configured === undefined || text.length === 0) return textFormatOf(source.name, text);
  // A config written for Criteo's logs also serves for copies of them in JSON Lines or libsvm.
  if (configured === "criteo")
    return textFormatOf(source.name, text) === "csv" ? configured : textFormatOf(source.name, text);
  if (!["tfrecord", "parquet", "arrow", "npy"].includes(configured)) return configured;
  throw new InputError(
    `${source.name} is text, but data.format is "${configured}"; remove that key, and each file's format is detected`,
  );
}

/** Opens an input in the format that its content shows. */
export async function openInput(head: FileHead, hints: Hints, log: Log, kernels: Kernels): Promise<DataFile> {
  const name = detectFormat(head, hints.format);
  const file = await (await loadFormat(name)).open(head, hints, log, kernels);
  if (hints.multi_hot_tables !== undefined && name !== "npy")
    log(`Warning: ${file.name}: data.multi_hot_tables expands npy days only, so these ids are read as they are.`);
  return file;
}
