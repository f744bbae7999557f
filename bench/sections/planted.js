// Training with no settings on generated rows with planted interactions, beside the best AUC that is possible.
import { join } from "node:path";
import { plantedRows } from "../planted.js";
import { inSeconds, millions } from "../support/figures.js";
import { inCheckout, runScript } from "../support/runs.js";

const SIZES = [3e6, 3e7];

export async function* measure({ folder, scale, against }) {
  const checkouts = [["this checkout", inCheckout(".")], ...(against ? [["the other checkout", against]] : [])];
  for (const rows of SIZES.map((size) => Math.ceil(size * scale))) {
    const { train, test, bestAuc } = plantedRows(folder, rows);
    for (const [name, checkout] of checkouts) {
      const settings = { checkout, data: train, test, out: join(folder, "run") };
      const { auc, calibration, seconds, choosing } = await runScript("once/planted.js", settings);
      const closed = `${((100 * (auc - 0.5)) / (bestAuc - 0.5)).toFixed(1)}% of the way from 0.5`;
      const times = `${inSeconds(seconds)}, of which ${inSeconds(choosing)} before the first step`;
      yield [
        `${millions(rows)} rows, ${name}`,
        `AUC ${auc.toFixed(4)} of a possible ${bestAuc.toFixed(4)}, ${closed}; calibration ${calibration.toFixed(3)}; ${times}`,
      ];
    }
  }
}
