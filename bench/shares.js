// Where the time of a training goes, from opening the data to the last step.
import { join } from "node:path";
import { sum } from "../dist/base/arrays.js";
import { run } from "./support.js";

const DENSE_UPDATE = ["sumLanes", "updateDense"];
const LOOK_UPS = ["dedupe", "observe", "pickAbsent", "putEntries", "initRows", "setPlaces", "gatherRows", "pool"];
const ROW_UPDATES = ["unpool", "updateRows"];

/** Nodes other than layers are labelled by their op and number. */
const isProduct = (label) => !/^(loss$|[a-zA-Z]+_\d+ )/.test(label);

/** `settings` are those of train-once.js. */
export async function profileOnce(context, settings) {
  const all = { ...settings, out: join(context.folder, "run"), profile: true };
  const { seconds, samples_per_second, table_rows, profile, kernel_seconds } = await run(
    process.execPath,
    "train-once.js",
    all,
  );
  const inKernels = (names) => sum(names.map((name) => kernel_seconds[name] ?? 0));
  const inOps = (chosen) => sum(Object.entries(profile.ops).map(([label, spent]) => (chosen(label) ? spent : 0)));
  const parts = {
    products: inOps(isProduct),
    "other ops": inOps((label) => !isProduct(label)),
    "uneven threads": inKernels(["runPlan"]) - inOps(() => true),
    "dense update": inKernels(DENSE_UPDATE),
    "look-ups": inKernels(LOOK_UPS),
    "row updates": inKernels(ROW_UPDATES),
    "waiting for data": profile.stages["waiting for data"],
  };
  parts["start and TypeScript"] = seconds - sum(Object.values(parts));
  const shares = Object.entries(parts).map(
    ([name, spent]) => `${name} ${Math.max(0, Math.round((100 * spent) / seconds))}%`,
  );
  return { samples_per_second, table_rows, shares: shares.join(", ") };
}
