// Trains one step with a side table, and prints how far the process grew and the table's size in its checkpoint.
import { statSync } from "node:fs";
import { join } from "node:path";
import { train } from "../../dist/index.js";

const { log, table, out } = JSON.parse(process.argv[2]);
const config = { data: { train: log, join: [{ file: table }] }, model: { type: "lr" }, train: { epochs: 1 } };
const { checkpoint, profile } = await train(config, { out, overwrite: true });
console.log(
  JSON.stringify({
    peakBytes: 1024 * process.resourceUsage().maxRSS,
    packedBytes: statSync(join(checkpoint, "asset-join-0.memory")).size,
    setUpSeconds: profile.stages["set-up"],
  }),
);
