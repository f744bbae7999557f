// Two ranks of one thread beside one process of two, the table memory of a rank, and the bytes that ranks exchange.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { launcher } from "../../scripts/mpi-launcher.js";
import { alternate, execute, generatedRows, mebibytes, medianOf, thousands, workloadPath } from "../support.js";

const SCRIPT = fileURLToPath(new URL("../ranks-once.js", import.meta.url));
const TRAINING_ROWS = 524_288;
const TABLE_ROWS = 8_000_000;

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;

async function onRanks(ranks, settings) {
  const [program, ...flags] = ranks > 1 ? [...launcher(), "-n", String(ranks), process.execPath] : [process.execPath];
  return JSON.parse((await execute(program, [...flags, SCRIPT, JSON.stringify(settings)])).stdout);
}

export async function* measure(context) {
  if (!launcher()) return yield { measure: "Several ranks", value: "not measured: there is no mpirun", met: false };
  const data = await generatedRows(context, TRAINING_ROWS);
  for (const name of ["dlrm-kaggle", "dcnv2"]) {
    const settings = { task: "train", workload: workloadPath(context, name), data, out: join(context.folder, "run") };
    const runs = await alternate([2, 1].map((ranks) => () => onRanks(ranks, { ...settings, threads: 2 / ranks })));
    const [two, one] = runs.map((results) => medianOf(results, "samples_per_second"));
    yield {
      measure: `${name}, rows a second on two ranks of one thread over one of two`,
      value: `${Math.round((100 * two) / one)}% (${thousands(two)} against ${thousands(one)})`,
      target: "80% or more",
      met: two >= 0.8 * one,
    };
    yield { measure: `${name}, sent by each of two ranks in a step`, value: megabytes(runs[0][0].step_bytes) };
  }

  const whole = (await onRanks(1, { task: "table", rows: TABLE_ROWS })).most_bytes;
  for (const ranks of [2, 3, 4]) {
    const { most_bytes } = await onRanks(ranks, { task: "table", rows: TABLE_ROWS });
    const ratio = (most_bytes * ranks) / whole;
    yield {
      measure: `Resident memory for 8M rows on the fullest of ${ranks} ranks, over 1/${ranks} of one process's`,
      value: `${ratio.toFixed(2)}x (${mebibytes(most_bytes)} of ${mebibytes(whole)})`,
      target: "within 15%",
      met: Math.abs(ratio - 1) <= 0.15,
    };
  }

  const { step_bytes, dense_bytes } = await onRanks(2, { task: "mlperf", rows: 256 });
  yield {
    measure: "MLPerf's DCNv2, sent by each of two ranks in a step of 256 rows a rank, with no id repeated",
    value: `${megabytes(step_bytes)}, of which ${megabytes(dense_bytes)} dense`,
  };
}
