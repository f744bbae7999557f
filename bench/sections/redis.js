// Exporting to Redis, beside redis-benchmark's pipelined SETs on the same server.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { exportModel } from "../../dist/export/export.js";
import { inspectExport } from "../../dist/export/inspect-export.js";
import { train } from "../../dist/index.js";
import { startRedis } from "../../test/support/redis.js";
import { alternate, execute, median, thousands } from "../support.js";

const COLUMNS = ["a", "b", "c", "d", "e", "f", "g", "h"];
const WIDTH = 16;
/** The baseline takes the best of these connections and pipeline depths. */
const BASELINES = [
  [4, 256],
  [4, 16],
  [50, 16],
];

async function trainRun(folder, rows) {
  const [data, out] = [join(folder, "distinct-ids.csv"), join(folder, "redis-run")];
  const lines = Array.from(
    { length: rows / COLUMNS.length },
    (_, row) => `${row % 2}${`,${row}`.repeat(COLUMNS.length)}\n`,
  );
  writeFileSync(data, `label,${COLUMNS}\n${lines.join("")}`);
  const config = {
    data: { train: data, label: "label" },
    features: Object.fromEntries(COLUMNS.map((name) => [name, { type: "id" }])),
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

export async function* measure({ folder }, rows = 8e6) {
  const [modelDir, exportDir] = [await trainRun(folder, rows), join(folder, "redis-export")];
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
    const bytes = Math.round(
      (await inspectExport(exportDir)).tables.reduce((sum, table) => sum + table.bytes, 0) / keys,
    );
    const [seconds, ofBlocks, ofRows] = (
      await alternate([exportSeconds, () => setRate(server, keys, bytes), () => setRate(server, rows / 16, 4 * WIDTH)])
    ).map(median);
    const compared = (rate, baseline) =>
      `${(rate / baseline).toFixed(2)}x (${thousands(rate)} against ${thousands(baseline)})`;
    yield {
      measure: `Export of ${rows / 1e6}M rows to Redis: rows a second, over redis-benchmark's SETs of a row's ${4 * WIDTH} bytes`,
      value: compared(rows / seconds, ofRows),
      target: "0.5x",
      met: rows / seconds >= ofRows / 2,
    };
    yield {
      measure: `The same in keys, which hold many rows and expire, over plain SETs of their ${bytes} bytes`,
      value: compared(keys / seconds, ofBlocks),
    };
  } finally {
    await server.stop();
  }
}
