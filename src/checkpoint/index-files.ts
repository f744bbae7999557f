// Two JSON files that list a run's bases and deltas, for jobs that pick up deltas as they appear.
import { readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import type { KeptCheckpoint } from "./retention.js";

const INDEX_FILE = "model_index.json";
const DELTA_TIME_FILE = "delta_export_time_ms.json";

/** How each file starts, which tells it from another program's. */
export const INDEX_FILE_STARTS = { [INDEX_FILE]: '[\n  {\n    "timestamp": "', [DELTA_TIME_FILE]: '{\n  "delta_' };

/** Writes the file only if its content differs. Without a value, it removes the file. */
async function updateJson(storage: Storage, file: string, value: object | undefined): Promise<void> {
  const text = value && `${JSON.stringify(value, null, 2)}\n`;
  if ((await readSmallFile(storage, file))?.toString() === text) return;
  await (text === undefined ? storage.remove("", [file]) : storage.write(file, Buffer.from(text)));
}

/** A run that neither has nor will save deltas gets no such files. */
export async function writeIndexFiles(
  storage: Storage,
  kept: readonly KeptCheckpoint[],
  savesDeltas: boolean,
): Promise<void> {
  const delta = kept.findLast(({ type }) => type === "delta");
  const index = kept.map(({ timestamp, type, step, cost_ms }) => ({
    timestamp: String(timestamp),
    export_tag: type === "base" ? "DueTime" : "Seconds",
    type,
    global_step: step,
    cost_ms,
  }));
  await updateJson(storage, DELTA_TIME_FILE, delta && { [`delta_${delta.step}`]: delta.cost_ms });
  await updateJson(storage, INDEX_FILE, delta || savesDeltas ? index : undefined);
}
