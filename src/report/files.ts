// The files that describe a run, beside its checkpoints.
import { type Log, listOf } from "../base/words.js";
import { pathIn, readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { type HistoryEntry, parseHistory } from "./history/entries.js";

export const HISTORY_FILE = "metrics.jsonl";
export const SUMMARY_FILE = "summary.json";
export const PAGE_FILE = "report.html";
export const EVENTS_FOLDER = "tensorboard";
export const PAGE_START = "<!doctype html><!-- Written by recloom. -->";

/** How each file begins when recloom wrote it. */
export const REPORT_FILE_STARTS = {
  [HISTORY_FILE]: '{"version":1,"step":',
  [SUMMARY_FILE]: '{"format":"recloom-summary",',
  [PAGE_FILE]: PAGE_START,
};

/** Empty if there is no such file. A byte order mark is dropped. */
export async function readText(storage: Storage, file: string): Promise<string> {
  return new TextDecoder().decode(await readSmallFile(storage, file));
}

export async function readHistory(storage: Storage, file: string, log: Log): Promise<HistoryEntry[]> {
  const { entries, unreadable } = parseHistory(await readText(storage, file));
  if (unreadable.length > 0)
    log(
      `Warning: ${pathIn(storage, file)} has lines that are damaged or out of order, which are left out: ${listOf(unreadable.map(String), 5)}.`,
    );
  return entries;
}
