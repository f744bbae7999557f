import { synth, train } from "../../dist/index.js";
import { seeded } from "../native/support.js";
import { scratch } from "../support/run.js";

export const SMALL = { hidden: [8], embedding_dim: 4 };

/** A scratch folder with synthetic clicks, and `fit`, whose result has what was logged as `said`. */
export async function workspace(rows = 1000) {
  const { file } = scratch();
  const data = file("clicks.csv");
  await synth(data, { rows });
  let runs = 0;
  const fit = async (config, options) => {
    const lines = [];
    const out = file(`run-${runs++}`);
    const whole = { ...config, data: { train: data, ...config.data } };
    const result = await train(whole, { out, threads: 1, log: (line) => lines.push(line), ...options });
    return { ...result, said: lines.join("\n") };
  };
  return { file, data, fit };
}

/** CSV from a function that makes a row's cells out of uniform draws. */
export function table(header, rows, cells, seed = 1) {
  const random = seeded(seed);
  const uniform = () => random.below(1_000_000) / 1_000_000;
  return `${[header, ...Array.from({ length: rows }, (_, row) => cells(uniform, row))].join("\n")}\n`;
}

export const mean = (values) => values.reduce((total, value) => total + value, 0) / values.length;
