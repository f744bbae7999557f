// Trains with no settings by the library of `checkout`, and then evaluates. Times count from the start of the process.
import { rmSync } from "node:fs";
import { importLibrary } from "../support/library.js";

const { checkout, data, test, out } = JSON.parse(process.argv[2]);
const { evaluate, train } = await importLibrary(checkout);
let choosing;
const onProgress = ({ task }) => {
  if (task === "Training") choosing ??= performance.now() / 1000;
};
await train({ data: { train: data, label: "click" } }, { out, overwrite: true, onProgress });
const seconds = performance.now() / 1000;
const { auc, calibration } = await evaluate(out, test);
console.log(JSON.stringify({ auc, calibration, seconds, choosing }));
rmSync(out, { recursive: true });
