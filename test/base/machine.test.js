import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { isRunning, memoryHeadroom, usableCpus } from "../../dist/base/machine.js";
import { scratchFolder } from "../embedding/support.js";

const V2 = "0::/pod/box\n";
const V1 = "5:memory:/pod/box\n4:cpu,cpuacct:/pod/box\n3:cpuset:/other\n";
const AVAILABLE = 8_000_000 * 1024;

/** A root folder with these files under its control groups. */
function machine(groups, files) {
  const root = scratchFolder();
  const all = [
    ["proc/self/cgroup", groups],
    ["proc/meminfo", "MemTotal: 16000000 kB\nMemFree: 100 kB\nMemAvailable:   8000000 kB\n"],
    ...Object.entries(files).map(([path, text]) => [`sys/fs/cgroup/${path}`, text]),
  ];
  for (const [path, text] of all) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  }
  return root;
}

const legacyQuota = (folder, quota) => ({
  [`${folder}/cpu.cfs_quota_us`]: quota,
  [`${folder}/cpu.cfs_period_us`]: 100_000,
});

test.each([
  ["no control groups", "", {}, 8],
  ["no quota", V2, { "pod/box/cpu.max": "max 100000" }, 8],
  ["a part of a CPU", V2, { "pod/box/cpu.max": "150000 100000" }, 2],
  ["a tighter parent", V2, { "pod/box/cpu.max": "400000 100000", "pod/cpu.max": "300000 100000" }, 3],
  ["more quota than CPUs", V2, { "cpu.max": "6400000 100000" }, 8],
  ["a v1 quota", V1, legacyQuota("cpu/pod/box", 50_000), 1],
  ["a v1 group mounted as the root", V1, legacyQuota("cpu", 400_000), 4],
  ["no v1 quota", V1, { ...legacyQuota("cpu/pod/box", -1), ...legacyQuota("cpu/other", 100_000) }, 8],
])("usable CPUs with %s", (_, groups, files, expected) => {
  expect(usableCpus(machine(groups, files), 8)).toBe(expected);
});

const group = (folder, limit, stat) => ({ [`${folder}/memory.max`]: limit, [`${folder}/memory.stat`]: stat });
const legacyGroup = (limit, stat) => ({
  "memory/pod/box/memory.limit_in_bytes": limit,
  "memory/pod/box/memory.stat": stat,
});

test.each([
  ["no control groups", "", {}, AVAILABLE],
  ["no limit", V2, group("pod/box", "max", "anon 5"), AVAILABLE],
  ["a limit and a page cache", V2, group("pod/box", 1000, "anon_thp 7\nanon 300\nfile 600\nshmem 50"), 650],
  ["nothing used yet", V2, group("pod/box", 1000, "anon 0\nshmem 0"), 1000],
  ["a fuller parent", V2, { ...group("pod/box", 1000, "anon 1"), ...group("pod", 2000, "anon 1900") }, 100],
  ["a v1 limit", V1, legacyGroup(1000, "rss 1\nshmem 2\ntotal_cache 500\ntotal_rss 300\ntotal_shmem 100"), 600],
  ["no v1 limit", V1, legacyGroup("9223372036854771712", "total_rss 300"), AVAILABLE],
])("memory headroom with %s", (_, groups, files, expected) => {
  expect(memoryHeadroom(machine(groups, files))).toBe(expected);
});

test("where the kernel does not say what is used, this process's size stands in", () => {
  for (const [root, limit] of [
    [machine(V2, { "memory.max": 2 ** 32 }), 2 ** 32],
    [scratchFolder(), totalmem()],
  ])
    expect((limit - memoryHeadroom(root)) / process.memoryUsage.rss()).toBeCloseTo(1, 0);
});

test("a process is running until it ends", () => {
  expect(isRunning(process.pid)).toBe(true);
  expect(isRunning(spawnSync(process.execPath, ["-e", ""]).pid)).toBe(false);
});
