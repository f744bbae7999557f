import { closeSync, openSync, readSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { textOrEmpty } from "../base/machine.js";
import type { CallOptions } from "../base/progress.js";
import { openStorage } from "../storage/open.js";
import { writeOutput } from "../storage/output-file.js";
import type { BucketAccess, Storage } from "../storage/storage.js";
import { PAGE_FILE, PAGE_START } from "./files.js";
import { renderPage } from "./page/page.js";
import { readRun } from "./read-run.js";

export interface ReportOptions extends Pick<CallOptions, "log" | "signal"> {
  /** The HTML file. Default: `report.html`, in the run's folder if that is one and local, else in the working folder. */
  out?: string;
  /** Replace `out` even if it is not a report of recloom's. */
  overwrite?: boolean;
  /** How to reach a run in a bucket. */
  access?: { oss?: BucketAccess };
}

export interface ReportResult {
  /** The file that was written. */
  out: string;
  /** What the report calls each run. */
  runs: string[];
}

/** The page calls each run by its folder's name, or by its whole path if two folders have the same name. */
export async function pageOf(
  storages: readonly Storage[],
  options: ReportOptions,
): Promise<{ text: string; names: string[] }> {
  const short = storages.map(({ location }) => basename(resolve(location)));
  const names = new Set(short).size === short.length ? short : storages.map(({ location }) => location);
  const runs = [];
  for (const [at, storage] of storages.entries()) {
    options.signal?.throwIfAborted();
    runs.push({ name: names[at], ...(await readRun(storage, options.log ?? (() => {}))) });
  }
  return { text: await renderPage(runs), names };
}

function isOwnPage(path: string): boolean {
  const start = textOrEmpty(() => {
    if (!statSync(path).isFile()) return "";
    const [file, bytes] = [openSync(path, "r"), Buffer.alloc(PAGE_START.length)];
    try {
      return bytes.toString("utf8", 0, readSync(file, bytes));
    } finally {
      closeSync(file);
    }
  });
  return start === PAGE_START;
}

/** Writes one self-contained HTML page about a run, or about several side by side. A run may still be training. */
export async function report(runs: string | string[], options: ReportOptions = {}): Promise<ReportResult> {
  const storages = await Promise.all(toList(runs).map((run) => openStorage(run, options.access?.oss)));
  if (storages.length === 0) throw new InputError("no run is named; name the folder of a training run");
  const { text, names } = await pageOf(storages, options);
  const folder = storages.length === 1 ? storages[0].localFolder : undefined;
  const { out = join(folder ?? "", PAGE_FILE), overwrite = false, log = () => {} } = options;
  await writeOutput(out, [text], { replace: overwrite || isOwnPage(out), log: (line) => log(line, "progress") });
  return { out, runs: names };
}
