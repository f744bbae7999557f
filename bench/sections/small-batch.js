// Two workloads at batch 256, where the fixed cost of a step shows.
import { stageShares } from "../support/figures.js";
import { racePytorch } from "../support/pytorch.js";

export async function* measure(context) {
  for (const workload of ["widedeep", "dcnv2"]) {
    const race = await racePytorch(
      context,
      workload,
      [{ train: { batch_size: 256 } }],
      ["--set", "train.batch_size=256"],
    );
    yield [`${workload} at batch 256, rows a second over PyTorch's`, race.text];
    yield [`${workload} at batch 256, where the time goes`, stageShares(race.medianRun)];
  }
}
