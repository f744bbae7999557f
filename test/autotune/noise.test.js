// What is not to be taken for noise, and how chosen features fit in with a config and a warm start.
import { expect, test } from "vitest";
import { studyData } from "../../dist/autotune/study.js";
import { openNewData } from "../../dist/data/dataset.js";
import { trainingDataOf } from "../../dist/data/infer/training-data.js";
import { inspect } from "../../dist/index.js";
import { loadKernels } from "../../dist/native/load.js";
import { table, workspace } from "../train/support.js";

const below = (uniform, count) => Math.floor(count * uniform());
const NOISE = Array.from({ length: 30 }, (_, at) => `n${at}`);

/** `cells` gets the 30 columns of noise, which come after its own. */
function withNoise(header, cells, rows = 600) {
  return table([header, ...NOISE].join(), rows, (uniform) => {
    const noise = NOISE.map(() => `v${below(uniform, 4)}`);
    return [...cells(uniform, noise), ...noise];
  });
}

async function study(text, config) {
  const { file } = await workspace(10);
  const kernels = loadKernels({ threads: 1 });
  const files = await openNewData([file("rows.csv", text)], config, () => {});
  return studyData(config, { ...trainingDataOf(files, kernels), rows: files[0].rows, seed: 1, kernels });
}

test("a column stays if only the fifth label needs it", async () => {
  const rows = withNoise("a,b,c,d,e", (uniform, noise) => [
    ...[0, 1, 2, 3].map(() => below(uniform, 2)),
    Number(noise[7] === "v1"),
  ]);
  const { dropped, isSilent } = await study(rows, { data: { label: [..."abcde"] } });
  expect(dropped).toEqual(NOISE.toSpliced(7, 1));
  expect(isSilent).toBe(false);
});

test("nothing is noise where there are too many classes to measure", async () => {
  const rows = withNoise("kind", (uniform, noise) => [`${noise[7]}_${below(uniform, 40)}`]);
  expect(await study(rows, { data: { label: "kind" } })).toMatchObject({ dropped: [], isSilent: false });
});

test("a column stays if its table is shared, or has settings", async () => {
  const item = (uniform) => `i${below(uniform, 30)}`;
  const rows = withNoise("click,item,seen", (uniform, noise) => [
    Number(noise[0] === "v1"),
    item(uniform),
    `${item(uniform)}|${item(uniform)}`,
  ]);
  const features = { seen: { type: "sequence", table: "item" } };
  const { dropped } = await study(rows, { features, embedding: { tables: { n1: { access_threshold: 2 } } } });
  expect(dropped.length).toBeGreaterThan(24);
  expect(dropped.filter((name) => ["item", "n0", "n1"].includes(name))).toEqual([]);
});

test("a chosen feature does not take the name of a table", async () => {
  const rows = withNoise("click", (uniform) => [below(uniform, 2)], 50);
  const { survey } = await study(rows, { features: { n0: { table: "n1_rate" } } });
  expect(survey.names).toContain("n1_rate");
});

test("a warm start leaves out its source's noise, and what is made of a column that it ignores or reads otherwise", async () => {
  const { file, fit } = await workspace(10);
  const rows = withNoise("click,price", (uniform) => [below(uniform, 2), below(uniform, 9)], 100);
  const data = { train: file("rows.csv", rows) };
  const features = {
    ...Object.fromEntries(NOISE.slice(2).map((name) => [name, { type: "ignore" }])),
    price: { type: "number" },
    price_cuts: { column: "price", buckets: [4] },
    pair: { columns: ["n0", "n1"] },
  };
  const { out } = await fit({ data, features, model: { type: "dcn", hidden: [4] }, train: { epochs: 1 } });
  const warm = (own) => fit({ data, features: own, checkpoint: { warm_start: out } });
  expect((await warm()).said).not.toContain("Not loaded");
  const changed = await warm({ n1: { type: "ignore" }, n2: { type: "id" }, price: { type: "id" } });
  const used = Object.entries((await inspect(changed.out)).config.features).filter(([, { type }]) => type !== "ignore");
  expect(used.map(([name]) => name)).toEqual(["price", "n0", "n2"]);
});

test("a sample of large data shows that there is no signal only if it has enough positives", async () => {
  const isSilent = async (every) => {
    const period = Array.from({ length: every }, (_, row) => (row === 0 ? "1,a\n1,b\n" : "0,a\n0,b\n")).join("");
    const rows = `click,side\n${period.repeat(600_000 / every)}`;
    return (await study(rows, { train: { effort: "quick" } })).isSilent;
  };
  expect([await isSilent(1000), await isSilent(10)]).toEqual([false, true]);
});
