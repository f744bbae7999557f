import { gpuFor } from "../backend/gpu/backend.js";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import type { ForeignSourceReader } from "../checkpoint/warm-start/source.js";
import type { Communicator } from "../cluster/communicator.js";
import { onAllRanks } from "../cluster/join.js";
import { type Config, validateConfig } from "../config/schema.js";
import { requireSameCall } from "../data/same-on-ranks.js";
import { Prefetcher } from "../features/prefetcher.js";
import { loadKernels } from "../native/load.js";
import { RankLog } from "../report/rank-log.js";
import { openStorage } from "../storage/open.js";
import { lockTogether } from "./open/lock.js";
import { RunData } from "./open/run-data.js";
import type { TrainOptions, TrainResult } from "./options.js";
import { trainInFolder } from "./run.js";

/** Checks the call, and returns its config. A model of the user's own counts as `model.type = "custom"`. */
function userConfigOf(config: Config, { resume, overwrite, checkpoint, rows, evalRows, model }: TrainOptions): Config {
  if (resume && overwrite)
    throw new InputError(`${option("resume")} and ${option("overwrite")} contradict each other; give one`);
  if (checkpoint !== undefined && !resume)
    throw new InputError(`${option("checkpoint")} chooses where to resume; add ${option("resume")}`);
  const user = validateConfig(config);
  if ((rows && user.data?.train) || (evalRows && user.data?.eval))
    throw new InputError("rows are given in place of data.train or data.eval, but that key is set too; leave out one");
  if (!model) return user;
  if ((user.model?.type ?? "custom") !== "custom")
    throw new InputError(`model.type is ${user.model?.type}, but a model of your own is given too; leave out one`);
  return { ...user, model: { ...user.model, type: "custom" } };
}

async function trainOn(
  cluster: Communicator,
  config: Config,
  options: TrainOptions,
  readForeign: ForeignSourceReader,
): Promise<TrainResult> {
  const { out = "run", threads = cluster.threads, resume, overwrite, checkpoint } = options;
  const rankLog = cluster.size > 1 ? new RankLog(options.log ?? (() => {})) : undefined;
  const { log = () => {} } = rankLog ?? options;
  const user = userConfigOf(config, options);
  const kernels = loadKernels({ threads, log });
  await requireSameCall(cluster, { call: "train", ...user, out, resume, overwrite, checkpoint }, kernels);
  const gpu = await gpuFor(user.train?.device, log);
  if (!gpu && user.embedding?.device_mb !== undefined)
    log(`Warning: embedding.device_mb has no effect without ${option("train.device", "gpu")}.`);
  const prefetcher = new Prefetcher(kernels, log, cluster);
  const data = new RunData(options, cluster, log);
  let unlock: (() => Promise<void>) | undefined;
  try {
    const storage = await openStorage(out);
    unlock = await lockTogether(cluster, storage);
    return await trainInFolder(
      user,
      options,
      { data, prefetcher, rankLog, readForeign },
      { storage, kernels, gpu, cluster, log },
    );
  } finally {
    await unlock?.();
    await prefetcher.close();
    data.release();
  }
}

/** `readForeign` opens a warm start's source where another tool saved it. */
export function runTraining(
  config: Config,
  options: TrainOptions,
  readForeign: ForeignSourceReader,
): Promise<TrainResult> {
  return onAllRanks((cluster) => trainOn(cluster, config, options, readForeign));
}
