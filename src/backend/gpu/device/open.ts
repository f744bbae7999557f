import { InputError } from "../../../base/errors.js";
import { localLaunchOf } from "../../../base/launcher.js";
import { count, type Log } from "../../../base/words.js";
import { countVisibleGpus, findAdapter, nameOf } from "./adapter.js";
import { Commands } from "./commands.js";
import type { Gpu } from "./gpu.js";
import { gpuOfRank } from "./rank-gpu.js";

/** A process has one device, so that each kernel is compiled once. */
let opening: Promise<Commands> | undefined;

async function takeOwnGpu(log: Log): Promise<void> {
  const { rank, size } = localLaunchOf();
  if (size === 1 || process.env.DRI_PRIME !== undefined) return;
  // This comes first, as it also makes NVIDIA's driver create its device files.
  const visible = await countVisibleGpus();
  const { gpus, selection } = gpuOfRank(rank);
  if (gpus < size)
    log(
      `Warning: ${size} ranks share this machine's ${count(Math.max(1, gpus), "GPU")}, unless each is confined to its own; start one for each GPU.`,
    );
  if (!selection || visible === 0) return;
  // The layer gives the default GPU in place of one that it does not find.
  if (visible < gpus)
    log(
      `Warning: Vulkan shows only ${visible} of this machine's ${gpus} GPUs, so ranks may share one; check the drivers.`,
    );
  Object.assign(process.env, selection);
  if ((await countVisibleGpus()) > 1)
    throw new InputError(
      "the ranks on this machine would all take the same GPU; install Mesa's device selection layer for Vulkan (on Debian: `apt install mesa-vulkan-drivers`), or let each rank see only its own GPU",
    );
}

async function open(log: Log, flags: readonly string[]): Promise<Commands> {
  await takeOwnGpu(log);
  const adapter = await findAdapter(flags);
  // Kernels keep to WebGPU's default limits in all else.
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const device = await adapter.requestDevice({
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize },
    requiredFeatures: adapter.features.has("timestamp-query") ? ["timestamp-query"] : [],
  });
  return new Commands(device, nameOf(adapter));
}

/** This process's GPU, or a new one in place of one that has failed. Dawn's `flags` count only when it is opened. */
export function openGpu(log: Log, flags: readonly string[] = []): Promise<Gpu> {
  const anew = (): Promise<Commands> => open(log, flags);
  opening = opening ? opening.then((gpu) => (gpu.hasFailed ? anew() : gpu), anew) : anew();
  return opening;
}
