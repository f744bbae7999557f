// The four workloads beside PyTorch: recloom with its reading, the baseline's steps alone.
import { alternate, generatedRows, medianOf, peerOnce, thousands, trainOnce } from "../support.js";

const WORKLOADS = { widedeep: 524_288, "dlrm-kaggle": 262_144, dcnv2: 262_144, "dlrm-mlperf": 65_536 };

export async function* measure(context) {
  for (const [workload, rows] of Object.entries(WORKLOADS)) {
    const data = await generatedRows(context, rows);
    const runs = await alternate([() => trainOnce(context, workload, data), () => peerOnce(context, workload, data)]);
    const [ours, theirs] = runs.map((results) => medianOf(results, "samples_per_second"));
    yield {
      measure: `${workload}, rows a second over PyTorch's`,
      value: `${(ours / theirs).toFixed(2)}x (${thousands(ours)} against ${thousands(theirs)})`,
      target: "1x or more",
      met: ours >= theirs,
    };
  }
}
