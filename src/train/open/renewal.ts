// What a resume changes of a run's model: newer side tables, and the features that join it.
import type { Log } from "../../base/words.js";
import type { CheckpointModel } from "../../checkpoint/manifest.js";
import { onFirstRank } from "../../cluster/values.js";
import { type Additions, designAdditions } from "../../config/additions.js";
import type { PlanInputs } from "../../config/plan.js";
import { savedConfigOf } from "../../config/saved-config.js";
import type { Config } from "../../config/schema.js";
import { type Assets, shareAssets } from "../../data/assets.js";
import type { DataFile } from "../../data/data-file.js";
import { findNewerFiles, type NewerFiles, packNewerTables } from "../../data/join/newer-tables.js";
import { summarizeInputs } from "../../features/inputs.js";
import type { Model } from "../../models/model.js";
import { descriptionOf } from "../../models/spec.js";
import { describeInGroups } from "../describe.js";
import type { RunEnvironment } from "../environment.js";

export interface Renewal extends Pick<PlanInputs, "description" | "features" | "join"> {
  /** Whether the model differs from its checkpoint's. */
  hasGrown: boolean;
  /** Gives the restored model the side tables that have changed. */
  replaceTables(model: Model): Promise<void>;
}

function logAdditions({ description, ignored, warnings }: Additions, featuresBefore: number, log: Log): void {
  const lines = describeInGroups([
    ...summarizeInputs(description.schema).features.slice(featuresBefore),
    ...ignored.map(({ name, reason }) => ({ name, description: `ignored, as ${reason}` })),
  ]);
  const hasGrown = description.schema.features.length > featuresBefore;
  const heading = hasGrown
    ? "New to the model, with weights that change no score until they are learned:"
    : "New columns:";
  if (lines.length > 0) log([heading, ...lines].join("\n"), hasGrown ? undefined : "progress");
  for (const line of warnings) log(line);
}

/** Only rank 0 reads the files, so that all ranks get the same model and the same tables. */
export async function renew(
  checkpoint: CheckpointModel,
  user: Config,
  data: { files: readonly DataFile[]; fresh: readonly DataFile[] },
  { cluster, kernels, log }: RunEnvironment,
): Promise<Renewal> {
  const [saved, { schema }] = [savedConfigOf(checkpoint), checkpoint];
  const reading = { badRows: user.data?.bad_rows ?? saved.data?.bad_rows, kernels, log };
  let files: NewerFiles | undefined;
  const renewed = await onFirstRank(cluster, async () => {
    const joins = { schema, settings: saved.data?.join ?? [] };
    const tables = await findNewerFiles(joins, user.data?.join ?? [], "the others too", log);
    const before = descriptionOf(checkpoint);
    const additions = await designAdditions({ description: before, saved, tables }, user, data, reading);
    if (additions) logAdditions(additions, schema.features.length, log);
    files = additions?.tables ?? tables;
    const description = additions?.description ?? before;
    const features = additions ? { ...saved.features, ...additions.features } : saved.features;
    return {
      description,
      features,
      join: description.schema.joins && files.settings,
      hasGrown: additions !== undefined,
    };
  });
  return {
    ...renewed,
    async replaceTables(model) {
      const before = { schema, assets: model.assets };
      const newer: Assets = files ? await packNewerTables(files, model.spec.schema, before, reading) : new Map();
      model.replaceAssets(await shareAssets(cluster, newer));
    },
  };
}
