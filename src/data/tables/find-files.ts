// Files, folders and globs to the data files that they mean.
import { dirname } from "node:path";
import { isDynamicPattern } from "tinyglobby";
import { InputError } from "../../base/errors.js";
import { count, type Log, listOf } from "../../base/words.js";
import type { BucketAccess } from "../../storage/storage.js";
import type { Source } from "../data-file.js";
import { splitPartPath } from "../formats/npy/days.js";
import { NOT_DATA, STANDARD_INPUT, sortNaturally } from "../paths.js";
import type { DeltaTable } from "./delta/table.js";
import { absolutePath, type FileTree, isUrl, pathBelow } from "./file-tree.js";
import { treeOf } from "./open-tree.js";
import { type PartitionValue, partitionOf } from "./partitions.js";
import { type LoggedTable, TableFinder } from "./table-formats.js";

/** Which half to take of a folder that holds `train` and `test`. */
export type Split = "train" | "test";

export interface FindOptions {
  split?: Split;
  /** How to reach a bucket, overriding the environment. */
  access?: BucketAccess;
}

export interface FoundFile {
  path: string;
  /** Undefined for a pipe. */
  source?: Source;
  partition: PartitionValue[];
  delta?: DeltaTable;
}

/** Hugging Face's `datasets` keeps these beside its Arrow files. A cache holds the same rows again. */
const DATASETS_EXTRAS = /(^|\/)(dataset_info\.json|dataset_dict\.json|state\.json|cache-[\da-f_]+(of_\d+)?\.arrow)$/;

function dataFilesAmong(names: readonly string[]): (name: string) => boolean {
  const hasDays = names.some((name) => splitPartPath(name));
  const hasArrow = names.some((name) => name.endsWith(".arrow"));
  return (name) =>
    !NOT_DATA.test(name) && !(hasDays && !splitPartPath(name)) && !(hasArrow && DATASETS_EXTRAS.test(name));
}

/** In a bucket, a slash at the end would be a part of the key. */
const withoutEndSlash = (path: string): string => (isUrl(path) ? path.replace(/\/+$/, "") : path);

/** The `train` and `test` folders in a folder that has both. */
async function splitOf(tree: FileTree, folder: string): Promise<Record<Split, string> | undefined> {
  const [train, test] = [pathBelow(folder, "train"), pathBelow(folder, "test")];
  return (await tree.isFolder(train)) && (await tree.isFolder(test)) ? { train, test } : undefined;
}

/** The `test` folders beside the `train` folders that these paths mean in training. */
export async function testFolders(paths: readonly string[]): Promise<string[]> {
  const splits = await Promise.all(paths.map(async (path) => splitOf(await treeOf(path), withoutEndSlash(path))));
  return splits.flatMap((split) => split?.test ?? []);
}

const unreadTable = ({ format, root }: LoggedTable): string =>
  `${root} is ${format === "Iceberg" ? "an" : "a"} ${format} table, whose folder also keeps deleted and replaced rows`;

class FileFinder {
  readonly #tables: TableFinder;
  readonly #deltas = new Map<string, DeltaTable>();
  readonly #warned = new Set<string>();

  constructor(
    private readonly tree: FileTree,
    private readonly split: Split,
    private readonly log: Log,
  ) {
    this.#tables = new TableFinder(tree);
  }

  async find(path: string): Promise<FoundFile[]> {
    const kind = await this.tree.kindOf(path);
    if (kind === "folder") return this.#inFolder(path, absolutePath(path));
    if (kind === "file" || !isDynamicPattern(path)) return [await this.#namedFile(path)];
    const matches = sortNaturally(await this.tree.matches(path));
    if (matches.length === 0) throw new InputError(`no file matches ${path}; check the pattern`);
    const parts = path.split("/");
    const fixed = parts.slice(
      0,
      parts.findIndex((part) => part !== "" && isDynamicPattern(part)),
    );
    const named = absolutePath(fixed.length === 1 && fixed[0] === "" ? "/" : fixed.join("/"));
    const found: FoundFile[][] = [];
    for (const match of matches) {
      const isFolder = await this.tree.isFolder(match);
      found.push(isFolder ? await this.#inFolder(match, named) : [await this.#file(match, named)]);
    }
    // `**` matches a folder and its files alike.
    return [...new Map(found.flat().map((file) => [absolutePath(file.path), file])).values()];
  }

  /** `named` is the absolute path of the folder that the user named, or under which a glob looks. */
  async #inFolder(folder: string, named: string): Promise<FoundFile[]> {
    const top = absolutePath(folder);
    const table = await this.#tables.tableOf(top, named);
    if (table) return this.#liveFiles(folder, named, await this.#openTable(table));
    const half = (await splitOf(this.tree, folder))?.[this.split];
    if (half !== undefined) {
      this.log(`${folder} holds train and test folders; reading ${half}.`);
      return this.#inFolder(half, named);
    }
    const names = sortNaturally(await this.tree.filesUnder(folder));
    const isData = dataFilesAmong(names);
    const others = names.filter((name) => !isData(name) && !name.includes("_delta_log/"));
    if (others.length > 0) this.log(`${folder}: skipping ${listOf(others, 4)}.`);
    const found: FoundFile[] = [];
    for (const name of names.filter(isData)) found.push(await this.#file(pathBelow(folder, name), named));
    if (found.length > 0) return found;
    throw new InputError(`${folder} holds no data files; name a file, or a folder of them`);
  }

  async #liveFiles(folder: string, named: string, table: DeltaTable): Promise<FoundFile[]> {
    const top = absolutePath(folder);
    // In a bucket, one listing spares a request for each file.
    if (isUrl(folder)) await this.tree.filesUnder(folder);
    const found: FoundFile[] = [];
    for (const path of table.livePaths()) {
      const isBelow = path.startsWith(`${top}/`);
      if (!isBelow && top !== table.root) continue;
      if ((await this.tree.kindOf(path)) !== "file") throw table.lacking(path);
      found.push(await this.#inDelta(isBelow ? pathBelow(folder, path.slice(top.length + 1)) : path, named, table));
    }
    if (found.length === 0 && top === table.root)
      throw new InputError(
        `${folder} is a Delta table with no rows in version ${table.version}; give one that has rows`,
      );
    return found;
  }

  /** A file that the user names is read even from a table whose log is not. */
  async #namedFile(path: string): Promise<FoundFile> {
    const source = await this.tree.source(path);
    if (!source) return { path, partition: [] };
    const folder = dirname(absolutePath(path));
    const table = await this.#tables.tableOf(folder, folder);
    if (!table || table.format === "Delta") return this.#file(path, folder);
    if (!this.#warned.has(table.root))
      this.log(`Warning: ${unreadTable(table)}; the named files are read as they are, without its log.`);
    this.#warned.add(table.root);
    return { path, source, partition: partitionOf(absolutePath(path), folder) };
  }

  async #file(path: string, named: string): Promise<FoundFile> {
    const table = await this.#tables.tableOf(dirname(absolutePath(path)), named);
    if (table) return this.#inDelta(path, named, await this.#openTable(table));
    return { path, source: await this.tree.source(path), partition: partitionOf(absolutePath(path), named) };
  }

  async #inDelta(path: string, named: string, delta: DeltaTable): Promise<FoundFile> {
    const inFolders = partitionOf(absolutePath(path), named);
    const partition = delta.partitionOf(absolutePath(path))?.map(([name, text]) => {
      return { name, text, isNamed: inFolders.some((value) => value.name === name && value.isNamed) };
    });
    return { path, source: await this.tree.source(path), partition: partition ?? inFolders, delta };
  }

  async #openTable(table: LoggedTable): Promise<DeltaTable> {
    const { format, root } = table;
    if (format !== "Delta")
      throw new InputError(
        `${unreadTable(table)}, and recloom does not read its log; export its rows to Parquet or Delta`,
      );
    const delta = this.#deltas.get(root) ?? (await (await import("./delta/table.js")).DeltaTable.open(this.tree, root));
    this.#deltas.set(root, delta);
    return delta;
  }
}

/**
 * A glob, be it recloom's or the shell's, also matches the files that a Delta table has dropped. They are read only if
 * they are all that the user chose of their table.
 */
function withoutDropped(found: FoundFile[], log: Log): FoundFile[] {
  const isDropped = ({ path, delta }: FoundFile): boolean => delta !== undefined && !delta.isLive(absolutePath(path));
  const withLiveFiles = new Set(found.filter((file) => !isDropped(file)).map(({ delta }) => delta));
  const dropped = found.filter(isDropped);
  for (const table of new Set(dropped.map(({ delta }) => delta as DeltaTable))) {
    const files = count(dropped.filter(({ delta }) => delta === table).length, "file");
    const where = `version ${table.version} of the Delta table ${table.root}`;
    if (withLiveFiles.has(table)) log(`Skipping ${files} that ${where} does not list.`);
    else log(`Warning: reading ${files} that ${where} does not list; name the folder to read the table's rows.`);
  }
  return found.filter((file) => !isDropped(file) || !withLiveFiles.has(file.delta));
}

export async function findFiles(paths: readonly string[], log: Log, options: FindOptions = {}): Promise<FoundFile[]> {
  if (paths.filter((path) => path === STANDARD_INPUT).length > 1)
    throw new InputError("standard input can be read only once; give - once");
  const finders = new Map<FileTree, FileFinder>();
  const found: FoundFile[][] = [];
  for (const path of paths) {
    const tree = await treeOf(path, options.access);
    const finder = finders.get(tree) ?? new FileFinder(tree, options.split ?? "train", log);
    finders.set(tree, finder);
    found.push(path === STANDARD_INPUT ? [{ path, partition: [] }] : await finder.find(withoutEndSlash(path)));
  }
  const files = withoutDropped(found.flat(), log);
  if (files.length === 0 && paths.length > 0)
    throw new InputError(`${listOf(paths, 3)} holds none of its Delta table's rows; name the table's folder`);
  return files;
}
