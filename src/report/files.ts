// The files that describe a run, beside its checkpoints.
import { InputError } from "../base/errors.js";
import { type Log, listOf } from "../base/words.js";
import { pathIn, readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { type Entry, parseHistory } from "./history.js";

export const HISTORY_FILE = "metrics.jsonl";
export const SUMMARY_FILE = "summary.json";
export const PAGE_FILE = "report.html";
export const EVENTS_FOLDER = "tensorboard";
export const PAGE_START = "<!doctype html><!-- Written by recloom. -->";

const STARTS = [
  [HISTORY_FILE, '{"version":1,"step":'],
  [SUMMARY_FILE, '{"format":"recloom-summary",'],
  [PAGE_FILE, PAGE_START],
];

/** Empty if there is no such file. A byte order mark is dropped. */
export async function readText(storage: Storage, file: string): Promise<string> {
  return new TextDecoder().decode(await readSmallFile(storage, file));
}

export async function requireOwnFiles(storage: Storage): Promise<void> {
  for (const [file, mark] of STARTS) {
    // One of ours that was cut short agrees as far as it goes.
    if (mark.startsWith((await readText(storage, file)).slice(0, mark.length))) continue;
    throw new InputError(
      `${pathIn(storage, file)} is not recloom's, and a run would replace it; move it, or choose another --out`,
    );
  }
}

export async function readHistory(storage: Storage, file: string, log: Log): Promise<Entry[]> {
  const { entries, unreadable } = parseHistory(await readText(storage, file));
  if (unreadable.length > 0)
    log(
      `Warning: ${pathIn(storage, file)} has lines that are damaged or out of order, which are left out: ${listOf(unreadable.map(String), 5)}.`,
    );
  return entries;
}
