import { readFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { dirname, join } from "node:path";
import { errorCode } from "./errors.js";

/** For files that only some systems have, such as those of /proc. */
export function textOrEmpty(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

const readText = (path: string): string => textOrEmpty(() => readFileSync(path, "utf8"));

/** The folders of this process's control group for a controller, and of the groups above it, in v1 and v2. */
function controlGroups(controller: string, root: string): string[] {
  const folders: string[] = [];
  for (const line of readText(join(root, "proc/self/cgroup")).split("\n")) {
    const [, controllers, group] = line.match(/^\d+:([^:]*):(\/.*)$/) ?? [];
    if (group === undefined || (controllers !== "" && !controllers.split(",").includes(controller))) continue;
    for (let path = group; ; path = dirname(path)) {
      folders.push(join(root, "sys/fs/cgroup", controllers && controller, path));
      if (path === "/") break;
    }
  }
  return folders;
}

/** CPUs that this process may keep busy. Node 20's own count ignores a container's quota. */
export function usableCpus(root = "/", visible = availableParallelism()): number {
  const quotas = controlGroups("cpu", root).map((folder) => {
    const legacy = ["cpu.cfs_quota_us", "cpu.cfs_period_us"].map((name) => readText(join(folder, name))).join(" ");
    const [quota, period] = (readText(join(folder, "cpu.max")) || legacy).trim().split(/\s+/).map(Number);
    return quota > 0 && period > 0 ? Math.ceil(quota / period) : visible;
  });
  return Math.min(visible, ...quotas);
}

/** The number after the first of `names` that starts a line. */
function field(text: string, ...names: string[]): number | undefined {
  const found = names.map((name) => new RegExp(`^${name}:?\\s+(\\d+)`, "m").exec(text)).find(Boolean);
  return found ? Number(found[1]) : undefined;
}

/** Bytes that can still be taken before the machine or container runs out. The page cache counts as free. */
export function memoryHeadroom(root = "/"): number {
  const groups = controlGroups("memory", root).map((folder) => {
    const limit = readText(join(folder, "memory.max")) || readText(join(folder, "memory.limit_in_bytes"));
    const stat = readText(join(folder, "memory.stat"));
    const used =
      (field(stat, "anon", "total_rss") ?? process.memoryUsage.rss()) + (field(stat, "total_shmem", "shmem") ?? 0);
    return Number.parseInt(limit, 10) - used;
  });
  const available = field(readText(join(root, "proc/meminfo")), "MemAvailable");
  const machine = available === undefined ? totalmem() - process.memoryUsage.rss() : 1024 * available;
  return Math.min(machine, ...groups.filter(Number.isFinite));
}

export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return false;
  }
  // A killed process that nobody has reaped still has its id.
  return !/\) [ZX] /.test(readText(`/proc/${pid}/stat`));
}
