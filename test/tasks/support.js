import { predict, train } from "../../dist/index.js";
import { scratch } from "../support/run.js";
import { table } from "../train/support.js";

export const SITES = 8;

/** Enough steps for a small model to find a value for each site. */
const QUICK = {
  model: { hidden: [16], embedding_dim: 4 },
  train: { epochs: 12, batch_size: 128 },
  optimizer: { dense: { lr: 0.01 } },
  schedule: { decay: "linear", decay_steps: 384 },
};

/** 4,096 rows of a site and of the cells that `labelsOf(site, uniform)` gives. */
export function siteTable(header, labelsOf, { rows = 4096, seed = 1 } = {}) {
  const cells = (uniform, row) => `s${row % SITES},${[labelsOf(row % SITES, uniform, row)].flat().join(",")}`;
  return table(`site,${header}`, rows, cells, seed);
}

/** Trains on the text of a CSV file. `bySite` gives each site's predictions, as `predict` writes them. */
export async function fit(text, config, options) {
  const { file } = scratch();
  const [data, out, lines] = [file("rows.csv", text), file("run"), []];
  const whole = { ...QUICK, ...config, data: { train: data, ...config.data } };
  const result = await train(whole, { out, threads: 1, log: (line) => lines.push(line), ...options });
  const sites = Array.from({ length: SITES }, (_, site) => ({ site: `s${site}` }));
  const bySite = async () => {
    for await (const batch of predict(out, sites)) return batch;
  };
  return { ...result, file, data, out, bySite, said: lines.join("\n") };
}
