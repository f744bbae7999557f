// Exporting to Redis, beside redis-benchmark's pipelined SETs on the same server.
import { join } from "node:path";
import { exportModel, inspect, train } from "../../dist/index.js";
import { startRedis } from "../../test/support/redis.js";
import { median, millions, ratio } from "../support/figures.js";
import { distinctIdRows } from "../support/rows.js";
import { alternate, execute } from "../support/runs.js";

const EMBEDDINGS = 8_000_000;
const COLUMNS = 8;
const WIDTH = 16;
/** The baseline takes the best of these connections and pipeline depths. */
const BASELINES = [
  [4, 256],
  [4, 16],
  [50, 16],
];

async function trainRun(context, embeddings) {
  const { data, features } = await distinctIdRows(context, {
    rows: embeddings / COLUMNS,
    bagSizes: Array(COLUMNS).fill(1),
  });
  const out = join(context.folder, "redis-run");
  const config = {
    data: { train: data },
    features,
    model: { type: "dcnv2", embedding_dim: WIDTH, hidden: [16], cross_layers: 0 },
    optimizer: { sparse: { name: "adagrad" } },
    train: { batch_size: 4096, epochs: 1 },
  };
  await train(config, { out, overwrite: true });
  return out;
}

async function setRate(server, keys, bytes) {
  const [host, port] = server.url.split(":");
  let best = 0;
  for (const [connections, depth] of BASELINES) {
    await server.cli("flushall");
    // Keys are drawn from so many that each is new, as an export's are.
    const flags = { h: host, p: port, t: "set", n: keys, r: 2 ** 30, d: bytes, c: connections, P: depth };
    const args = Object.entries(flags).flatMap(([name, value]) => [`-${name}`, String(value)]);
    const { stdout } = await execute("redis-benchmark", [...args, "--csv"]);
    best = Math.max(best, Number(/"SET","([\d.]+)"/.exec(stdout)[1]));
  }
  return best;
}

export async function* measure(context) {
  const embeddings = EMBEDDINGS * context.scale;
  const [modelDir, exportDir] = [await trainRun(context, embeddings), join(context.folder, "redis-export")];
  const server = await startRedis();
  const exportSeconds = async () => {
    await server.cli("flushall");
    const began = performance.now();
    await exportModel({ modelDir, exportDir, clearExport: true, redis: { url: server.url } });
    return (performance.now() - began) / 1000;
  };
  try {
    await exportSeconds();
    const keys = Number(await server.cli("dbsize"));
    const bytes = Math.round((await inspect(exportDir)).tables.reduce((sum, table) => sum + table.bytes, 0) / keys);
    const runs = await alternate(context, [
      exportSeconds,
      () => setRate(server, keys, bytes),
      () => setRate(server, embeddings / 16, 4 * WIDTH),
    ]);
    const [seconds, ofBlocks, ofEmbeddings] = runs.map(median);
    yield [
      `Exporting ${millions(embeddings)} embeddings to Redis: their rate, over redis-benchmark's SETs of ${4 * WIDTH} bytes`,
      ratio(embeddings / seconds, ofEmbeddings),
    ];
    yield [
      `The same in keys, which hold many embeddings and expire, over plain SETs of their ${bytes} bytes`,
      ratio(keys / seconds, ofBlocks),
    ];
  } finally {
    await server.stop();
  }
}
