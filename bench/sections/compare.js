// This checkout beside another built one, such as the last release: training, reading and serving. Each side runs in
// processes of its own, through its public interface, on models that it has trained itself.
import { linkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { convert } from "../../dist/index.js";
import { median, thousands } from "../support/figures.js";
import { criteoRows, WORKLOAD_ROWS } from "../support/rows.js";
import { alternate, commandLine, execute, inCheckout, runScript, trainOnce } from "../support/runs.js";
import { exportWorkload, httpClient, load, rankingRequests, startServer } from "../support/serving.js";

const TURNS = 9;
const READING_ROWS = 262_144;
/** Each file is read under this many names, so that starting is a small part of the time. */
const LINKS = 6;
const SERVED_ROWS = 65_536;
const LOAD_SECONDS = 3;

/** The ratio of the medians, and the range of the ratios in single turns, which shows the machine's noise. */
function compared(runs, key) {
  const [ours, theirs] = runs.map((results) => results.map((result) => result[key]));
  const turns = ours.map((rate, turn) => rate / theirs[turn]);
  const range = `${Math.min(...turns).toFixed(2)} to ${Math.max(...turns).toFixed(2)}`;
  const rates = `${thousands(median(ours))} against ${thousands(median(theirs))} rows/s`;
  return `${(median(ours) / median(theirs)).toFixed(3)}x (${rates}; turns from ${range})`;
}

async function* training(context, checkouts) {
  const cases = [
    ...Object.entries(WORKLOAD_ROWS).map(([workload, rows]) => [workload, workload, rows, {}]),
    // The fixed cost of a step shows only in small batches.
    ["widedeep at batch 256", "widedeep", WORKLOAD_ROWS.widedeep / 2, { train: { batch_size: 256 } }],
  ];
  for (const [name, workload, rows, config] of cases) {
    const data = await criteoRows(context, rows);
    const contenders = checkouts.map((checkout) => () => trainOnce(context, workload, data, config, checkout));
    yield [`Training ${name}`, compared(await alternate(context, contenders, TURNS), "samples_per_second")];
  }
}

/** No public call only reads, so this evaluates the cheapest model that has every column. */
async function* reading(context, checkouts, folder) {
  const text = await criteoRows(context, READING_ROWS);
  const models = checkouts.map((_, side) => join(folder, `lr-${side}`));
  for (const [side, checkout] of checkouts.entries()) {
    const flags = ["--model", "lr", "--set", "train.steps=1", "--out", models[side], "--overwrite"];
    await execute(process.execPath, [commandLine(checkout), "train", text, ...flags]);
  }
  for (const format of ["tsv", "jsonl", "parquet", "tfrecord"]) {
    const file = format === "tsv" ? text : (await convert(text, join(folder, `rows.${format}`))).path;
    const data = Array.from({ length: LINKS }, (_, link) => join(folder, `link-${link}.${format}`));
    for (const path of data) linkSync(file, path);
    const contenders = checkouts.map(
      (checkout, side) => () => runScript("once/evaluate.js", { checkout, model: models[side], data }),
    );
    const runs = await alternate(context, contenders, TURNS);
    yield [`Evaluating lr on ${format}, by CPU time`, compared(runs, "cpu_rate")];
  }
}

async function* serving(context, checkouts, folder, workload) {
  const servers = [];
  try {
    for (const [side, checkout] of checkouts.entries()) {
      const model = join(folder, `served-${side}`);
      await exportWorkload(context, workload, SERVED_ROWS, model, checkout);
      servers.push(await startServer([model], checkout));
    }
    for (const withContext of [true, false]) {
      const requests = rankingRequests(await criteoRows(context, SERVED_ROWS), withContext);
      const contenders = servers.map(
        (server) => () => load(httpClient(server, requests), LOAD_SECONDS * context.scale),
      );
      for (const warmUp of contenders) await warmUp();
      const runs = await alternate(context, contenders, TURNS);
      if (runs.flat().some(({ failed }) => failed > 0)) throw new Error("requests failed");
      yield [`Serving ${workload}, ${withContext ? "with a context" : "whole rows"}`, compared(runs, "rate")];
    }
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

export async function* measure(context) {
  if (!context.against) return yield ["Not measured", "it needs --against CHECKOUT"];
  const checkouts = [inCheckout("."), context.against];
  const folder = join(context.folder, "compare");
  rmSync(folder, { recursive: true, force: true });
  yield* training(context, checkouts);
  yield* reading(context, checkouts, folder);
  for (const workload of ["widedeep", "dlrm-kaggle"]) yield* serving(context, checkouts, folder, workload);
  rmSync(folder, { recursive: true });
}
