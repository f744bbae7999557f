// What a run with no settings gives on real data, at each effort. Another checkout's default runs take turns with them.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { convert } from "../../dist/index.js";
import { inSeconds, mean, medianOf, ratio } from "../support/figures.js";
import { BINARY_SETS, each, filesOf, trainAndTest } from "../support/real-data.js";
import { alternate, commandLine, execute } from "../support/runs.js";
import { CANDIDATES, httpClient, load, startServer } from "../support/serving.js";

export const needsRealData = true;

const SEEDS = [1, 2, 3];
const REQUESTS = 60;
const LOAD_SECONDS = 1;

function summary(runs) {
  const [auc, logloss, calibration, seconds] = ["auc", "logloss", "calibration", "seconds"].map((key) =>
    mean(runs.map((run) => run[key])),
  );
  const each = runs.map((run) => `${run.auc.toFixed(4)} at ${run.calibration.toFixed(3)}`).join(", ");
  return `AUC ${auc.toFixed(4)}, log loss ${logloss.toFixed(4)}, calibration ${calibration.toFixed(3)}, in ${inSeconds(seconds)} (${each})`;
}

/** Whole rows of the test file. */
async function requestsOf(context, set) {
  const [[, test], lines] = [await filesOf(context, set), join(context.folder, "requests.jsonl")];
  rmSync(lines, { force: true });
  await convert(test, lines);
  const rows = readFileSync(lines, "utf8")
    .trimEnd()
    .split("\n", REQUESTS * CANDIDATES)
    .map((line) => JSON.parse(line));
  const requests = Math.floor(rows.length / CANDIDATES);
  return Array.from({ length: requests }, (_, at) => ({
    instances: rows.slice(at * CANDIDATES, (at + 1) * CANDIDATES),
  }));
}

async function servingRates(context, set, models) {
  const requests = await requestsOf(context, set);
  const servers = await Promise.all(models.map(({ exported, checkout }) => startServer([exported], checkout)));
  try {
    const contenders = servers.map((server) => () => load(httpClient(server, requests), LOAD_SECONDS * context.scale));
    for (const warmUp of contenders) await warmUp();
    const runs = await alternate(context, contenders);
    if (runs.flat().some(({ failed }) => failed > 0)) throw new Error("requests failed");
    return runs.map((results) => medianOf(results, "rate"));
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

export async function* measure(context) {
  const { folder, against, maxTurns } = context;
  const contenders = [
    { name: "normal", checkout: ".", settings: [], exported: join(folder, "served-0") },
    { name: "quick", checkout: ".", settings: ["train.effort=quick"] },
    ...(against
      ? [{ name: "the other checkout", checkout: against, settings: [], exported: join(folder, "served-1") }]
      : []),
  ];
  for (const { set, label, ignore } of BINARY_SETS) {
    const runs = contenders.map(() => []);
    for (const seed of SEEDS.slice(0, maxTurns)) {
      for (const [at, { checkout, settings, exported }] of contenders.entries()) {
        const keys = [...ignore.map((name) => `features.${name}.type=ignore`), ...settings, `train.seed=${seed}`];
        const run = await trainAndTest(context, set, ["--label", label, ...each("--set", ...keys)], checkout);
        runs[at].push(run);
        if (!against || !exported || seed !== SEEDS[0]) continue;
        const flags = ["--model-dir", run.out, "--export-dir", exported, "--model-version", "1", "--clear-export"];
        await execute(process.execPath, [commandLine(checkout), "export", ...flags]);
      }
    }
    for (const [at, { name }] of contenders.entries()) yield [`${set}, ${name}`, summary(runs[at])];
    if (!against) continue;
    const rates = await servingRates(
      context,
      set,
      contenders.filter(({ exported }) => exported),
    );
    yield [`${set}, rows a second by HTTP, over the other checkout's`, ratio(...rates)];
  }
}
