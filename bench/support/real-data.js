// The public data sets in ../shared/data. Each is a folder with a file to train on and a file to test on.
import { createReadStream, readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { cachedFile } from "./rows.js";
import { commandLine, execute } from "./runs.js";

/** At a smaller size, evenly spaced lines of each file stand for it, the header among them. */
async function fileOf({ realData, folder, scale }, set, part) {
  const name = readdirSync(join(realData, set)).find((one) => one.startsWith(`${part}.`));
  const path = join(realData, set, name);
  if (scale === 1) return path;
  const bytes = createReadStream(path);
  const lines = (await text(name.endsWith(".gz") ? bytes.pipe(createGunzip()) : bytes)).split("\n");
  const kept = lines.filter((line, at) => line !== "" && at % (1 / scale) === 0);
  return cachedFile(join(folder, `${set}-${kept.length}-${name.replace(/\.gz$/, "")}`), kept);
}

export const filesOf = (context, set) => Promise.all(["train", "test"].map((part) => fileOf(context, set, part)));

/** The sets with a binary label. The ignored columns are other outcomes, or a time that only orders the rows. */
export const BINARY_SETS = [
  { set: "criteo", label: "label", ignore: [] },
  { set: "census", label: "income", ignore: ["never_married"] },
  { set: "employee", label: "ACTION", ignore: [] },
  { set: "flights", label: "dep_delayed_15min", ignore: [] },
  { set: "hillstrom", label: "visit", ignore: ["conversion", "spend"] },
  { set: "kuairand", label: "is_click", ignore: ["time_ms", "long_view", "is_like", "play_time_ms"] },
];

/** Trains with these flags alone, and only then looks at the test file. Gives the evaluation, and the training's seconds. */
export async function trainAndTest(context, set, flags, checkout = ".") {
  const [rows, test] = await filesOf(context, set);
  const out = join(context.folder, "real-data-run");
  const run = (...args) => execute(process.execPath, [commandLine(checkout), ...args, "--quiet", "--json"]);
  const began = performance.now();
  await run("train", rows, ...flags, "--out", out, "--overwrite");
  const seconds = (performance.now() - began) / 1000;
  return { seconds, ...JSON.parse((await run("eval", out, test)).stdout), out, test };
}

/** Repeats a flag for each value. */
export const each = (flag, ...values) => values.flatMap((value) => [flag, value]);
