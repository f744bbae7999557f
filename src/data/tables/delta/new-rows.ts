// Which files of a Delta table hold rows that a run has not seen. A new file need not: compaction, DELETE and UPDATE
// write old rows again. The commits tell what each file was made from.
import type { Action, FileAction } from "./actions.js";
import type { DeltaLog } from "./log.js";

/** Operations that change rows or leave them out, and add none. */
const ADDS_NO_ROWS = ["DELETE", "UPDATE"];

/** What one commit did to one partition. The files are absolute paths. */
interface Rewrite {
  removed: string[];
  added: string[];
  keepsRows: boolean;
  addsRows: boolean;
}

/** Of files that hold rows which were seen: the files with just their other rows, or undefined if there are none such. */
interface Mixture {
  unseenIn: string[] | undefined;
}

export interface NewRows {
  /** By each file that holds rows which were seen. Any other file is new throughout. */
  mixtures: Map<string, Mixture>;
  /** The files that are older than the oldest commit that is left, so that nothing tells what they were made from. */
  untraced: Set<string>;
  /** The files that those commits removed. */
  removed: Set<string>;
}

function rewritesIn(actions: readonly Action[], log: DeltaLog): Rewrite[] {
  const [removes, adds] = (["remove", "add"] as const).map((kind) => actions.flatMap((action) => action[kind] ?? []));
  const keepsRows = [...removes, ...adds].every(({ dataChange }) => dataChange === false);
  const operation = String(actions.find(({ commitInfo }) => commitInfo)?.commitInfo?.operation);
  // It only records new statistics for files that were there.
  if (keepsRows && removes.length === 0) return [];
  // An update can move rows to another partition, and a `remove` need not name its own.
  const isByPartition = operation !== "UPDATE" && removes.every(({ partitionValues }) => partitionValues);
  const rewrites = new Map<string, Rewrite>();
  const rewriteOf = ({ partitionValues }: FileAction): Rewrite => {
    const values = Object.entries(isByPartition ? (partitionValues ?? {}) : {});
    const key = JSON.stringify(values.filter(([, value]) => value).sort());
    const addsRows = !keepsRows && !ADDS_NO_ROWS.includes(operation);
    const rewrite = rewrites.get(key) ?? { removed: [], added: [], keepsRows, addsRows };
    rewrites.set(key, rewrite);
    return rewrite;
  };
  for (const remove of removes) rewriteOf(remove).removed.push(log.pathOf(remove.path));
  for (const add of adds) rewriteOf(add).added.push(log.pathOf(add.path));
  return [...rewrites.values()];
}

/** Traces files that a run has not read back to those that it has, reading no older commits than that takes. */
export async function traceNewRows(
  log: DeltaLog,
  files: readonly string[],
  isSeen: (path: string) => boolean,
): Promise<NewRows> {
  const untraced = new Set(files);
  const removed = new Set<string>();
  const history: Rewrite[] = [];
  for await (const actions of log.commitsBackwards()) {
    for (const rewrite of rewritesIn(actions, log)) {
      for (const path of rewrite.removed) removed.add(path);
      if (rewrite.added.filter((path) => untraced.delete(path)).length === 0) continue;
      for (const path of rewrite.removed) if (!isSeen(path)) untraced.add(path);
      history.push(rewrite);
    }
    if (untraced.size === 0) break;
  }
  const mixtures = new Map<string, Mixture>();
  const mixtureOf = (path: string): Mixture | undefined => (isSeen(path) ? { unseenIn: [] } : mixtures.get(path));
  for (const { removed, added, keepsRows, addsRows } of history.reverse()) {
    const sources = removed.map(mixtureOf);
    if (sources.every((source) => source === undefined)) continue;
    const parts = sources.map((source, at) => (source ? source.unseenIn : [removed[at]]));
    const unseen = parts.includes(undefined) ? undefined : [...new Set((parts as string[][]).flat())];
    // Once unseen rows have been changed or deleted, the files that first held them are out of date.
    const isExact = keepsRows || (!addsRows && unseen?.length === 0);
    if (!keepsRows) for (const source of sources) if (source?.unseenIn?.length) source.unseenIn = undefined;
    const mixture = { unseenIn: isExact ? unseen : undefined };
    for (const path of added) mixtures.set(path, mixture);
  }
  return { mixtures, untraced, removed };
}
