import { InputError } from "../base/errors.js";
import { usableCpus } from "../base/machine.js";
import { type Log, quote } from "../base/words.js";
import { ADDON_REMEDY, INSTRUCTION_SETS, loadAddon } from "./addon.js";
import { type Kernels, type KernelsName, referenceKernels } from "./kernels.js";
import type { Pages } from "./pages.js";

const MAX_THREADS = 1024;

/** The kernels that can run here, fastest first. */
export function availableKernels(): KernelsName[] {
  const addon = loadAddon();
  return [...(typeof addon === "string" ? [] : addon.instructionSets), "typescript"];
}

// Each set of kernels owns threads, so equal requests share one.
const loaded = new Map<string, Kernels>();

export interface KernelChoice {
  name?: string;
  threads?: number;
  log?: Log;
}

export function checkThreads(threads: number): void {
  if (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS)
    throw new InputError(`threads must be a whole number from 1 to ${MAX_THREADS}, not ${threads}`);
}

/** The kernels named here or by `RECLOOM_KERNELS`, else the fastest. */
export function loadKernels(choice: KernelChoice = {}): Kernels {
  const { name: wanted = process.env.RECLOOM_KERNELS, threads = usableCpus(), log } = choice;
  checkThreads(threads);
  const available = availableKernels();
  const name = wanted ? available.find((candidate) => candidate === wanted) : available[0];
  const addon = loadAddon();
  if (name === undefined) {
    const known = INSTRUCTION_SETS.some((candidate) => candidate === wanted);
    const reason = !known ? "there are no such kernels" : typeof addon === "string" ? addon : "this CPU lacks them";
    throw new InputError(`RECLOOM_KERNELS is ${quote(wanted ?? "")}, but ${reason}; use ${available.join(" or ")}`);
  }
  if (name === "typescript" || typeof addon === "string") {
    const reason = wanted ? "as RECLOOM_KERNELS asks" : `${addon}; ${ADDON_REMEDY}`;
    log?.(`Running the slow TypeScript kernels: ${reason}.`);
    return referenceKernels;
  }
  const key = `${name} ${threads}`;
  const kernels = loaded.get(key) ?? {
    ...(addon.createKernels({ name, threads }) as Omit<Kernels, "name" | "threads" | "createPages">),
    name,
    threads,
    createPages: (hugePages: boolean): Pages => new addon.Pages(hugePages),
  };
  loaded.set(key, kernels);
  return kernels;
}
