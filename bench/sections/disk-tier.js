// The widedeep workload with a table ten times its memory budget.
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { mebibytes, medianOf, millions, ratio } from "../support/figures.js";
import { criteoRows } from "../support/rows.js";
import { alternate, trainOnce, uncache } from "../support/runs.js";

const ROWS = 2_097_152;
/** Nine weights, each with two slots. */
const EMBEDDING_BYTES = 4 * 9 * 3;
/** What one batch needs, which matters only at the smaller sizes. */
const MIN_BUDGET_BYTES = 8 * 2 ** 20;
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
  const data = await criteoRows(context, ROWS);
  const folder = join(context.folder, "ssd");
  mkdirSync(folder, { recursive: true });
  const inMemory = () => trainOnce(context, "widedeep", data);
  const { table_rows: embeddings } = await inMemory();
  const budget = Math.max((embeddings * EMBEDDING_BYTES) / 10, MIN_BUDGET_BYTES);
  const embedding = { cache_mode: "ssd", memory_mb: budget / 2 ** 20, ssd_data_path: folder };
  const onDisk = () => trainOnce(context, "widedeep", data, { embedding });
  const [memory, disk] = await alternate(context, [inMemory, onDisk]);
  const [full, cached] = [memory, disk].map((results) => medianOf(results, "samples_per_second"));
  const name = `widedeep with ${millions(embeddings)} embeddings, ten times memory_mb`;
  yield [`${name}: rows a second, over those in memory`, ratio(cached, full)];
  yield [`${name}: peak memory`, `${mebibytes(medianOf(disk, "peak_bytes"))}, with a budget of ${mebibytes(budget)}`];
  const cold = await whileUncaching(folder, onDisk());
  yield [
    `${name}, its file dropped from the page cache every ${UNCACHE_EVERY_MS} ms (one run)`,
    ratio(cold.samples_per_second, full),
  ];
}
