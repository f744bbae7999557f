// Finds the table that a folder or file belongs to, where a log and not the folder says which files count.
import { basename, dirname } from "node:path";
import { type FileTree, pathBelow } from "./file-tree.js";
import { isPartitionFolder } from "./partitions.js";

export interface LoggedTable {
  format: "Delta" | "Iceberg" | "Hudi";
  /** An absolute path. */
  root: string;
}

export class TableFinder {
  readonly #tables = new Map<string, Promise<LoggedTable | undefined>>();

  constructor(private readonly tree: FileTree) {}

  /**
   * The table whose root is `folder` or lies above it. The search goes up to `named`, and on from there only through
   * partitions and Iceberg's `data` folder. Both paths are absolute.
   */
  async tableOf(folder: string, named: string): Promise<LoggedTable | undefined> {
    for (let root = folder; ; root = dirname(root)) {
      const known = this.#tables.get(root) ?? this.#tableAt(root);
      this.#tables.set(root, known);
      const table = await known;
      const isInside = root.length > named.length || isPartitionFolder(basename(root)) || basename(root) === "data";
      // Above a bucket there is only its scheme.
      if (table || !isInside || /^\w+:\/?$/.test(dirname(root))) return table;
    }
  }

  async #tableAt(root: string): Promise<LoggedTable | undefined> {
    const [delta, hudi, metadata] = ["_delta_log", ".hoodie", "metadata"].map((name) => pathBelow(root, name));
    const [isDelta, isHudi, hasMetadata] = await Promise.all(
      [delta, hudi, metadata].map((path) => this.tree.isFolder(path)),
    );
    // A Delta table may keep the other formats' metadata beside its own.
    if (isDelta) return { format: "Delta", root };
    if (isHudi) return { format: "Hudi", root };
    const names = hasMetadata ? await this.tree.filesUnder(metadata) : [];
    const isIceberg = names.some((name) => /^(v\d+|\d+-[\da-f-]+)(\.gz)?\.metadata\.json(\.gz)?$/.test(name));
    return isIceberg ? { format: "Iceberg", root } : undefined;
  }
}
