// How ranks on one machine share its CPUs. Open MPI binds each rank to one core unless it is told otherwise.
import { readdirSync, readFileSync } from "node:fs";
import type { Launch } from "../base/launcher.js";
import { textOrEmpty, usableCpus } from "../base/machine.js";
import { type Binding, loadBinding } from "./binding.js";

const readText = (path: string): string => textOrEmpty(() => readFileSync(path, "utf8"));

/** The CPUs that a process is bound to; none where the system does not tell. */
export function cpusOf(pid: number): number[] {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readText(`/proc/${pid}/status`))?.[1];
  return (list?.split(",") ?? []).flatMap((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, at) => first + at);
  });
}

/**
 * The CPUs of mpirun or its agent, which is the first ancestor without a rank. Under srun there are none: its agent may
 * use the whole machine, other jobs' CPUs too.
 */
function launcherCpus(): number[] {
  for (let pid = process.ppid; pid > 0; pid = Number(/^PPid:\s*(\d+)/m.exec(readText(`/proc/${pid}/status`))?.[1])) {
    if (readText(`/proc/${pid}/comm`).startsWith("slurmstepd")) break;
    if (!/(^|\0)(OMPI_COMM_WORLD_RANK|PMI_RANK)=/.test(readText(`/proc/${pid}/environ`))) return cpusOf(pid);
  }
  return [];
}

/** By socket and core, so that a rank's CPUs share their caches and memory. */
function inTopologyOrder(cpus: readonly number[]): number[] {
  const numberOf = (cpu: number, name: string): number =>
    Number(readText(`/sys/devices/system/cpu/cpu${cpu}/topology/${name}`));
  return cpus
    .map((cpu) => ({ cpu, socket: numberOf(cpu, "physical_package_id"), core: numberOf(cpu, "core_id") }))
    .sort((a, b) => a.socket - b.socket || a.core - b.core || a.cpu - b.cpu)
    .map(({ cpu }) => cpu);
}

/**
 * The CPUs of `pool` for the rank at `place` in `bindings`. Present bindings are kept if they already split it evenly.
 */
export function shareOfCpus(pool: readonly number[], bindings: readonly number[][], place: number): number[] {
  const ranks = bindings.length;
  if (pool.length < ranks) return [...pool];
  const areEqualShares = bindings.every(({ length }) => length * ranks === pool.length);
  if (areEqualShares && new Set(bindings.flat()).size === pool.length) return bindings[place];
  return pool.slice(Math.floor((place * pool.length) / ranks), Math.floor(((place + 1) * pool.length) / ranks));
}

/** Binds this process to its share, and returns how many threads it should run. */
export function takeCpus(binding: Binding, bindings: readonly number[][], place: number): number {
  const pool = inTopologyOrder([...new Set([...launcherCpus(), ...bindings.flat()])]);
  if (pool.length > 0) {
    const share = shareOfCpus(pool, bindings, place);
    for (const thread of readdirSync("/proc/self/task")) binding.bindThread(Number(thread), share);
  }
  return Math.max(1, Math.floor(usableCpus("/", pool.length || undefined) / bindings.length));
}

/** The same for a process that does not join a cluster. Without the binding it stays as it was started. */
export function takeCpusWithoutMpi({ rank, size }: Launch = { rank: 0, size: 1 }): void {
  const binding = loadBinding();
  if (typeof binding !== "string") takeCpus(binding, Array(size).fill(cpusOf(process.pid)), rank);
}
