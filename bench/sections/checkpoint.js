// Saving and restoring a 4 GB table, beside the same disk's plain sequential rate.
import { randomBytes } from "node:crypto";
import { closeSync, fsyncSync, openSync, readdirSync, readSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { alternate, mebibytes, medianOf, run, uncache } from "../support.js";

const TABLE = { rows: 2 ** 25, width: 16 };
const BYTES = TABLE.rows * TABLE.width * 2 * 4;
const CHUNK = randomBytes(2 ** 24);

function timed(path, flags, work) {
  const began = performance.now();
  const file = openSync(path, flags);
  for (let done = 0; done < BYTES; ) done += work(file);
  fsyncSync(file);
  closeSync(file);
  return (1000 * BYTES) / (performance.now() - began);
}

async function plainDisk(path) {
  const save = timed(path, "w", (file) => writeSync(file, CHUNK));
  await uncache(path);
  const restore = timed(path, "r", (file) => readSync(file, CHUNK));
  rmSync(path);
  return { save, restore };
}

async function saveAndRestore(out) {
  rmSync(out, { recursive: true, force: true });
  const saved = await run(process.execPath, "checkpoint-once.js", { ...TABLE, out });
  for (const name of readdirSync(saved.base)) await uncache(join(saved.base, name));
  const restored = await run(process.execPath, "checkpoint-once.js", { from: saved.base });
  rmSync(out, { recursive: true });
  return {
    save: saved.baseBytes / saved.seconds,
    restore: saved.baseBytes / restored.seconds,
    saveExtra: saved.peakBytes - saved.residentBytes,
    restoreExtra: restored.peakBytes - saved.residentBytes,
    resident: saved.residentBytes,
    delta: saved.deltaBytes / saved.baseBytes,
  };
}

export async function* measure({ folder }) {
  const [ours, plain] = await alternate([
    () => saveAndRestore(join(folder, "checkpoint")),
    () => plainDisk(join(folder, "plain")),
  ]);
  const megabytes = (rate) => `${Math.round(rate / 1e6)} MB/s`;
  for (const action of ["save", "restore"]) {
    const [rate, diskRate, extra] = [medianOf(ours, action), medianOf(plain, action), medianOf(ours, `${action}Extra`)];
    yield {
      measure: `A 4 GiB table: ${action}, over the plain sequential rate`,
      value: `${(rate / diskRate).toFixed(2)}x (${megabytes(rate)} against ${megabytes(diskRate)})`,
      target: "0.5x, or 500 MB/s",
      met: rate >= Math.min(diskRate / 2, 500e6),
    };
    const share = extra / medianOf(ours, "resident");
    yield {
      measure: `A 4 GiB table: memory to ${action}, over that to train`,
      value: `${(100 * share).toFixed(1)}% (${mebibytes(extra)})`,
      target: "under 10%",
      met: share < 0.1,
    };
  }
  const delta = medianOf(ours, "delta");
  yield {
    measure: "Its delta after 1% of rows changed, over the base",
    value: `${(100 * delta).toFixed(2)}%`,
    target: "under 1.5%",
    met: delta < 0.015,
  };
}
