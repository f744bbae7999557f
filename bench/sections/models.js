// Every model on two real data sets, with all other settings chosen by recloom.
import { inSeconds } from "../support/figures.js";
import { each, trainAndTest } from "../support/real-data.js";

export const needsRealData = true;

const LABELS = { criteo: ["label"], census: ["income", "never_married"] };
const SINGLE_TASK = ["lr", "widedeep", "deepfm", "dlrm", "dcn", "dcnv2", "finalmlp"];
const MULTI_TASK = ["mmoe", "ple"];

export async function* measure(context) {
  for (const [set, labels] of Object.entries(LABELS)) {
    for (const type of labels.length > 1 ? [...SINGLE_TASK, ...MULTI_TASK] : SINGLE_TASK) {
      const flags = [...each("--label", ...labels), "--model", type];
      const { tasks, logloss, calibration, seconds } = await trainAndTest(context, set, flags);
      const aucs = labels.map((label) => tasks[label].auc.toFixed(4)).join(" and ");
      yield [
        `${set}, ${type}`,
        `AUC ${aucs}, log loss ${logloss.toFixed(4)}, calibration ${calibration.toFixed(3)}, in ${inSeconds(seconds)}`,
      ];
    }
  }
}
