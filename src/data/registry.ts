// The formats: how each is recognised, and its code, which loads on first use.
import { InputError } from "../base/errors.js";
import { lineEnd } from "../kernels/split-row.js";
import type { DataFile, Format, FormatName, Head, ReadContext, ValueRun } from "./data-file.js";

const delimited = async (): Promise<Format> => (await import("./text/format.js")).textFormat;

const FORMATS: Partial<Record<FormatName, () => Promise<Format>>> = {
  csv: delimited,
  criteo: delimited,
  npy: async () => (await import("./npy/format.js")).npyFormat,
};

export function loadFormat(name: FormatName): Promise<Format> {
  const load = FORMATS[name];
  if (!load) throw new InputError(`${name} cannot be read; convert it to CSV`);
  return load();
}

/** Every row's values, in the file's order. */
export async function* readValues(file: DataFile, context: ReadContext): AsyncGenerator<ValueRun> {
  const format = await loadFormat(file.format);
  for (let block = 0; block < file.blocks; block++) yield* format.values(file, block, context);
}

const UNREADABLE: [string[], string][] = [
  [["PK\x03\x04", "\xd0\xcf\x11\xe0"], "a zip archive or a workbook; unpack it, or save it as CSV"],
  [
    ["\x28\xb5\x2f\xfd", "BZh91AY", "\xfd7zXZ"],
    "compressed, but not with gzip; unpack it into `recloom train -`, or use gzip",
  ],
  [['{"', "[{"], "JSON; convert it to CSV"],
];

/** Exports of fixed-width fields leave zero bytes in values, but not in a header, and no other control codes. */
function isBinary(start: Buffer): boolean {
  return (
    start.subarray(0, lineEnd(start, 0)).includes(0) ||
    (start.includes(0) && start.some((byte) => byte > 0 && byte < 9))
  );
}

/** By content. `stated` decides among the formats that are text. */
export function detectFormat({ source, text, binary }: Head, stated: FormatName | undefined): FormatName {
  if (binary) return binary;
  const start = text.subarray(0, 1024);
  const problem =
    UNREADABLE.find(([signatures]) => signatures.some((one) => start.toString("latin1").startsWith(one)))?.[1] ??
    (isBinary(start) ? "not text; give CSV, TSV or Criteo text, plain or gzip" : undefined);
  if (problem) throw new InputError(`${source.name} is ${problem}`);
  return stated ?? "csv";
}
