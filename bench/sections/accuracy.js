// Other tasks than one binary label on real data, with no settings but the labels and the columns to leave out.
import { join } from "node:path";
import { predict } from "../../dist/index.js";
import { inSeconds } from "../support/figures.js";
import { each, trainAndTest } from "../support/real-data.js";

export const needsRealData = true;

const BINARY = ["auc", "logloss", "calibration"];
/** The ignored columns are other outcomes, which are not known when a row is scored. */
const CASES = [
  {
    set: "kuairand",
    label: "play_time_ms",
    ignore: ["time_ms", "is_click", "long_view", "is_like"],
    metrics: ["rmse", "mae"],
  },
  { set: "flights", label: "UniqueCarrier", ignore: ["dep_delayed_15min"], metrics: ["logloss", "accuracy"] },
];

const figures = (task, metrics) =>
  metrics.map((metric) => `${metric} ${Number(task[metric]?.toPrecision(5))}`).join(", ");

async function* conversionAfterVisit(context) {
  const flags = [
    ...each("--label", "visit", "conversion"),
    "--ignore",
    "spend",
    "--set",
    "labels.conversion.after=visit",
  ];
  const { tasks, rows, out, test } = await trainAndTest(context, "hillstrom", flags);
  for (const [label, task] of Object.entries(tasks)) yield [`hillstrom as ESMM, ${label}`, figures(task, BINARY)];
  let reversed = 0;
  for await (const { probabilities } of predict(out, test))
    reversed += probabilities.get("conversion").filter((value, row) => value > probabilities.get("visit")[row]).length;
  yield ["hillstrom as ESMM, rows where a conversion is likelier than a visit", `${reversed} of ${rows}`];
}

async function* rawTables(context) {
  const tables = ["users", "videos", "history"].map((name) => join(context.realData, `kuairand/${name}.csv.gz`));
  const flags = [
    ...["--label", "is_click", "--user", "user_id", "--item", "video_id", "--time", "time_ms"],
    ...each("--ignore", "long_view", "is_like", "play_time_ms"),
    ...each("--join", ...tables),
  ];
  const { tasks, seconds } = await trainAndTest(context, "kuairand", flags);
  yield ["kuairand, is_click, with joins and history", `${figures(tasks.is_click, BINARY)}, in ${inSeconds(seconds)}`];
}

async function* easyRecConfigs(context) {
  for (const name of ["dlrm_on_criteo", "deepfm_on_criteo"]) {
    const config = join(context.realData, `../formats/easyrec/${name}.config`);
    const flags = [
      "-c",
      config,
      ...each("--set", "train.batch_size=256", `train.steps=${Math.ceil(200 * context.scale)}`),
    ];
    yield [`criteo, by EasyRec's ${name}.config`, figures(await trainAndTest(context, "criteo", flags), BINARY)];
  }
}

export async function* measure(context) {
  for (const { set, label, ignore, metrics } of CASES) {
    const { tasks, seconds } = await trainAndTest(context, set, ["--label", label, ...each("--ignore", ...ignore)]);
    yield [`${set}, ${label}`, `${figures(tasks[label], metrics)}, in ${inSeconds(seconds)}`];
  }
  yield* rawTables(context);
  yield* conversionAfterVisit(context);
  yield* easyRecConfigs(context);
}
