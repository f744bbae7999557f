// The newest version of a Delta table: which of its folder's files hold its rows, and its columns.
import { z } from "zod";
import { InputError } from "../../../base/errors.js";
import { listOf, quote } from "../../../base/words.js";
import type { FileTree } from "../file-tree.js";
import { type Action, damagedLog, type FileAction } from "./actions.js";
import { DeltaLog } from "./log.js";

const MAX_READER_VERSION = 3;
/** Column mapping is among them only as long as it is turned off. Each file is read in its own types, widened or not. */
const READER_FEATURES = [
  ...["columnMapping", "timestampNtz", "typeWidening", "typeWidening-preview"],
  ...["v2Checkpoint", "vacuumProtocolCheck"],
];
const FEATURE_WORDS: Record<string, string> = {
  deletionVectors: "deletion vectors (deletionVectors)",
  columnMapping: "column mapping (columnMapping)",
};

type Metadata = NonNullable<Action["metaData"]>;
type Protocol = NonNullable<Action["protocol"]>;

const structSchema = z.object({ fields: z.array(z.object({ name: z.string(), type: z.unknown() })) });

/** A struct's fields are the columns `struct.field`. */
function columnsOf(struct: z.infer<typeof structSchema>): string[] {
  return struct.fields.flatMap(({ name, type }) => {
    const inner = structSchema.safeParse(type).data;
    return inner ? columnsOf(inner).map((field) => `${name}.${field}`) : [name];
  });
}

/** What the table needs of a reader, and recloom lacks. */
function unsupported(
  { minReaderVersion, readerFeatures }: Protocol,
  metadata: Metadata,
  files: FileAction[],
): string[] {
  if (minReaderVersion > MAX_READER_VERSION) return [`version ${minReaderVersion} of the protocol for readers`];
  const provider = metadata.format?.provider ?? "parquet";
  if (provider !== "parquet") return [`files in the format ${quote(provider)}`];
  const features = new Set(readerFeatures?.filter((feature) => !READER_FEATURES.includes(feature)));
  if (files.some(({ deletionVector }) => deletionVector?.storageType)) features.add("deletionVectors");
  if ((metadata.configuration?.["delta.columnMapping.mode"] ?? "none").toLowerCase() !== "none")
    features.add("columnMapping");
  return [...features].map((name) =>
    Object.hasOwn(FEATURE_WORDS, name) ? FEATURE_WORDS[name] : `the feature ${listOf([name])}`,
  );
}

export class DeltaTable {
  /** An absolute path. */
  readonly root: string;
  readonly version: number;
  readonly columns: string[];
  readonly #partitionColumns: string[];

  /** Both maps are by absolute path. */
  private constructor(
    log: DeltaLog,
    metadata: Metadata,
    private readonly live: Map<string, FileAction>,
    private readonly dropped: Map<string, FileAction>,
  ) {
    this.root = log.root;
    this.version = log.version;
    this.#partitionColumns = metadata.partitionColumns ?? [];
    try {
      this.columns = columnsOf(structSchema.parse(JSON.parse(metadata.schemaString)));
    } catch {
      throw damagedLog(log.folder, "its schema cannot be read");
    }
  }

  static async open(tree: FileTree, root: string): Promise<DeltaTable> {
    const log = await DeltaLog.open(tree, root);
    const [live, dropped] = [new Map<string, FileAction>(), new Map<string, FileAction>()];
    let metadata: Metadata | undefined;
    let protocol: Protocol | undefined;
    for await (const actions of log.replay()) {
      // A commit's actions have no order, and it may remove a file and add it again.
      for (const { remove } of actions) {
        if (!remove) continue;
        const path = log.pathOf(remove.path);
        dropped.set(path, live.get(path) ?? remove);
        live.delete(path);
      }
      for (const action of actions) {
        if (action.add) live.set(log.pathOf(action.add.path), action.add);
        metadata = action.metaData ?? metadata;
        protocol = action.protocol ?? protocol;
      }
    }
    if (!metadata || !protocol) throw damagedLog(log.folder, `it has no ${metadata ? "protocol" : "metaData"} action`);
    const lacking = unsupported(protocol, metadata, [...live.values()]);
    if (lacking.length > 0)
      throw new InputError(
        `${root} is a Delta table that uses ${lacking.join(" and ")}, which recloom does not read; write its rows to Parquet, or to a table without that`,
      );
    return new DeltaTable(log, metadata, live, dropped);
  }

  /** In the order in which they were written. */
  livePaths(): string[] {
    const timeOf = (path: string): number => this.live.get(path)?.modificationTime ?? 0;
    return [...this.live.keys()].sort((a, b) => timeOf(a) - timeOf(b) || (a < b ? -1 : 1));
  }

  isLive(path: string): boolean {
    return this.live.has(path);
  }

  /** The log says it, since a table need not name its folders by it. Undefined for a file that the log has forgotten. */
  partitionOf(path: string): [name: string, text: string | null][] | undefined {
    const values = (this.live.get(path) ?? this.dropped.get(path))?.partitionValues;
    if (!values && !this.live.has(path)) return undefined;
    return this.#partitionColumns.map((name) => [name, values?.[name] || null]);
  }

  /** The error for a live file that is not there. */
  lacking(path: string): InputError {
    return new InputError(
      `${path} is absent, but version ${this.version} of its Delta table has rows in it; copy the table again, whole`,
    );
  }
}
