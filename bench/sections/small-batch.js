// Two workloads at batch 256, where the fixed cost of a step shows.
import { race, WORKLOAD_ROWS } from "../racing.js";
import { profileOnce } from "../shares.js";
import { generatedRows, workloadPath } from "../support.js";

const TARGETS = { widedeep: 2.5, dcnv2: 1.7 };

export async function* measure(context) {
  const config = { train: { batch_size: 256 } };
  for (const [workload, target] of Object.entries(TARGETS)) {
    const rows = WORKLOAD_ROWS[workload];
    const { ratio, text } = await race(context, workload, rows, [config], ["--set", "train.batch_size=256"]);
    yield {
      measure: `${workload} at batch 256, rows a second over PyTorch's`,
      value: text,
      target: `${target}x or more`,
      met: ratio >= target,
    };
    const { shares } = await profileOnce(context, {
      workload: workloadPath(context, workload),
      data: await generatedRows(context, rows),
      config,
    });
    yield { measure: `${workload} at batch 256, where the time goes`, value: shares };
  }
}
