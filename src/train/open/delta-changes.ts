// What a resumed run makes of a Delta table that has changed. Its files come and go while their rows stay, so a file
// that the run has not read may hold rows that it has.

import { dirname } from "node:path";
import { count, type Log, listOf } from "../../base/words.js";
import type { Progress } from "../../checkpoint/progress.js";
import type { DataFile } from "../../data/data-file.js";
import { DeltaLog } from "../../data/tables/delta/log.js";
import { traceNewRows } from "../../data/tables/delta/new-rows.js";
import { absolutePath, type FileTree } from "../../data/tables/file-tree.js";
import { treeOf } from "../../data/tables/open-tree.js";
import { nameInTable, type Remaining, remainingFiles } from "./file-records.js";

/** Opens files that their table has dropped. They stay in its folder until it is vacuumed. */
type OpenDropped = (paths: string[]) => Promise<DataFile[]>;

async function existing(tree: FileTree, paths: readonly string[]): Promise<string[]> {
  const kinds = await Promise.all(paths.map((path) => tree.kindOf(path)));
  return paths.filter((_, at) => kinds[at] === "file");
}

/** A pass that was stopped goes on over the files that it began with, so that it ends as if it had never stopped. */
async function droppedFromPass(root: string, files: readonly DataFile[], { pass }: Progress): Promise<string[]> {
  if (pass.state !== "reading" && (!pass.held_out || pass.held_out.is_learned)) return [];
  const given = new Set(files.map(({ path }) => absolutePath(path)));
  const absent = pass.files.map(({ path }) => path).filter((path) => path.startsWith(`${root}/`) && !given.has(path));
  return absent.length === 0 ? [] : existing(await treeOf(root), absent);
}

/** Takes the table's rewritten files out of `fresh`, and puts in the dropped files that hold just their new rows. */
async function withoutSeenRows(
  root: string,
  remaining: Remaining,
  { files, progress, open, log }: { files: readonly DataFile[]; progress: Progress; open: OpenDropped; log: Log },
): Promise<Remaining> {
  const records = [...progress.consumed, ...progress.pass.files];
  const fresh = new Map(
    remaining.fresh.filter(({ deltaTable }) => deltaTable === root).map((file) => [absolutePath(file.path), file]),
  );
  if (fresh.size === 0) return remaining;
  const seen = new Set(records.map(({ path }) => nameInTable(path)));
  const tree = await treeOf(root);
  const traced = await traceNewRows(await DeltaLog.open(tree, root), [...fresh.keys()], (path) =>
    seen.has(nameInTable(path)),
  );

  const [rewritten, repeating, earlier] = [new Set<DataFile>(), [] as DataFile[], new Set<string>()];
  for (const [path, file] of fresh) {
    if (!traced.mixtures.has(path)) continue;
    const unseenIn = traced.mixtures.get(path)?.unseenIn;
    if (unseenIn && (await existing(tree, unseenIn)).length === unseenIn.length) {
      rewritten.add(file);
      for (const one of unseenIn) earlier.add(one);
    } else repeating.push(file);
  }
  if (rewritten.size > 0) {
    const instead =
      earlier.size > 0 ? `; reading the new rows among them from ${count(earlier.size, "earlier file")}` : "";
    log(
      `${root}: skipping ${count(rewritten.size, "file")} into which rows that were trained on have been rewritten${instead}.`,
    );
  }
  const names = repeating.map(({ name }) => name);
  if (names.length > 0)
    log(
      `Warning: the Delta table replaced files that were trained on by ${listOf(names, 2)}, which may hold new rows too; any old rows there are trained on again.`,
    );

  const given = new Set(files.map(({ path }) => absolutePath(path)));
  const folders = new Set([...traced.untraced].map((path) => dirname(path)));
  const hasVanished = ({ path }: { path: string }): boolean =>
    folders.has(dirname(path)) && !given.has(path) && !traced.removed.has(path);
  if (records.some(hasVanished))
    log(
      `Warning: ${root} has dropped files that were trained on, and its log no longer says where their rows went; any that are in its ${count(traced.untraced.size, "newer file")} are trained on again.`,
    );
  const restored = earlier.size > 0 ? await open([...earlier].filter((path) => !fresh.has(path))) : [];
  return {
    ...remaining,
    fresh: [...restored, ...remaining.fresh.filter((file) => !rewritten.has(file))],
    rewritten: [...(remaining.rewritten ?? []), ...rewritten],
  };
}

/** As `remainingFiles`, for files of which some are of Delta tables. */
export async function remainingInTables(
  given: readonly DataFile[],
  progress: Progress,
  open: OpenDropped,
  log: Log,
): Promise<Remaining> {
  const roots = new Set(given.flatMap(({ deltaTable }) => deltaTable ?? []));
  let files = given;
  for (const root of roots) {
    const dropped = await droppedFromPass(root, given, progress);
    if (dropped.length === 0) continue;
    log(
      `${root}: finishing the interrupted pass first, with ${count(dropped.length, "file")} of it that were not given.`,
    );
    files = [...files, ...(await open(dropped))];
  }
  let remaining = remainingFiles(files, progress);
  for (const root of roots) remaining = await withoutSeenRows(root, remaining, { files, progress, open, log });
  return remaining;
}
