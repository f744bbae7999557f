import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";

function readText(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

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
