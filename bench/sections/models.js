// The chosen settings, and then every model under them, on the two real data sets. No run sees its test file.
import { join } from "node:path";
import { evaluate, train } from "../../dist/index.js";

const SETS = {
  criteo: { ending: "tsv", targets: { label: 0.757 } },
  census: { ending: "csv.gz", targets: { income: 0.95, never_married: 0.994 } },
};
const MODELS = ["lr", "widedeep", "deepfm", "dlrm", "dcn", "dcnv2", "finalmlp", "mmoe", "ple"];
const MULTI_TASK = ["mmoe", "ple"];

async function meanOf({ shared, folder }, name, type, seeds) {
  const { ending, targets } = SETS[name];
  const [rows, test] = ["train", "test"].map((part) => join(shared, "data", name, `${part}.${ending}`));
  const [out, label] = [join(folder, "run"), Object.keys(targets)];
  const runs = [];
  for (const seed of seeds) {
    const began = performance.now();
    await train({ data: { train: rows, label }, model: { type }, train: { seed } }, { out, overwrite: true });
    runs.push({ seconds: (performance.now() - began) / 1000, ...(await evaluate(out, test)) });
  }
  const mean = (pick) => runs.reduce((total, run) => total + pick(run), 0) / runs.length;
  const aucs = label.map((task) => mean((run) => run.tasks[task].auc));
  const calibration = mean((run) => run.calibration);
  const seconds = Math.max(...runs.map((run) => run.seconds));
  const figures = `log loss ${mean((run) => run.logloss).toFixed(4)}, calibration ${calibration.toFixed(3)}`;
  return {
    value: `AUC ${aucs.map((auc) => auc.toFixed(4)).join(" and ")}, ${figures}, ${seconds.toFixed(0)} s`,
    met:
      seconds < 60 &&
      label.every((task, at) => aucs[at] >= targets[task]) &&
      (name !== "criteo" || Math.abs(calibration - 1) <= 0.03),
  };
}

export async function* measure(context) {
  for (const [name, type] of [["criteo"], ["census"], ["census", "mmoe"]]) {
    const target = `${Object.values(SETS[name].targets).join(" and ")}, in 60 s`;
    yield {
      measure: `${name}, ${type ?? "no settings"}, three seeds`,
      target,
      ...(await meanOf(context, name, type, [1, 2, 3])),
    };
  }
  for (const name of Object.keys(SETS)) {
    for (const type of MODELS.filter((one) => name === "census" || !MULTI_TASK.includes(one)))
      yield { measure: `${name}, ${type}`, value: (await meanOf(context, name, type, [1])).value };
  }
}
