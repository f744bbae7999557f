// Histories over a log in random order, at two sizes.
import { join } from "node:path";
import { inSeconds, mebibytes, millions, thousands } from "../support/figures.js";
import { cachedFile, seededRandom } from "../support/rows.js";
import { trainOnce } from "../support/runs.js";

const EVENTS = [3e6, 30e6];
const EVENTS_PER_USER = 30;
const ITEMS = 100_000;
const MONTH_MS = 30 * 86_400_000;

/** A few users and items have most of the events. */
function* logLines(events) {
  const random = seededRandom();
  yield "user,item,time,click";
  for (let row = 0; row < events; row++) {
    const user = Math.floor((events / EVENTS_PER_USER) * random() ** 2);
    const time = 1.7e12 + Math.floor(MONTH_MS * random());
    yield `${user},${Math.floor(ITEMS ** random())},${time},${Number(random() < 0.2)}`;
  }
}

export async function* measure(context) {
  const seconds = [];
  for (const events of EVENTS.map((full) => full * context.scale)) {
    const path = join(context.folder, `events-${events}.csv`);
    await cachedFile(path, logLines(events));
    const trainFor = (length) =>
      trainOnce(context, undefined, path, {
        data: { user: "user", item: "item", timestamp: "time" },
        model: { type: "widedeep", hidden: [32], embedding_dim: 8 },
        train: { batch_size: 4096, ...length },
      });
    const [sorting, epoch] = [await trainFor({ steps: 1 }), await trainFor({ epochs: 1 })];
    seconds.push([sorting.seconds, epoch.seconds]);
    const name = `${millions(events)} events`;
    yield [
      `${name}: reading and sorting`,
      `${inSeconds(sorting.seconds)}, peak memory ${mebibytes(sorting.peak_bytes)}`,
    ];
    yield [
      `${name}: that and an epoch with two histories of up to 50`,
      `${inSeconds(epoch.seconds)}, ${thousands(epoch.samples_per_second)} rows/s, peak memory ${mebibytes(epoch.peak_bytes)}`,
    ];
  }
  const [sorting, epoch] = seconds[1].map((large, at) => (large / seconds[0][at]).toFixed(1));
  yield ["Time for ten times the events", `${sorting}x to sort, ${epoch}x with the epoch`];
}
