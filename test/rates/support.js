// A small log with rates, and the counts that they should have, worked out row by row.
import { vi } from "vitest";
import { mergeConfigs } from "../../dist/config/read.js";
import { xxh64 } from "../../dist/native/xxh64.js";
import { TrainStep } from "../../dist/train/step.js";
import { stateOf } from "../checkpoint/support.js";
import { csvOf } from "../history/support.js";
import { range, seeded } from "../native/support.js";
import { scratch } from "../support/run.js";

export const RATES = { by_user: ["user"], by_pair: ["user", "item"], by_tag: ["tags"] };

/** `row` numbers the rows, and reaches the model as its only number. */
export function randomLog(count, seed, users = 9) {
  const random = seeded(seed);
  return range(count).map((row) => {
    const [user, item] = [random.below(users), random.below(5)];
    const tags = range(random.below(3)).map(() => random.below(4));
    return { row, user, item, tags, click: Number(random.below(10) < (user % 2 ? 7 : 2)) };
  });
}

const BASE = {
  data: { label: "click" },
  features: {
    row: { type: "number", transform: "none" },
    user: { type: "id" },
    item: { type: "id" },
    tags: { type: "ids", separator: "|" },
    ...Object.fromEntries(Object.entries(RATES).map(([name, columns]) => [name, { type: "rate", columns }])),
  },
  // With its wide weight, an embedding is as wide as an id's counts.
  model: { type: "dcnv2", embedding_dim: 15, wide: true, bottom: [], hidden: [8], cross_layers: 1 },
  train: { epochs: 3, batch_size: 30 },
};

export function workshop() {
  const { file } = scratch();
  const logFile = (name, rows) => file(name, csvOf(rows));
  return {
    file,
    logFile,
    /** Files of 20 rows, which each epoch reads in another order if the shuffle window is small. */
    logFiles: (name, rows) =>
      range(rows.length / 20).map((at) => logFile(`${name}-${at}.csv`, rows.slice(20 * at, 20 * at + 20))),
    configOf: (train, ...more) => mergeConfigs(BASE, { data: { train } }, ...more),
  };
}

export function keysOf(row, columns) {
  const ways = columns.reduce((all, name) => all.flatMap((ids) => [row[name]].flat().map((id) => [...ids, id])), [[]]);
  return ways.map((ids) => BigInt.asIntN(64, xxh64(new Uint8Array(BigUint64Array.from(ids, BigInt).buffer))));
}

/** By rate and key. `countsOf` gives what one row adds. */
export function expectedTotals(rows, countsOf = ({ click }) => [click, 1 - click]) {
  const totalsOf = (columns) => {
    const totals = {};
    for (const row of rows)
      for (const key of keysOf(row, columns)) totals[key] = countsOf(row).map((x, at) => x + (totals[key]?.[at] ?? 0));
    return totals;
  };
  return Object.fromEntries(Object.entries(RATES).map(([name, columns]) => [name, totalsOf(columns)]));
}

/** By rate and key: the first `width` values of its row in a run's last checkpoint, which are its totals. */
export async function savedCounts(run, width = 2) {
  const { tables } = await stateOf(run);
  const floats = ([key, { weights }]) => [key, [...new Float32Array(Int32Array.from(weights).buffer)].slice(0, width)];
  return Object.fromEntries(
    Object.keys(RATES).map((name) => [name, Object.fromEntries(Object.entries(tables[name]).map(floats))]),
  );
}

/** Runs a training. For each epoch and row: the row's fold, its counts, and the numbers that the graph made of them. */
export async function watchInputs(training) {
  const epochs = [];
  const { run } = TrainStep.prototype;
  const spy = vi.spyOn(TrainStep.prototype, "run").mockImplementation(function (batch, step, factor, next) {
    const onGradients = async () => {
      const arrays = await this.model.network.capture(batch.rows);
      const [counts, numbers] = [/^input\/counts$/, /^activation\/concat/].map((name) =>
        arrays.find((array) => name.test(array.name)),
      );
      epochs[batch.position.epoch] ??= [];
      for (const at of range(batch.rows)) {
        const rowOf = ({ values, shape: [, width] }) => [...values.subarray(at * width, (at + 1) * width)];
        const seen = { fold: batch.folds[at], counts: rowOf(counts), numbers: rowOf(numbers) };
        epochs[batch.position.epoch][batch.dense[at]] = seen;
      }
    };
    return run.call(this, batch, step, factor, next, { onGradients });
  });
  await training().finally(() => spy.mockRestore());
  return epochs;
}
