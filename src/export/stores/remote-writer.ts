import { InputError, RunError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { fitsTables } from "../blocks/layout.js";
import type { EmbeddingsPlace, RemoteTables } from "../manifest.js";
import type { RemoteOptions } from "../options.js";
import type { ExportSource } from "../source.js";

/** Writes one export's embeddings to Redis or to a bucket. */
export interface RemoteWriter {
  /** For messages. */
  readonly location: string;
  /** The group of export options that it takes. */
  readonly optionGroup: "redis" | "oss";
  readonly place: Exclude<EmbeddingsPlace, { store: "folder" }>;
  /** What is stored there now. */
  find(): Promise<RemoteTables | undefined>;
  /** Replaces what is stored. Returns when the embeddings will expire, if they will. */
  write(source: ExportSource): Promise<Date | undefined>;
}

export interface PlacedEmbeddings {
  place: EmbeddingsPlace;
  expires?: Date;
}

/** For an export that writes no embeddings. They may be copied there later, so their absence is only a warning. */
async function useStored(
  remote: RemoteWriter,
  { step, tables, call: { log } }: ExportSource,
): Promise<PlacedEmbeddings> {
  let stored: RemoteTables | undefined;
  try {
    stored = await remote.find();
  } catch (error) {
    if (!(error instanceof RunError)) throw error;
    log?.(`The embeddings were not checked: ${error.message}.`);
    return { place: remote.place };
  }
  if (!stored) log?.(`${remote.location} holds no embeddings yet; the export cannot be served until it does.`);
  else if (!fitsTables(stored.tables, tables))
    throw new InputError(
      `${remote.location} holds another model's tables; check ${option(`${remote.optionGroup}.embeddingVersion`)} and ${option("modelName")}`,
    );
  else if (stored.step !== step)
    log?.(`The embeddings in ${remote.location} are of step ${stored.step}, and the network is of step ${step}.`);
  return { place: { ...remote.place, origin: stored?.origin } };
}

export async function placeEmbeddings(
  remote: RemoteWriter,
  source: ExportSource,
  { writeKv = true }: RemoteOptions,
  mayReplace: boolean,
): Promise<PlacedEmbeddings> {
  if (!writeKv) return useStored(remote, source);
  const stored = await remote.find();
  const isSame = stored?.origin === source.origin && stored.step === source.step;
  if (stored && !isSame && !mayReplace) {
    throw new InputError(
      `${remote.location} holds other embeddings, of step ${stored.step}, which an earlier export may use; choose another ${option(`${remote.optionGroup}.embeddingVersion`)}, or add ${option("clearExport")} to replace them`,
    );
  }
  return { place: { ...remote.place, origin: source.origin }, expires: await remote.write(source) };
}
