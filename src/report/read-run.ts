// Reads a run's history, summary and config from its folder.
import { parse } from "smol-toml";
import { CONFIG_FILE } from "../artifact/run-files.js";
import { InputError } from "../base/errors.js";
import { isTable } from "../base/objects.js";
import { keyPath, type Log } from "../base/words.js";
import { pathIn } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { HISTORY_FILE, readHistory, readText, SUMMARY_FILE } from "./files.js";
import { type HistoryEntry, parseJsonAs } from "./history/entries.js";
import { type Summary, summarySchema } from "./summary.js";

export interface RecordedRun {
  history: HistoryEntry[];
  /** A run has none until it has ended once. */
  summary?: Summary;
  /** Each key's whole path, with its value as text. */
  config: Map<string, string>;
}

function flattened(value: unknown, path: string[]): [string, string][] {
  // A list of tables, such as the side tables, has a key for each of them.
  if (isTable(value) || (Array.isArray(value) && value.some(isTable)))
    return Object.entries(value).flatMap(([key, inner]) => flattened(inner, [...path, key]));
  return [[keyPath(path), Array.isArray(value) ? value.join(", ") : String(value)]];
}

async function readSettings(storage: Storage, log: Log): Promise<Map<string, string>> {
  const text = await readText(storage, CONFIG_FILE);
  try {
    return new Map(flattened(parse(text, { integersAsBigInt: "asNeeded" }), []));
  } catch {
    log(`Warning: ${pathIn(storage, CONFIG_FILE)} is not valid TOML, so the report leaves it out.`);
    return new Map();
  }
}

export async function readRun(storage: Storage, log: Log): Promise<RecordedRun> {
  const history = await readHistory(storage, HISTORY_FILE, log);
  const text = await readText(storage, SUMMARY_FILE);
  const summary = parseJsonAs(text, summarySchema);
  if (history.length === 0 && !summary) {
    throw new InputError(
      `${storage.location} has no metrics of a run in ${HISTORY_FILE}; name the folder of a training run, once it has run for some seconds`,
    );
  }
  if (text !== "" && !summary)
    log(`Warning: ${pathIn(storage, SUMMARY_FILE)} is damaged, or from a later recloom, so the report leaves it out.`);
  return { history, summary, config: await readSettings(storage, log) };
}
