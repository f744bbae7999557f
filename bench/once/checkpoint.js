// Trains until a base is due, times its save, and goes on to a delta. With `resume`, times restoring that base instead.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { train } from "../../dist/index.js";

const { config, out, resume } = JSON.parse(process.argv[2]);
const baseStep = config.checkpoint.every_steps;
const peakBytes = () => 1024 * process.resourceUsage().maxRSS;
const tableBytes = (folder) =>
  readdirSync(folder)
    .filter((name) => name.startsWith("table-"))
    .reduce((total, name) => total + statSync(join(folder, name)).size, 0);

let began = performance.now();
const result = {};

/** Leaves at once, or the run would end with one more save of the whole table. */
function finish() {
  console.log(JSON.stringify(result));
  process.exit();
}

const stopClock = () => Object.assign(result, { seconds: (performance.now() - began) / 1000, peakBytes: peakBytes() });

const saving = {
  beforeSave: ({ type }) => {
    if (type === "base") [result.trainingBytes, began] = [peakBytes(), performance.now()];
  },
  afterSave: ({ type, path }) => {
    if (type === "base") stopClock();
    result[type] = { path, bytes: tableBytes(path) };
    if (type === "delta") finish();
  },
};
const restoring = {
  afterStep: () => {
    stopClock();
    finish();
  },
};
await train(config, resume ? { out, resume, checkpoint: baseStep, hooks: restoring } : { out, hooks: saving });
