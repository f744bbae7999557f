import { InputError } from "../base/errors.js";
import type { ForeignSourceReader } from "../checkpoint/warm-start/source.js";
import type { Communicator } from "../cluster/communicator.js";
import { together } from "../cluster/join.js";
import { onFirstRank } from "../cluster/values.js";
import type { Config } from "../config/schema.js";
import { validateConfig } from "../config/schema.js";
import type { DataFile } from "../data/data-file.js";
import { releaseRows } from "../data/given-rows.js";
import { requireSameCall } from "../data/same-on-ranks.js";
import { Prefetcher } from "../features/prefetcher.js";
import { loadKernels } from "../native/load.js";
import { RankLog } from "../report/rank-log.js";
import { openStorage } from "../storage/open.js";
import type { TrainOptions, TrainResult } from "./options.js";
import { lockTogether } from "./ranks.js";
import { runLocked } from "./run-locked.js";

async function trainOn(
  cluster: Communicator,
  config: Config,
  options: TrainOptions,
  readForeign: ForeignSourceReader,
): Promise<TrainResult> {
  const { out = "run", threads = cluster.threads, resume, overwrite, checkpoint, onProgress } = options;
  const rankLog = cluster.size > 1 ? new RankLog(options.log ?? (() => {})) : undefined;
  const { log = () => {} } = rankLog ?? options;
  if (options.resume && options.overwrite)
    throw new InputError("--resume and --overwrite contradict each other; give one");
  if (options.checkpoint !== undefined && !options.resume)
    throw new InputError("--checkpoint chooses where to resume; add --resume");
  const given = validateConfig(config);
  const { rows, evalRows } = options;
  if ((rows && given.data?.train) || (evalRows && given.data?.eval))
    throw new InputError("rows are given in place of data.train or data.eval, but that key is set too; leave out one");
  const definition = options.model;
  if (definition && (given.model?.type ?? "custom") !== "custom")
    throw new InputError(`model.type is ${given.model?.type}, but a model of your own is given too; leave out one`);
  if (definition) given.model = { ...given.model, type: "custom" };
  const kernels = loadKernels({ threads, log });
  await requireSameCall(cluster, { call: "train", ...given, out, resume, overwrite, checkpoint }, kernels);
  const prefetcher = new Prefetcher(kernels.name, log, cluster);
  const opened: DataFile[] = [];
  let release: (() => Promise<void>) | undefined;
  try {
    const storage = await openStorage(out);
    release = await lockTogether(cluster, storage);
    const context = {
      given,
      rows,
      evalRows,
      opened,
      definition,
      readForeign,
      storage,
      kernels,
      cluster,
      log,
      rankLog,
      signal: options.signal,
      onProgress: options.onProgress,
    };
    const { result, config } = await runLocked(context, prefetcher, options);
    if (!config.export || result.stopped || !result.checkpoint) return { ...result, export: null };
    const exported = await onFirstRank(cluster, async () =>
      (await import("./after-training.js")).exportTrained(config, out, { log, onProgress }),
    );
    return { ...result, export: exported ?? null };
  } finally {
    await release?.();
    await prefetcher.close();
    releaseRows(opened);
  }
}

/** `readForeign` opens a warm start's source where another tool saved it. */
export function runTraining(
  config: Config,
  options: TrainOptions,
  readForeign: ForeignSourceReader,
): Promise<TrainResult> {
  return together((cluster) => trainOn(cluster, config, options, readForeign));
}
