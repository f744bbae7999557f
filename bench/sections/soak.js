// Five minutes of load on one server, across ten new versions.
import { renameSync, rmSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { mebibytes, median } from "../support/figures.js";
import { criteoRows } from "../support/rows.js";
import { exportWorkload, httpClient, latencies, load, rankingRequests, startServer } from "../support/serving.js";

const SWAPS = 10;
const SECONDS = 300;
/** Time for the server to find and load each version, which matters only at the smallest size. */
const MIN_SECONDS = 3 * (SWAPS + 1);
const ROWS = 262_144;

async function residentBytes({ url }) {
  const text = await (await fetch(`${url}/metrics`)).text();
  return Number(/^process_resident_memory_bytes (\d+)/m.exec(text)[1]);
}

/** Gives each version its share of the time, and returns the server's median memory in the second half of each. */
async function swapVersions(server, folder, seconds) {
  const [start, each] = [performance.now(), (1000 * seconds) / (SWAPS + 1)];
  const resident = [];
  for (let version = 1; version <= SWAPS + 1; version++) {
    if (version > 1) {
      await cp(join(folder, String(version - 1)), join(folder, "next.tmp"), { recursive: true });
      renameSync(join(folder, "next.tmp"), join(folder, String(version)));
      rmSync(join(folder, String(version - 2)), { recursive: true, force: true });
    }
    const samples = [];
    await sleep(start + (version - 0.5) * each - performance.now());
    do samples.push(await residentBytes(server));
    while (await sleep(200).then(() => performance.now() < start + version * each));
    resident.push(median(samples));
  }
  return resident;
}

export async function* measure(context) {
  const seconds = Math.max(MIN_SECONDS, SECONDS * context.scale);
  const folder = join(context.folder, "soaked");
  await exportWorkload(context, "dlrm-kaggle", ROWS, folder);
  const requests = rankingRequests(await criteoRows(context, ROWS), true);
  const server = await startServer([folder]);
  const [{ sent, failed, versions, p50, p99 }, resident] = await Promise.all([
    load(httpClient(server, requests), seconds),
    swapVersions(server, folder, seconds),
  ]).finally(server.stop);
  rmSync(folder, { recursive: true });
  const name = `dlrm-kaggle under load for ${seconds} s, across ${versions - 1} swaps`;
  yield [`${name}: failed requests`, `${failed} of ${sent.toLocaleString("en-US")}; ${latencies(p50, p99)}`];
  yield [
    `${name}: memory before the first swap, after it, and after the last`,
    [0, 1, SWAPS].map((at) => mebibytes(resident[at])).join(", "),
  ];
}
