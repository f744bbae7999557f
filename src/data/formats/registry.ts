// The formats: how each is recognised, and its code, which loads on first use.
import { InputError } from "../../base/errors.js";
import type { Log } from "../../base/words.js";
import type { Kernels } from "../../native/kernels.js";
import type { DataFile, FileHead, Format, FormatName, Hints, ReadContext, ValueRun } from "../data-file.js";
import { withConstantColumns } from "./constant-columns.js";
import { requireText } from "./containers/unreadable.js";
import { textFormatOf } from "./text/detect.js";

const delimited = async (): Promise<Format> => (await import("./text/format.js")).textFormat;

const FORMATS: Record<FormatName, () => Promise<Format>> = {
  csv: delimited,
  criteo: delimited,
  parquet: async () => (await import("./parquet/format.js")).parquetFormat,
  arrow: async () => (await import("./arrow/format.js")).arrowFormat,
  jsonl: async () => (await import("./text/json-lines.js")).jsonLinesFormat,
  libsvm: async () => (await import("./text/libsvm.js")).libsvmFormat,
  vw: async () => (await import("./text/vowpal-wabbit.js")).vowpalFormat,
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

/** By content. `configured` decides among the formats that are text. */
function detectFormat({ source, text, binary }: FileHead, hints: Hints): FormatName {
  const { format: configured } = hints;
  if (binary) return binary;
  requireText(source, text);
  if (configured === undefined || text.length === 0) return textFormatOf(source.name, text, hints);
  // A config written for Criteo's logs also serves for copies of them in JSON Lines or libsvm.
  if (configured === "criteo") {
    const detected = textFormatOf(source.name, text, hints);
    return detected === "csv" ? configured : detected;
  }
  if (!["tfrecord", "parquet", "arrow", "npy"].includes(configured)) return configured;
  throw new InputError(
    `${source.name} is text, but data.format is "${configured}"; remove that key, and each file's format is detected`,
  );
}

/** Opens an input in the format that its content shows. */
export async function openInput(head: FileHead, hints: Hints, log: Log, kernels: Kernels): Promise<DataFile> {
  const name = detectFormat(head, hints);
  const file = await (await loadFormat(name)).open(head, hints, log, kernels);
  if (hints.multi_hot_tables !== undefined && name !== "npy")
    log(`Warning: ${file.name}: data.multi_hot_tables expands npy days only, so these ids are read as they are.`);
  return file;
}
