import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { designModel } from "../../dist/config/design.js";
import { rowOrderOf } from "../../dist/config/row-order.js";
import { openNewData } from "../../dist/data/dataset.js";
import { trainingDataOf } from "../../dist/data/infer/training-data.js";
import { evenPermutation } from "../../dist/data/loader/order.js";
import { inspect, readConfig, train } from "../../dist/index.js";
import { loadKernels } from "../../dist/native/load.js";
import { probabilities, scratch } from "../support/run.js";
import { mean, table, workspace } from "./support.js";

const kernels = loadKernels({ threads: 1 });
const LR = { model: { type: "lr" }, train: { epochs: 1 } };
/** A step that changes nothing shows where training starts. */
const FROZEN = { dense: { lr: 1e-12 }, sparse: { lr: 1e-12 } };
const ratesOf = async ({ out }) => (await inspect(out)).config.model.base_rates;

async function design(paths, config = {}) {
  const files = await openNewData(paths, config, () => {});
  return { files, ...(await designModel(config, trainingDataOf(files, kernels))) };
}

/** Wide rows, so that few of them are too many to read whole. `labelOf` is given the share of the rows before. */
function wide(labelOf, from = 0, to = 1) {
  const [rows, rest] = [200_000, ",".repeat(49)];
  const header = ["label", "x", ...Array.from({ length: 49 }, (_, at) => `c${at}`)].join();
  const lines = Array.from(
    { length: (to - from) * rows },
    (_, row) => `${labelOf(from + row / rows)},${row % 7}${rest}\n`,
  );
  return `${header}\n${lines.join("")}`;
}

test("a run of a set length starts each label at its weighted rate, and its saved config does the same", async () => {
  const { file, fit } = await workspace(10);
  const data = file(
    "a.csv",
    table("click,buy,w,x", 3000, (_, row) => [
      Number(row % 10 === 0),
      Number(row % 50 === 0),
      row % 10 ? 1 : 3,
      row % 3,
    ]),
  );
  const config = {
    model: { type: "lr" },
    data: { train: data, label: ["click", "buy"], weight: "w" },
    labels: { click: {}, buy: { after: "click" } },
    train: { steps: 1 },
    optimizer: FROZEN,
  };
  const run = await fit(config);
  expect(await ratesOf(run)).toEqual([expect.closeTo(0.25, 3), expect.closeTo(0.05, 3)]);
  const again = await train(await readConfig(`${run.out}/config.toml`), { out: file("again") });
  expect(await probabilities(again.out, data)).toEqual(await probabilities(run.out, data));
  expect(await ratesOf(await fit({ ...config, model: { type: "lr", base_rates: [] } }))).toEqual([]);
});

test("only a whole saved config does without the rates that it lacks, and the run says so", async () => {
  const { fit } = await workspace(200);
  const saved = await readConfig(`${(await fit(LR)).out}/config.toml`);
  const older = { ...saved, model: { type: "lr" } };
  const again = await fit(older);
  expect([await ratesOf(again), again.said]).toEqual([undefined, expect.stringContaining("start at even odds")]);
  expect(await ratesOf(await fit({ ...older, optimizer: undefined }))).toEqual(saved.model.base_rates);
});

test("with sampled negatives, the first predictions are at the rate before sampling", async () => {
  const { file, fit } = await workspace(10);
  const data = file(
    "a.csv",
    table("label,x", 2000, (_, row) => [Number(row % 5 === 0), `x${row % 3}`]),
  );
  const run = await fit({ ...LR, data: { train: data, negative_sample_rate: 0.25 }, optimizer: FROZEN });
  expect(mean(await probabilities(run.out, data))).toBeCloseTo(1 / 17, 2);
});

test("a warm start that names its model keeps the rates that its weights were learned with", async () => {
  const { file, data, fit } = await workspace(2000);
  const source = await fit(LR);
  const [header, ...lines] = readFileSync(data, "utf8").trim().split("\n");
  const train = file("few.csv", `${[header, ...lines.slice(0, 50)].join("\n")}\n`);
  const warm = await fit({ ...LR, data: { train }, optimizer: FROZEN, checkpoint: { warm_start: source.out } });
  expect(await ratesOf(warm)).toEqual(await ratesOf(source));
});

test("a stream starts at the rate of its first rows, unless they are sorted", async () => {
  const { fit } = await workspace(10);
  async function* rows(labelOf) {
    for (let row = 0; row < 3000; row++) yield { label: Number(labelOf(row)), x: `x${row % 3}` };
  }
  const fitRows = (labelOf) => fit({ ...LR, data: { train: undefined } }, { rows: rows(labelOf) });
  expect(await ratesOf(await fitRows((row) => row % 10 === 0))).toEqual([expect.closeTo(0.1, 2)]);
  for (const change of [200, 2500]) {
    const sorted = await fitRows((row) => row > change);
    expect(await ratesOf(sorted)).toEqual([0.5]);
    expect(sorted.said.match(/sorted by/g)).toHaveLength(1);
  }
});

test("large sorted data starts fairly, however it is saved", { tags: ["slow"] }, async () => {
  const { file } = scratch();
  const rare = (share) => Number(share >= 0.99);
  const text = wide(rare);
  const classes = [
    file("0.csv", wide(rare, 0, 0.99)),
    file(
      "1.csv",
      wide(() => 1, 0, 0.01),
    ),
  ];
  const gzip = (name, content) => [file(name, gzipSync(content, { level: 1 }))];
  for (const paths of [[file("a.csv", text)], gzip("a.csv.gz", text), classes])
    expect((await design(paths)).baseRates).toEqual([expect.closeTo(0.01, 3)]);

  const amounts = await design(
    gzip(
      "b.csv.gz",
      wide((share) => (share < 0.9 ? 0 : Math.round(1000 * share))),
    ),
  );
  expect(amounts.tasks[0].kind).toBe("regression");
  expect(Math.abs(amounts.labels.label.mean / 95 - 1)).toBeLessThan(0.2);
  const [{ logPriors }] = (
    await design(
      gzip(
        "c.csv.gz",
        wide((share) => "aaaaaaaaaaaaaaaaaabc"[Math.floor(20 * share)]),
      ),
    )
  ).tasks;
  expect(logPriors.map(Math.exp)).toEqual([0.9, 0.05, 0.05].map((share) => expect.closeTo(share, 3)));
});

test("a constant label and a mistyped evaluation path are reported in a run of a set length", async () => {
  const { file, fit } = await workspace(10);
  const data = file(
    "a.csv",
    table("label,x", 100, (_, row) => [0, row % 3]),
  );
  expect((await fit({ ...LR, data: { train: data } })).said).toMatch(/"label" is never positive in the training rows/);
  const large = await design([
    file(
      "b.csv",
      wide(() => 0),
    ),
  ]);
  expect(await large.warnings()).toContainEqual(expect.stringMatching(/never positive/));
  const join = [{ file: file("missing-table.csv"), on: "x" }];
  await expect(fit({ ...LR, data: { train: data, join, eval: file("tset.csv") } })).rejects.toThrow(/tset\.csv/);
});

test("any stretch of an even order has each part of the range in its share", () => {
  for (const size of [1, 2, 6, 210, 1000, 30_030]) {
    const order = Array.from({ length: size }, (_, index) => index).map(evenPermutation(size, size));
    expect(new Set(order).size).toBe(size);
    for (let first = 0; first + 100 <= size; first += 37) {
      const low = order.slice(first, first + 100).filter((block) => block < size / 5).length;
      expect(Math.abs(low - 20)).toBeLessThanOrEqual(3);
    }
  }
});

/** Lines of clicks that depend on one id, with the negatives first. */
function sortedLines(rows) {
  const cells = (uniform) => {
    const id = Math.floor(20 * uniform());
    return [Number(uniform() < 0.05 + id / 50), `i${id}`];
  };
  const lines = table("label,id", rows, cells).trim().split("\n").slice(1);
  return ["0", "1"].map((label) => lines.filter((line) => line[0] === label));
}
const csvOf = (lines) => `label,id\n${lines.join("\n")}\n`;

test("sorted rows beyond the usual window end calibrated, and a window that is too small is named", async () => {
  const { file, fit } = await workspace(10);
  const train = file("a.csv", csvOf(sortedLines(400_000).flat()));
  const run = await fit({ ...LR, data: { train, eval: train } });
  expect(run.said).not.toMatch(/Warning/);
  expect(Math.abs(run.eval.calibration - 1)).toBeLessThan(0.03);
  const small = await fit({ ...LR, train: { steps: 1 }, data: { train, shuffle_rows: 5000 } });
  expect(small.said).toMatch(/sorted by label, and only 5,000 rows are shuffled together.*raise data.shuffle_rows to/);
  expect((await inspect(small.out)).config.data.shuffle_rows).toBe(5000);
});

test("a compressed file for each class is mixed within any window, and a stopped run goes on the same way", async () => {
  const { file, fit } = await workspace(10);
  const files = sortedLines(60_000).map((lines, label) => file(`${label}.csv.gz`, gzipSync(csvOf(lines))));
  const config = { model: LR.model, data: { train: files, eval: files, shuffle_rows: 8192 } };
  const run = await fit({ ...config, train: { steps: 58, batch_size: 1024 } });
  expect(run.said).not.toMatch(/Warning: the rows/);
  expect(Math.abs(run.eval.calibration - 1)).toBeLessThan(0.03);
  const { out } = await fit({ ...config, train: { steps: 21, batch_size: 1024 } });
  const resumed = await fit({ ...config, train: { steps: 58 } }, { out, resume: true });
  expect(resumed.eval).toEqual(run.eval);
});

test("sorted gzip that no window can hold is told of the window that it gets, and plain text needs no warning", async () => {
  const { file } = scratch();
  const text = csvOf(sortedLines(5000).flat());
  const orderOf = async (path) => {
    const { files, schema, survey } = await design([path]);
    const [{ rows, blocks, compression }] = files;
    const huge = { ...files[0], rows: 1e5 * rows, blocks: compression ? 1 : 1e5 * blocks };
    return rowOrderOf({}, [huge], schema, survey);
  };
  const { data, warnings } = await orderOf(file("a.csv.gz", gzipSync(text)));
  expect(warnings).toEqual([expect.stringContaining(`only ${data.shuffle_rows.toLocaleString("en")} rows`)]);
  expect(await orderOf(file("a.csv", text))).toEqual({ data: { ...data, sorted: true }, warnings: [] });
});

test("a daily job warns of new files that are sorted, and the gate refuses what they make of the model", async () => {
  const { file, fit } = await workspace(10);
  const [negatives, positives] = sortedLines(5000);
  const first = file(
    "1.csv",
    table("label,id", 500, (_, row) => [row % 2, `i${row % 8}`]),
  );
  const { out } = await fit({ ...LR, data: { train: first, shuffle_rows: 500 } });
  const second = file("2.csv", csvOf([...negatives, ...positives]));
  const said = [];
  const resumed = fit({ data: { train: second } }, { out, resume: true, log: (line) => said.push(line) });
  await expect(resumed).rejects.toThrow(/"label" has only one value/);
  expect(said.join()).toMatch(/2\.csv looks sorted by label/);
});
