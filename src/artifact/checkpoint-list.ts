// Which checkpoints a folder holds: their names, and the state file that lists them.
import { readSmallFile } from "../storage/open.js";
import { DRAFT_ENDING, type Storage } from "../storage/storage.js";
import { MANIFEST_FILE } from "./manifest.js";

export const CHECKPOINT_FORMAT_NAME = "recloom-checkpoint";

/** A series of checkpoints has names of its own and a state file of its own. */
export interface SeriesNames {
  prefix: string;
  stateFile: string;
}

export const MAIN_SERIES: SeriesNames = { prefix: "model", stateFile: "checkpoint" };

export interface ListedCheckpoint {
  name: string;
  type: "base" | "delta";
  step: number;
}

/** A name in use gets `.2`, `.3`...: a checkpoint is never written over. */
export function newCheckpointName(
  prefix: string,
  { type, step }: Omit<ListedCheckpoint, "name">,
  pad: boolean,
  taken: readonly string[],
): string {
  const plain = `${prefix}.${type === "base" ? "ckpt" : "delta"}-${String(step).padStart(pad ? 8 : 1, "0")}`;
  for (let copy = 1; ; copy++) {
    const name = copy === 1 ? plain : `${plain}.${copy}`;
    if (!taken.includes(name) && !taken.includes(name + DRAFT_ENDING)) return name;
  }
}

export function parseCheckpointName(prefix: string, name: string): ListedCheckpoint | undefined {
  const parts = name.startsWith(prefix) && /^\.(ckpt|delta)-(\d+)(\.\d+)?$/.exec(name.slice(prefix.length));
  return parts ? { name, type: parts[1] === "ckpt" ? "base" : "delta", step: Number(parts[2]) } : undefined;
}

export function encodeStateFile(listed: readonly ListedCheckpoint[]): Buffer {
  const all = listed.map(({ name }) => `all_model_checkpoint_paths: "${name}"\n`);
  return Buffer.from(`model_checkpoint_path: "${listed[listed.length - 1].name}"\n${all.join("")}`);
}

/** Oldest first. If the state file is missing or cut off, the folders that have a manifest are listed instead. */
export async function listCheckpoints(
  storage: Storage,
  { prefix, stateFile } = MAIN_SERIES,
): Promise<ListedCheckpoint[]> {
  const state = (await readSmallFile(storage, stateFile))?.toString() ?? "";
  const named = [...state.matchAll(/^all_model_checkpoint_paths: *"(.*)"/gm)].flatMap(
    (line) => parseCheckpointName(prefix, line[1]) ?? [],
  );
  const latest = named.findIndex(({ name }) => name === /^model_checkpoint_path: *"(.*)"/m.exec(state)?.[1]);
  if (latest >= 0) return named.slice(0, latest + 1);
  const found: ListedCheckpoint[] = [];
  for (const name of (await storage.list("")).sort()) {
    const listed = parseCheckpointName(prefix, name);
    if (listed && (await storage.list(name)).includes(MANIFEST_FILE)) found.push(listed);
  }
  return found.sort((a, b) => a.step - b.step || Number(a.type === "base") - Number(b.type === "base"));
}
