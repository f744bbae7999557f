import { readFileSync, renameSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { convert, inspect, predict } from "../../../dist/index.js";
import { fit, resume, scores, stateOf } from "../../checkpoint/support.js";
import { scratch } from "../../support/run.js";
import { drain, hashed, lines, open, RAW, range, read, refusal } from "../support.js";
import { byN, judgedRows, tableRows, unpacked } from "./support.js";

const QUICK = { model: { type: "lr" }, train: { epochs: 2, batch_size: 16 } };
const csv = (header, rows) => lines([header, ...rows]);

test.each(["parquet", "csv", "arrow"])(
  "the folders of a %s data set give the columns that Arrow wrote",
  async (kind) => {
    const { rows } = await tableRows(unpacked(`hive/${kind}`).folder);
    const typed = rows.map((row) => ({ ...row, n: Number(row.n), click: Number(row.click) }));
    expect(byN(typed)).toEqual(judgedRows.hive);
  },
);

test("every format gives the batches of the same rows in one flat file", async () => {
  const { file } = scratch();
  const rowsOf = (part) => range(3, (n) => `${n % 2},u${n},${10 * part + n}`);
  const flat = [];
  for (const [part, ending] of ["csv", "csv.gz", "jsonl", "parquet", "tfrecord"].entries()) {
    const [target, folder] = [`part.${ending}`, `table/tags=a%7Cb${part}/hour=${part}`];
    await convert(file(`${part}.csv`, csv("click,user,n", rowsOf(part))), file(target));
    file(`${folder}/${target}`, readFileSync(file(target)));
    flat.push(...rowsOf(part).map((row) => `${row},a|b${part},${part}`));
  }
  const config = { features: { n: RAW, hour: RAW, user: { type: "ids" }, tags: { type: "ids", separator: "|" } } };
  const { rows, notices } = await read(file("table"), config);
  expect(rows).toEqual((await read(file("flat.csv", csv("click,user,n,tags,hour", flat)), config)).rows);
  expect(rows[4]).toEqual({ click: 1, n: 11, hour: 1, user: [hashed("u1")], tags: [hashed("a"), hashed("b1")] });
  expect(notices).toEqual([]);
});

test("a glob, a folder or a file inside the table has the columns of the folders above it", async () => {
  const { file } = unpacked("hive/parquet");
  const wanted = (day, country) =>
    judgedRows.hive.filter((row) => row.day === (day ?? row.day) && row.country === (country ?? row.country));
  const rowsAt = async (path) => byN((await tableRows(file(path))).rows);
  expect(await rowsAt("*/country=fr/*.parquet")).toEqual(wanted(undefined, "fr"));
  expect(await rowsAt("day=10")).toEqual(wanted(10));
  expect(await rowsAt("day=9/country=fr/part-0.parquet")).toEqual(wanted(9, "fr"));
  const { columns } = await inspect(file("day=10"));
  expect(columns.slice(2)).toMatchObject([
    { name: "day", type: "ignore" },
    { name: "country", type: "id", distinct: 2, missing: 4 },
  ]);
});

test("a file's own column wins over its folder, and a file outside the partitions is warned of", async () => {
  const { folder, file } = scratch();
  file("day=1/a.csv", csv("n,day", ["1,own"]));
  file("day=100%/b.csv", csv("n", ["2"]));
  file("loose.csv", csv("n", ["3"]));
  const { rows, notices } = await tableRows(folder);
  expect(rows.map(({ day }) => day)).toEqual(["own", "100%", null]);
  expect(notices).toEqual([expect.stringMatching(/^Warning: no folder gives "day" for .*loose\.csv/)]);
});

test("the order of day and month in a folder's date is told by the other folders", async () => {
  const { folder, file } = scratch();
  for (const day of ["01", "13"]) file(`at=${day}%2F02%2F2024/a.csv`, csv("click,n", ["0,1", "1,2"]));
  const { rows } = await read(folder, { data: { timestamp: "at" }, features: { n: RAW, at: { type: "time" } } });
  expect(rows.map(({ at }) => new Date(1000 * at).toJSON().slice(0, 10))).toEqual([
    "2024-02-01",
    "2024-02-01",
    "2024-02-13",
    "2024-02-13",
  ]);
});

test("a model scores partitions without a header, and keeps their columns beside its own", async () => {
  const { file } = scratch();
  const countries = ["de", "fr"];
  const rowsOf = (click) => range(20, (n) => `s${n},${click}`);
  for (const [click, country] of countries.entries())
    file(`table/country=${country}/part.csv`, csv("site,click", rowsOf(click)));
  await fit({ ...QUICK, data: { train: file("table") } }, file("run"));
  const flat = countries.flatMap((country) => range(20, (n) => `${country},s${n}`));
  const expected = await scores(file("run"), file("flat.csv", csv("country,site", flat)));
  expect(Math.min(...expected.slice(20))).toBeGreaterThan(Math.max(...expected.slice(0, 20)));
  for (const country of countries) file(`new/country=${country}/part.csv`, lines(rowsOf(0)));
  expect(await scores(file("run"), file("new"))).toEqual(expected);

  file("bad/country=fr/part.csv", csv("site,click", ["s1,0", "too,many,cells", "s2,1"]));
  const kept = [];
  const options = { keep: ["country", "site"], config: { data: { bad_rows: "skip" } }, threads: 1 };
  for await (const batch of predict(file("run"), file("bad"), options)) kept.push(Object.fromEntries(batch.kept));
  expect(kept).toEqual([{ country: ["fr", "fr", "fr"], site: ["s1", "too", "s2"] }]);
});

test("a partition's bad label makes its rows bad, and a label's limit holds across folder and file", async () => {
  const { file } = scratch();
  file("table/click=0/a.csv", csv("n,buy", ["1,0", "2,1", "3,0"]));
  file("table/click=1/a.csv", csv("n,buy", ["4,1", "5,0"]));
  file("table/click=__HIVE_DEFAULT_PARTITION__/a.csv", csv("n,buy", ["6,0", "7,0"]));
  const config = { data: { label: ["click", "buy"] }, labels: { buy: { after: "click" } }, features: { n: RAW } };
  expect(await refusal(read(file("table"), config))).toMatch(/click=0\/a\.csv, column "buy"/);
  const { rows, notices } = await read(file("table"), { features: { n: RAW } }, { badRows: "skip" });
  expect(rows.map(({ n }) => n)).toEqual([1, 2, 3, 4, 5]);
  expect(notices).toEqual(range(2, () => expect.stringMatching(/PARTITION__\/a\.csv, column "click"/)));
});

test("a table that is partitioned by its label is mixed evenly, from any position", async () => {
  const { folder, file } = scratch();
  // Gzip makes each file one block, far longer than the shuffle window.
  file("click=0/a.csv.gz", gzipSync(csv("n", range(9000))));
  file(
    "click=1/a.csv.gz",
    gzipSync(
      csv(
        "n",
        range(1000, (n) => 9000 + n),
      ),
    ),
  );
  const opened = await open(folder, { features: { n: RAW } });
  const order = { shuffleRows: 2048, batchSize: 1000 };
  const { batches, rows } = await drain(opened, order);
  expect(byN(rows)).toEqual(range(10_000, (n) => ({ n, click: Number(n >= 9000) })));
  for (const batch of batches) expect(Math.abs(batch.rows.filter(({ click }) => click).length - 100)).toBeLessThan(30);
  for (const at of [2, 8])
    expect((await drain(opened, { ...order, from: batches[at].position })).rows).toEqual(rows.slice(1000 * (at + 1)));
});

test("the sample has a label that only one of many files has", async () => {
  const { folder, file } = scratch();
  for (const part of range(40)) file(`click=no/${part}.csv`, csv("n", range(3)));
  file("click=yes/0.csv", csv("n", range(3)));
  expect((await inspect(folder)).columns[1]).toMatchObject({ name: "click", type: "label", distinct: 2 });
});

test("a run that was trained without the folders' columns resumes and scores with them there", async () => {
  const { file } = scratch();
  const part = (first) =>
    csv(
      "site,click",
      range(40, (n) => `s${(first + n) % 7},${n % 2}`),
    );
  for (const day of [1, 2]) file(`table/${day}/part.csv`, part(day));
  const config = { ...QUICK, data: { train: file("table") } };
  await fit(config, file("whole"));
  await fit(config, file("run"), { stopAt: 3 });
  const before = await scores(file("whole"), file("table"));
  for (const day of [1, 2]) renameSync(file(`table/${day}`), file(`table/day=${day}`));
  await resume(config, file("run"));
  expect(await stateOf(file("run"))).toEqual(await stateOf(file("whole")));
  expect(await scores(file("run"), file("table"))).toEqual(before);
});

test("a new partition is new to a resumed run, although its file has another's name and bytes", async () => {
  const { file } = scratch();
  const config = { ...QUICK, data: { train: file("table") } };
  const part = csv(
    "site,click",
    range(20, (n) => `s${n % 3},${n % 2}`),
  );
  file("table/shop=a/part-0.csv", part);
  await fit(config, file("run"));
  file("table/shop=b/part-0.csv", part);
  expect((await resume(config, file("run"))).rows).toBe(2 * 20);
});
