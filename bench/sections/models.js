// Every model on two real data sets, with all other settings chosen by recloom.
import { inSeconds, mean } from "../support/figures.js";
import { each, trainAndTest } from "../support/real-data.js";

export const needsRealData = true;

const LABELS = { criteo: ["label"], census: ["income", "never_married"] };
const SINGLE_TASK = ["lr", "widedeep", "deepfm", "dlrm", "dcn", "dcnv2", "finalmlp"];
const MULTI_TASK = ["mmoe", "ple"];

async function meanOverSeeds(context, set, flags, seeds) {
  const labels = LABELS[set];
  const runs = [];
  for (const seed of seeds.slice(0, context.maxTurns))
    runs.push(
      await trainAndTest(context, set, [...each("--label", ...labels), ...flags, "--set", `train.seed=${seed}`]),
    );
  const aucs = labels.map((label) => mean(runs.map((run) => run.tasks[label].auc)).toFixed(4)).join(" and ");
  const [logloss, calibration, seconds] = ["logloss", "calibration", "seconds"].map((key) =>
    mean(runs.map((run) => run[key])),
  );
  return `AUC ${aucs}, log loss ${logloss.toFixed(4)}, calibration ${calibration.toFixed(3)}, in ${inSeconds(seconds)}`;
}

export async function* measure(context) {
  for (const [set, labels] of Object.entries(LABELS)) {
    yield [`${set}, no settings, three seeds`, await meanOverSeeds(context, set, [], [1, 2, 3])];
    for (const type of labels.length > 1 ? [...SINGLE_TASK, ...MULTI_TASK] : SINGLE_TASK)
      yield [`${set}, ${type}`, await meanOverSeeds(context, set, ["--model", type], [1])];
  }
}
