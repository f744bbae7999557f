// Rows from any format that training reads to any other.
import { statSync } from "node:fs";
import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import { type Log, quote, suggest } from "../base/words.js";
import type { Config } from "../config/schema.js";
import { openNewData } from "../data/dataset.js";
import { requireWhole } from "../datasets/criteo/job.js";
import { loadKernels } from "../native/load.js";
import { requireReplaceable, writeOutput } from "../storage/output-file.js";
import { stemOf, toDay, toRecSdkRecords } from "./convert-fixed.js";
import type { DataJob } from "./convert-job.js";
import { chooseTarget, type Target } from "./convert-target.js";
import type { ColumnType } from "./write/cells.js";
import { libsvmText } from "./write/libsvm.js";
import { Reading } from "./write/reading.js";
import { findRoles } from "./write/roles.js";
import { Losses, type Rows, readRows } from "./write/rows.js";
import { criteoColumns, delimitedText, jsonLines } from "./write/text.js";
import { columnRecords, LAYOUTS, type Layout, type Packing } from "./write/tfrecord.js";
import { surveyTypes, TypeMisfit, withTypes } from "./write/typed.js";

export interface DataOptions extends CallOptions {
  /** The format of rows to write. By default, what the output's name says. */
  to?: Target;
  /** One of RecSDK's TFRecord layouts, in place of a feature for each column. */
  layout?: Layout;
  /** The rows in each record of a layout. Default 1024, and 1 for `widedeep`. */
  linePerSample?: number;
  /** Drop the last rows if they do not fill a record. */
  dropRemainder?: boolean;
  overwrite?: boolean;
}

function packingOf({ layout, linePerSample, dropRemainder = false }: DataOptions, target: Target): Packing | undefined {
  if (layout === undefined) {
    if (linePerSample === undefined && !dropRemainder) return undefined;
    throw new InputError(
      `${dropRemainder ? "--drop-remainder" : "--line-per-sample"} is for RecSDK's records; add --layout`,
    );
  }
  if (!Object.hasOwn(LAYOUTS, layout))
    throw new InputError(`--layout is ${quote(layout)}; ${suggest(layout, Object.keys(LAYOUTS))}`);
  if (target !== "tfrecord")
    throw new InputError(`--layout is for TFRecord, and the output is ${target}; leave it out`);
  const rows = linePerSample ?? LAYOUTS[layout].rows;
  requireWhole("--line-per-sample", rows, 1, 2 ** 16);
  return { layout, linePerSample: rows, dropsRemainder: dropRemainder };
}

async function* contentOf(
  target: Exclude<Target, "npy">,
  rows: AsyncGenerator<Rows>,
  { roles, isStream }: DataJob,
  losses: Losses,
  known?: ColumnType[],
): AsyncGenerator<string | Uint8Array> {
  if (target === "libsvm") return yield* libsvmText(rows, roles, losses);
  if (target === "csv" || target === "tsv" || target === "criteo") {
    const columns = target === "criteo" ? criteoColumns(roles, losses) : [...roles.keys()];
    const dialect = { delimiter: target === "csv" ? "," : "\t", columns, hasHeader: target !== "criteo" };
    return yield* delimitedText(rows, roles, dialect, losses);
  }
  const typed = await withTypes(rows, roles, { known, isStream });
  if (target === "jsonl") yield* jsonLines(typed, roles, losses);
  else if (target === "tfrecord") yield* columnRecords(typed, roles, losses);
  else yield* (await import("./write/parquet.js")).parquetBytes(typed, roles, losses);
}

async function toColumns(target: Exclude<Target, "npy">, job: DataJob): Promise<{ rows: number; losses: Losses }> {
  const { files, roles, output } = job;
  const survey = (): Promise<ColumnType[]> =>
    surveyTypes(readRows(files, roles, job.startReading("Finding types", true)), roles);
  const write = async (known?: ColumnType[]): Promise<{ rows: number; losses: Losses }> => {
    const [reading, losses] = [job.startReading("Converting"), new Losses()];
    const rows = readRows(files, roles, reading);
    await writeOutput(output, contentOf(target, rows, job, losses, known), job).finally(() => rows.return(undefined));
    reading.finish();
    return { rows: reading.rows, losses };
  };
  if (job.isStream) return write();
  // What went into a pipe cannot be taken back.
  if (statSync(output, { throwIfNoEntry: false })?.isFile() === false) return write(await survey());
  return write().catch(async (error: unknown) => {
    if (error instanceof TypeMisfit) return write(await survey());
    throw error;
  });
}

function requireOther(paths: readonly string[], output: string): void {
  const target = statSync(output, { throwIfNoEntry: false });
  const isSame = (path: string): boolean => {
    const source = statSync(path, { throwIfNoEntry: false });
    return source?.ino === target?.ino && source?.dev === target?.dev;
  };
  if (target?.isDirectory()) throw new InputError(`${output} is a folder; name a file in it`);
  if (target?.isFile() && paths.some(isSame)) throw new InputError(`${output} is also the input; choose another path`);
}

export async function convertData(
  input: string,
  output: string,
  config: Config,
  options: DataOptions & { log: Log },
): Promise<{ format: Target; path: string; rows: number; not_carried_over: string[] }> {
  const { log, overwrite: replace = false } = options;
  const kernels = loadKernels({ threads: 1, log });
  const files = await openNewData([input], config, log);
  const format = chooseTarget(output, options.to);
  const packing = packingOf(options, format);
  if (format !== "npy") {
    requireOther(
      files.flatMap(({ path, parts = [] }) => [path, ...parts]),
      output,
    );
    await requireReplaceable(output, replace);
  }
  const roles = await findRoles(files, config, kernels);
  const skipping = { skips: config.data?.bad_rows === "skip", skipFlag: "--set data.bad_rows=skip" };
  const job: DataJob = {
    ...{ files, roles, output, kernels, log, replace },
    isStream: files.some((file) => file.stream),
    startReading: (task, looksAhead) =>
      new Reading(task, files, { ...options, ...skipping, kernels, log: looksAhead ? () => {} : log }),
  };
  const fixed = new Losses();
  const { rows, losses } =
    format === "npy"
      ? { rows: await toDay(job, fixed), losses: fixed }
      : packing
        ? { rows: await toRecSdkRecords(job, packing, fixed), losses: fixed }
        : await toColumns(format, job);
  return { format, path: format === "npy" ? stemOf(output) : output, rows, not_carried_over: losses.tell(log) };
}
