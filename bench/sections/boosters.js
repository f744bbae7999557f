// LightGBM and CatBoost with their defaults, on the data of the section `defaults`.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { convert } from "../../dist/index.js";
import { BINARY_SETS, filesOf } from "../support/real-data.js";
import { execute, inCheckout } from "../support/runs.js";

export const needsRealData = true;

/** Its ids are written as numbers, which the boosters would take for amounts. */
const ALL_IDS = "employee";

/** The peer reads CSV with a header, which Criteo's text lacks. */
async function asCsv(path, out) {
  if (!path.endsWith(".tsv")) return path;
  rmSync(out, { force: true });
  await convert(path, out);
  return out;
}

export async function* measure(context) {
  const python = await context.boosters();
  for (const { set, label, ignore } of BINARY_SETS) {
    const paths = await filesOf(context, set);
    const files = await Promise.all(paths.map((path, at) => asCsv(path, join(context.folder, `boosted-${at}.csv`))));
    const flags = [...(set === ALL_IDS ? ["--all-ids"] : []), "--ignore", ...ignore];
    const { stdout } = await execute(python, [inCheckout("bench/peers/boosting_peer.py"), ...files, label, ...flags]);
    for (const [, name, figures] of stdout.matchAll(/^(\w+): (.*)$/gm)) yield [`${set}, ${name}`, figures];
  }
}
