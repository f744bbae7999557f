// The side tables that a resumed run reads again: those that the call names, and the others from where they came.
import type { CheckpointModel } from "../../checkpoint/manifest.js";
import { onFirstRank } from "../../cluster/values.js";
import type { RunPlan } from "../../config/plan.js";
import type { Config } from "../../config/schema.js";
import { type Assets, shareAssets } from "../../data/assets.js";
import { findNewerFiles, type NewerFiles, packNewerTables } from "../../data/join/newer-tables.js";
import type { JoinConfig } from "../../data/settings.js";
import type { Model } from "../../models/model.js";
import type { RunEnvironment } from "../environment.js";

interface NewerTables {
  /** The run's `data.join` from now on. */
  settings: JoinConfig[] | undefined;
  /** Gives the restored model those that have changed. */
  replaceIn(model: Model, plan: RunPlan): Promise<void>;
}

/** Only rank 0 reads the files, so that all ranks get the same tables. */
export async function findNewerTables(
  { schema, config }: CheckpointModel,
  user: Config,
  { cluster, kernels, log }: RunEnvironment,
): Promise<NewerTables> {
  const saved = { schema, settings: config.data?.join ?? [] };
  let files: NewerFiles | undefined;
  const settings = await onFirstRank(cluster, async () => {
    files = await findNewerFiles(saved, user.data?.join ?? [], "the others too", log);
    return files.settings;
  });
  return {
    settings: schema.joins && settings,
    async replaceIn(model, plan) {
      const reading = { badRows: plan.data.bad_rows, kernels, log };
      const newer: Assets = files ? await packNewerTables(files, schema, model.assets, reading) : new Map();
      model.replaceAssets(await shareAssets(cluster, newer));
    },
  };
}
