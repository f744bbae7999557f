// The widedeep workload with a table ten times its memory budget.
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { alternate, generatedRows, mebibytes, medianOf, thousands, trainOnce, uncache } from "../support.js";

const ROWS = 2_097_152;
/** Nine weights, each with two slots. */
const ROW_BYTES = 4 * 9 * 3;
const UNCACHE_EVERY_MS = 250;

async function whileUncaching(folder, running) {
  for (
    let ended = false;
    !ended;
    ended = await Promise.race([running.then(() => true), setTimeout(UNCACHE_EVERY_MS, false)])
  ) {
    // The file goes when the run ends.
    for (const name of readdirSync(folder)) await uncache(join(folder, name)).catch(() => {});
  }
  return running;
}

export async function* measure(context) {
  const data = await generatedRows(context, ROWS);
  const folder = join(context.folder, "ssd");
  mkdirSync(folder, { recursive: true });
  const inMemory = () => trainOnce(context, "widedeep", data);
  const { table_rows: rows } = await inMemory();
  const budget = (rows * ROW_BYTES) / 10;
  const embedding = { cache_mode: "ssd", memory_mb: budget / 2 ** 20, ssd_data_path: folder };
  const onDisk = () => trainOnce(context, "widedeep", data, { embedding });
  const [memory, disk] = await alternate([inMemory, onDisk]);
  const [full, cached] = [memory, disk].map((results) => medianOf(results, "samples_per_second"));
  const share = (rate) => `${Math.round((100 * rate) / full)}% (${thousands(rate)} against ${thousands(full)})`;
  const measure = `widedeep with ${(rows / 1e6).toFixed(1)}M rows, ten times memory_mb`;
  yield {
    measure: `${measure}: share of the rate in memory`,
    value: share(cached),
    target: "70% or more",
    met: cached >= 0.7 * full,
  };
  const [peak, limit] = [medianOf(disk, "peak_bytes"), budget + 24 * rows + 300e6];
  yield {
    measure: `${measure}: peak memory`,
    value: mebibytes(peak),
    target: `under ${mebibytes(limit)}`,
    met: peak < limit,
  };
  const cold = await whileUncaching(folder, onDisk());
  yield {
    measure: `${measure}, its file dropped from the page cache every ${UNCACHE_EVERY_MS} ms (one run)`,
    value: share(cold.samples_per_second),
  };
}
