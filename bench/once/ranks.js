// Trains on the ranks of a launcher, or alone. Rank 0 prints the result, the bytes that it sent in a step, and the most
// that a rank's memory grew from the first step to the last.
import { readFileSync, rmSync } from "node:fs";
import { onAllRanks } from "../../dist/cluster/join.js";
import { gatherValues } from "../../dist/cluster/values.js";
import { train } from "../../dist/index.js";

const { config, out, threads } = JSON.parse(process.argv[2]);
await onAllRanks(async (cluster) => {
  const steps = [];
  const afterStep = () => void steps.push({ sent: cluster.bytesSent, resident: process.memoryUsage.rss() });
  const result = await train(config, { out, overwrite: true, threads, hooks: { afterStep } });
  const growth = (key) => steps.at(-1)[key] - steps[0][key];
  const grown_bytes = Math.max(...(await gatherValues(cluster, growth("resident"))));
  if (cluster.rank > 0) return;
  const { parameters } = JSON.parse(readFileSync(`${out}/summary.json`, "utf8"));
  console.log(JSON.stringify({ ...result, parameters, grown_bytes, step_bytes: growth("sent") / (steps.length - 1) }));
  rmSync(out, { recursive: true });
});
