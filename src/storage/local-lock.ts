// One writer to a folder. Each process makes its own lock file and then looks for others, so two never both get it.
import { randomBytes } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { readdir, readFile, rm, stat, utimes, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { InputError } from "../base/errors.js";
import { isRunning, textOrEmpty } from "../base/machine.js";

const LOCK_NAME = /^\.lock-[\da-f]{12}$/;
const HEARTBEAT_MS = 2000;
const LEASE_MS = 30_000;
const POLL_MS = 250;
/** In /proc/PID/stat, counting from after the command's name. It tells a process from a later one with its id. */
const START_TIME_FIELD = 19;

interface Holder {
  host: string;
  pid: number;
  /** The boot and the PID namespace. Process ids can be compared only within one. */
  world: string;
  started: string;
}

const startOf = (pid: number): string =>
  textOrEmpty(
    () =>
      readFileSync(`/proc/${pid}/stat`, "utf8")
        .replace(/^.*\) /s, "")
        .split(" ")[START_TIME_FIELD],
  );

function thisProcess(): Holder {
  const world = textOrEmpty(
    () => readFileSync("/proc/sys/kernel/random/boot_id", "utf8") + readlinkSync("/proc/self/ns/pid"),
  );
  return { host: hostname(), pid: process.pid, world: world || hostname(), started: startOf(process.pid) };
}

/** For a holder on another machine or in another container: whether it touches its file before the lease ends. */
async function hasHeartbeat(path: string): Promise<boolean> {
  const touched = async (): Promise<number | undefined> => (await stat(path).catch(() => undefined))?.mtimeMs;
  const first = await touched();
  for (const end = Math.min(first ?? 0, Date.now()) + LEASE_MS; Date.now() < end; await setTimeout(POLL_MS)) {
    const now = await touched();
    if (now !== first) return now !== undefined;
  }
  return false;
}

async function liveHolder(path: string, self: Holder): Promise<Holder | undefined> {
  // An empty file is one that another process is still writing. That process will see ours, and give up.
  const holder = await readFile(path, "utf8")
    .then((text) => JSON.parse(text) as Holder)
    .catch(() => undefined);
  if (!holder) return undefined;
  const isAlive =
    holder.world === self.world
      ? isRunning(holder.pid) && startOf(holder.pid) === holder.started
      : await hasHeartbeat(path);
  return isAlive ? holder : undefined;
}

export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const self = thisProcess();
  const own = `.lock-${randomBytes(6).toString("hex")}`;
  const path = join(folder, own);
  const heartbeat = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS).unref();
  const release = (): Promise<void> => {
    clearInterval(heartbeat);
    return rm(path, { force: true });
  };
  try {
    await writeFile(path, JSON.stringify(self), { flag: "wx" });
    for (const name of await readdir(folder)) {
      if (name === own || !LOCK_NAME.test(name)) continue;
      const holder = await liveHolder(join(folder, name), self);
      if (holder) {
        throw new InputError(
          `${folder} is in use by another recloom, process ${holder.pid} on ${holder.host}; wait for it, stop it, or choose another folder`,
        );
      }
      await rm(join(folder, name), { force: true });
    }
  } catch (error) {
    await release();
    throw error;
  }
  return release;
}
