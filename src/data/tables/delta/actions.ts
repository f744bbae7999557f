// The entries of a Delta table's log, from a commit's JSON or a checkpoint's Parquet.
import { z } from "zod";
import { InputError, RunError } from "../../../base/errors.js";
import type { Source } from "../../data-file.js";
import { readBytes } from "../../formats/bytes.js";

/** A file of the log is read whole, and a commit must fit in one string. */
const MAX_LOG_FILE_BYTES = 2 ** 28;

/** A checkpoint also lists removed files, for the sake of vacuuming. Readers need none, and deltalake can garble them. */
const CHECKPOINT_COLUMNS = ["add", "metaData", "protocol", "sidecar"];

const texts = z.record(z.string(), z.string().nullish());
const fileAction = z.object({
  path: z.string(),
  partitionValues: texts.nullish(),
  modificationTime: z.coerce.number().nullish(),
  /** False where the commit only rearranges rows, as compaction does. */
  dataChange: z.boolean().nullish(),
  deletionVector: z.object({ storageType: z.string().nullish() }).nullish(),
});

/** The parts of the actions that a reader needs. The protocol has it ignore all others. */
const actionSchema = z.object({
  add: fileAction.nullish(),
  remove: fileAction.nullish(),
  protocol: z.object({ minReaderVersion: z.number(), readerFeatures: z.array(z.string()).nullish() }).nullish(),
  metaData: z
    .object({
      format: z.object({ provider: z.string() }).nullish(),
      schemaString: z.string(),
      partitionColumns: z.array(z.string()).nullish(),
      configuration: texts.nullish(),
    })
    .nullish(),
  sidecar: z.object({ path: z.string() }).nullish(),
  /** Writers may put anything here. */
  commitInfo: z.object({ operation: z.unknown().optional() }).nullish().catch(undefined),
});

export type Action = z.infer<typeof actionSchema>;
export type FileAction = z.infer<typeof fileAction>;

export function damagedLog(place: string, finding: string): InputError {
  return new InputError(
    `${place}: the Delta log is damaged (${finding}); copy the table again, with all of _delta_log`,
  );
}

function parseAction(entry: unknown, place: () => string): Action {
  const { data, error } = actionSchema.safeParse(entry);
  if (error)
    throw damagedLog(place(), `${error.issues[0].path.join(".") || "an action"} is absent or of the wrong type`);
  return data;
}

function commitActions(bytes: Buffer, name: string): Action[] {
  const actions = bytes
    .toString()
    .split("\n")
    .flatMap((line, at) => {
      const place = (): string => `${name}, line ${at + 1}`;
      try {
        return line.trim() === "" ? [] : [parseAction(JSON.parse(line), place)];
      } catch (error) {
        throw error instanceof SyntaxError ? damagedLog(place(), "it is not JSON") : error;
      }
    });
  if (actions.length === 0) throw damagedLog(name, "the file is empty");
  return actions;
}

async function checkpointActions(bytes: Buffer, name: string): Promise<Action[]> {
  const [{ parquetMetadata, parquetReadObjects, parquetSchema }, { compressors }] = await Promise.all([
    import("hyparquet"),
    import("hyparquet-compressors"),
  ]);
  const file = new Uint8Array(bytes).buffer;
  try {
    const metadata = parquetMetadata(file);
    const stored = parquetSchema(metadata).children.map(({ element }) => element.name);
    const columns = stored.filter((column) => CHECKPOINT_COLUMNS.includes(column));
    const rows = await parquetReadObjects({ file, metadata, columns, compressors });
    return rows.map((row, at) => parseAction(row, () => `${name}, row ${at + 1}`));
  } catch (error) {
    throw error instanceof InputError || error instanceof RunError ? error : damagedLog(name, (error as Error).message);
  }
}

export async function readActions(source: Source): Promise<Action[]> {
  if (source.bytes > MAX_LOG_FILE_BYTES)
    throw new InputError(
      `${source.name} is over the limit of 256 MiB for a file of a Delta log; compact the table and write a checkpoint`,
    );
  const bytes = readBytes(source, 0, source.bytes);
  return source.path.endsWith(".json") ? commitActions(bytes, source.name) : checkpointActions(bytes, source.name);
}
