// The public data sets in ../shared/data. Each is a folder with a file to train on and a file to test on.
import { createReadStream, readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { cachedFile } from "./rows.js";
import { recloom } from "./runs.js";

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

/** Trains with these flags alone, and only then looks at the test file. Gives the evaluation, and the training's seconds. */
export async function trainAndTest(context, set, flags) {
  const [rows, test] = await filesOf(context, set);
  const out = join(context.folder, "real-data-run");
  const began = performance.now();
  await recloom("train", rows, ...flags, "--out", out, "--overwrite");
  return { seconds: (performance.now() - began) / 1000, ...(await recloom("eval", out, test)), out, test };
}

/** Repeats a flag for each value. */
export const each = (flag, ...values) => values.flatMap((value) => [flag, value]);
