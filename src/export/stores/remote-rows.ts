import { InputError, RunError } from "../../base/errors.js";
import type { Log } from "../../base/words.js";
import type { RowsManifest, RowsPlace } from "../manifest.js";
import type { RemoteRowsOptions } from "../options.js";
import type { Source } from "../source.js";
import { fitsTables } from "./blocks.js";

export type StoredRows = Pick<RowsManifest, "origin" | "step" | "tables">;

/** One version's rows in Redis or a bucket, as their writer sees them. */
export interface RemoteRows {
  /** For messages. */
  readonly location: string;
  /** How its flags start. */
  readonly flag: "--redis" | "--oss";
  readonly place: Exclude<RowsPlace, { store: "bundle" }>;
  /** What is there now. */
  find(): Promise<StoredRows | undefined>;
  /** Replaces that. Returns when the rows will expire, if they will. */
  write(source: Source): Promise<Date | undefined>;
}

export interface PlacedRows {
  place: RowsPlace;
  expires?: Date;
}

/** Finds the rows that an export is to use as they are. They may be copied there later, so their absence only warns. */
async function adopt(rows: RemoteRows, source: Source, log: Log): Promise<PlacedRows> {
  let stored: StoredRows | undefined;
  try {
    stored = await rows.find();
  } catch (error) {
    if (!(error instanceof RunError)) throw error;
    log(`The rows were not checked: ${error.message}.`);
    return { place: rows.place };
  }
  const { step } = source.checkpoint.manifest;
  if (!stored) log(`${rows.location} holds no rows yet; the export cannot be served until it does.`);
  else if (!fitsTables(stored.tables, source.tables))
    throw new InputError(
      `${rows.location} holds another model's tables; check ${rows.flag}_embedding_version and --model_name`,
    );
  else if (stored.step !== step)
    log(`The rows in ${rows.location} are of step ${stored.step}, and the network is of step ${step}.`);
  return { place: { ...rows.place, origin: stored?.origin } };
}

export async function placeRows(
  rows: RemoteRows,
  source: Source,
  { writeKv = true }: RemoteRowsOptions,
  mayReplace: boolean,
): Promise<PlacedRows> {
  if (!writeKv) return adopt(rows, source, source.call.log ?? (() => {}));
  const stored = await rows.find();
  const isSame = stored?.origin === source.origin && stored.step === source.checkpoint.manifest.step;
  if (stored && !isSame && !mayReplace) {
    throw new InputError(
      `${rows.location} holds other rows, of step ${stored.step}, which an earlier export may use; choose another ${rows.flag}_embedding_version, or add --clear_export to replace them`,
    );
  }
  return { place: { ...rows.place, origin: source.origin }, expires: await rows.write(source) };
}
