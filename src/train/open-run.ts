// Opens what a call names: the run in its folder, and its evaluation data.

import { listCheckpoints } from "../artifact/checkpoint-list.js";
import { toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { requireNoForeignFiles } from "../checkpoint/run-folder.js";
import { onFirstRank } from "../cluster/values.js";
import { patienceOf } from "../config/complete.js";
import { openKnownData, schemaInputs } from "../data/dataset.js";
import type { Input } from "../data/loader/row-source.js";
import { requireNoStreams, requireSameFiles } from "../data/same-on-ranks.js";
import type { TrainOptions } from "./options.js";
import { resume } from "./resume.js";
import { type Context, type Setup, startAfresh } from "./setup.js";

export async function openRun(context: Context, options: TrainOptions): Promise<{ setup: Setup; replacing: boolean }> {
  const { storage, cluster } = context;
  const listed = await onFirstRank(cluster, () => listCheckpoints(storage));
  if (listed.length > 0 && !options.resume && !options.overwrite) {
    throw new InputError(
      `${storage.location} already holds a run; go on with --resume, replace it with --overwrite, or choose another --out`,
    );
  }
  await requireNoForeignFiles(storage, listed.length > 0);
  if (listed.length > 0 && options.resume) {
    const setup = await resume(context, listed, options.checkpoint);
    return { setup, replacing: !setup.resumed?.isLatest };
  }
  if (options.checkpoint !== undefined)
    throw new InputError(`${storage.location} has no checkpoint to choose; leave out --checkpoint`);
  return { setup: await startAfresh(context), replacing: listed.length > 0 };
}

export async function openEvalData({ config, model }: Setup, context: Context): Promise<Input[]> {
  const { given, evalRows, cluster, log } = context;
  const { schema } = model.spec;
  const { eval_every, holdout } = config.train;
  const paths = toList(given.data?.eval ?? config.data.eval);
  if (paths.length === 0 && evalRows === undefined) {
    const key = patienceOf(config.train) > 0 ? "early_stopping" : "eval_every";
    if (eval_every > 0 && !holdout)
      throw new InputError(
        `train.${key} is set, but there is nothing to evaluate on; add --eval DATA, or set train.holdout`,
      );
    return [];
  }
  requireNoStreams(cluster, paths);
  const files = await openKnownData(evalRows ?? paths, schema, config.data, log, "test");
  context.opened.push(files[0]);
  await requireSameFiles(cluster, files);
  const stream = files.find((file) => file.stream);
  if (stream && eval_every > 0 && !holdout)
    throw new InputError(`${stream.name} can be read only once, but train.eval_every is set; save it to a file first`);
  return schemaInputs(files, schema, "evaluate");
}
