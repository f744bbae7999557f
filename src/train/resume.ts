// A run from one of its checkpoints.
import { isDeepStrictEqual } from "node:util";
import { type ListedCheckpoint, listCheckpoints } from "../artifact/checkpoint-list.js";
import { DamageError } from "../artifact/manifest.js";
import { InputError } from "../base/errors.js";
import { listOf } from "../base/words.js";
import { restoreModel } from "../checkpoint/model-state.js";
import { type CheckpointChoice, pickCheckpoint } from "../checkpoint/open.js";
import type { Progress } from "../checkpoint/progress.js";
import { Checkpoint } from "../checkpoint/read.js";
import { RunFolder } from "../checkpoint/run-folder.js";
import { scratchFolder } from "../checkpoint/scratch-folder.js";
import { onFirstRank } from "../cluster/values.js";
import type { DataFile } from "../data/data-file.js";
import { openKnownData } from "../data/dataset.js";
import { requireSameFiles } from "../data/same-on-ranks.js";
import { evictsByDataTime } from "../embedding/settings.js";
import { resolveSpec } from "../models/spec.js";
import { pathIn } from "../storage/open.js";
import { resumedConfig, type SavedRun } from "./frozen.js";
import { forAddedRows, forStream, withoutIdleEvaluations, withoutLostEval } from "./inherited.js";
import { sortOutFiles } from "./ledger.js";
import { settle } from "./settle.js";
import { type Context, modelOptions, type Setup, trainingData } from "./setup.js";

/** Goes on from the chosen checkpoint, or else from the newest that is sound. */
export async function resume(
  context: Context,
  listed: readonly ListedCheckpoint[],
  choice: CheckpointChoice,
): Promise<Setup> {
  const { given, storage, kernels, cluster, log } = context;
  let files: DataFile[] | undefined;
  let finding = "";
  for (let at = listed.indexOf(await pickCheckpoint(storage, listed, choice)); at >= 0; at--) {
    try {
      const checkpoint = await Checkpoint.open(storage, listed[at].name);
      const spec = checkpoint.model as SavedRun;
      const { step, progress } = checkpoint.manifest as { step: number; progress: Progress };
      const merged = withoutLostEval(resumedConfig(given, spec, progress.pass), given, log);
      // A stream can be opened only once.
      files ??= await openKnownData(trainingData(context, merged), spec.schema, merged.data, log);
      context.opened.push(files[0]);
      await requireSameFiles(cluster, files);
      const remaining = sortOutFiles(files, progress, kernels);
      const suited = files[0].stream
        ? forStream(merged, given)
        : forAddedRows(merged, given, remaining, progress, step);
      const config = settle(
        withoutIdleEvaluations(suited, given, context.evalRows !== undefined),
        files,
        spec.schema,
        log,
      );
      const model = await restoreModel(
        checkpoint,
        resolveSpec(spec, config, scratchFolder(storage)),
        modelOptions(context, config),
      );
      const folder = new RunFolder(storage, model, config);
      await folder.resume(
        listed.slice(0, at + 1),
        checkpoint,
        isDeepStrictEqual(config.embedding, spec.config.embedding),
      );
      log(`Resuming from ${checkpoint.path}, at step ${step}.`, "progress");
      const later = listed.slice(at + 1).map(({ name }) => name);
      if (later.length > 0) log(`Warning: the next save will replace the later ${listOf(later, 4)}.`);
      const undated = !evictsByDataTime(spec.config.embedding);
      return {
        config,
        model,
        folder,
        remaining,
        undated,
        resumed: { step, progress, path: checkpoint.path, isLatest: later.length === 0 },
      };
    } catch (error) {
      if (!(error instanceof DamageError) || choice !== undefined) throw error;
      finding = error.finding;
      // Every delta between the damaged folder and this one needs it too.
      const damaged = listed.findIndex(({ name }) => error.finding.startsWith(pathIn(storage, `${name}/`)));
      if (damaged >= 0) at = Math.min(at, damaged);
      if (at > 0) log(`Warning: ${finding}; falling back to an earlier checkpoint.`);
    }
  }
  throw new InputError(
    `${storage.location} has no sound checkpoint: ${finding}; restore that file from a copy, or start again with --overwrite`,
  );
}

/** Makes the model that of an earlier step, whose next save replaces all later ones. Returns the run's progress then. */
export async function goBack(setup: Setup, context: Context, step: number): Promise<Progress> {
  const { storage, cluster } = context;
  const listed = await onFirstRank(cluster, () => listCheckpoints(storage));
  const entry = await pickCheckpoint(storage, listed, step);
  const checkpoint = await Checkpoint.open(storage, entry.name);
  await setup.model.close();
  setup.model = await restoreModel(checkpoint, setup.model.spec, modelOptions(context, setup.config));
  setup.folder = new RunFolder(storage, setup.model, setup.config);
  await setup.folder.resume(listed.slice(0, listed.indexOf(entry) + 1), checkpoint, false);
  return checkpoint.manifest.progress as Progress;
}
