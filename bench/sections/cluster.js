// Two ranks of one thread beside one process of two, the table memory of a rank, and the bytes that ranks exchange.
import { join } from "node:path";
import { readConfig } from "../../dist/index.js";
import { launcher } from "../../scripts/mpi-launcher.js";
import { mebibytes, medianOf, millions, ratio } from "../support/figures.js";
import { CRITEO_NUMBERS, criteoRows, distinctIdRows, MLPERF_BAG_SIZES } from "../support/rows.js";
import { alternate, execute, inCheckout, workloadPath } from "../support/runs.js";

const TRAINING_ROWS = 524_288;
const EMBEDDINGS = 8_000_000;
const MLPERF_DCNV2 = {
  embedding_dim: 128,
  bottom: [512, 256, 128],
  hidden: [1024, 1024, 512, 256],
  cross_layers: 3,
  cross_rank: 512,
};

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;

async function trainOnRanks({ folder }, ranks, config, threads = 1) {
  const [program, ...flags] = ranks > 1 ? [...launcher(), "-n", String(ranks), process.execPath] : [process.execPath];
  const settings = JSON.stringify({ config, threads, out: join(folder, "run") });
  return JSON.parse((await execute(program, [...flags, inCheckout("bench/once/ranks.js"), settings])).stdout);
}

async function* speed(context, workload) {
  const config = await readConfig(workloadPath(workload));
  config.data.train = await criteoRows(context, TRAINING_ROWS);
  const runs = await alternate(
    context,
    [2, 1].map((ranks) => () => trainOnRanks(context, ranks, config, 2 / ranks)),
  );
  const rates = runs.map((results) => medianOf(results, "samples_per_second"));
  yield [`${workload}, rows a second on two ranks of one thread over one of two`, ratio(...rates)];
  yield [`${workload}, sent by each of two ranks in a step`, megabytes(runs[0][0].step_bytes)];
}

async function* memory(context) {
  const rows = EMBEDDINGS * context.scale;
  const { data, features } = await distinctIdRows(context, { rows, bagSizes: [1] });
  const model = { embedding_dim: 16, hidden: [], cross_layers: 0 };
  const config = { data: { train: data, shuffle_rows: 0 }, features, model, train: { epochs: 1, batch_size: 12_288 } };
  const whole = (await trainOnRanks(context, 1, config)).grown_bytes;
  for (const ranks of [2, 3, 4]) {
    const { grown_bytes } = await trainOnRanks(context, ranks, config);
    yield [
      `Memory for ${millions(rows)} embeddings on the fullest of ${ranks} ranks, over an even share`,
      ratio(grown_bytes, whole / ranks, mebibytes),
    ];
  }
}

async function* mlperfBytes(context) {
  const batch_size = 2 * 256;
  const { data, features } = await distinctIdRows(context, {
    rows: 3 * batch_size,
    bagSizes: MLPERF_BAG_SIZES,
    numbers: CRITEO_NUMBERS,
  });
  const config = { data: { train: data }, features, model: MLPERF_DCNV2, train: { epochs: 1, batch_size } };
  const { step_bytes, parameters } = await trainOnRanks(context, 2, config);
  yield [
    "MLPerf's DCNv2, sent by each of two ranks in a step of 256 rows a rank, with no id repeated",
    `${megabytes(step_bytes)}, of which ${megabytes(4 * parameters)} dense`,
  ];
}

export async function* measure(context) {
  if (!launcher()) return yield ["Not measured", "it needs mpirun"];
  for (const workload of ["dlrm-kaggle", "dcnv2"]) yield* speed(context, workload);
  yield* memory(context);
  yield* mlperfBytes(context);
}
