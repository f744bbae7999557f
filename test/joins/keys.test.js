// Which key a table gets, what its columns are called, and the tables that are refused.
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { packTable } from "../../dist/data/join/pack-table.js";
import { convert, inspect } from "../../dist/index.js";
import { loadKernels } from "../../dist/native/load.js";
import { refusal } from "../checkpoint/support.js";
import { scratch } from "../support/run.js";
import { csvOf, jsonLinesOf, leftJoin, makeLog, USERS, VIDEOS } from "./support.js";

const LOG = makeLog(200);

/** Inspects the log with these tables: by file name, their rows or text, or that and their settings. */
function inspectWith(tables, rows = LOG, data = {}) {
  const { file } = scratch();
  const join = Object.entries(tables).map(([name, table]) => {
    const { content = table, ...settings } = table.content ? table : {};
    return { file: file(name, Array.isArray(content) ? csvOf(content) : content), ...settings };
  });
  return inspect(file("log.csv", csvOf(rows)), { config: { data: { ...data, join } } });
}

const keysOf = ({ config }) => Object.fromEntries(config.data.join.map(({ name, on }) => [name, on]));
const renamed = (rows, from, to) => rows.map(({ [from]: value, ...rest }) => ({ [to]: value, ...rest }));

test("of several shared columns, the key is the one that identifies the table's rows", async () => {
  const log = leftJoin(LOG, VIDEOS, "video_id").map(({ author_id, ...row }) => row);
  const report = await inspectWith({ "catalog.csv": VIDEOS }, log);
  expect(keysOf(report)).toEqual({ catalog: "video_id" });
  expect(report.inputs.required_columns).toEqual(["user_id", "video_id", "tab"]);
});

test("a key may have another name, or several columns", async () => {
  const pairs = [
    ...new Map(LOG.map(({ user_id, tab }, at) => [user_id + tab, { user_id, tab, visits: at / 8 }])).values(),
  ];
  const report = await inspectWith({
    "people.csv": { content: renamed(USERS, "user_id", "id"), on: { user_id: "id" } },
    "visits.csv.gz": gzipSync(csvOf(pairs)),
  });
  expect(keysOf(report)).toEqual({ people: { user_id: "id" }, visits: ["user_id", "tab"] });
  expect(report.columns.find(({ name }) => name === "visits")).toMatchObject({ type: "number", missing: 0 });
});

test("a column is named after its table if another table has the name, or if it is the label's", async () => {
  const users = USERS.map(({ user_id }, at) => ({ user_id, region: `r${at % 3}`, click: at / 4 }));
  const videos = VIDEOS.map(({ video_id }, at) => ({ video_id, region: `r${at % 2}` }));
  const regions = { content: "region,size\nr0,1.5\nr1,2.5\n", on: { "videos.region": "region" } };
  const { inputs } = await inspectWith({ "regions.csv": regions, "users.csv": users, "videos.csv": videos });
  expect(inputs.optional_columns).toEqual(["users.region", "users.click", "videos.region", "size"]);
  await expect(inspectWith({ "u.csv": users, "v.csv": videos, "r.csv": regions.content })).rejects.toMatchObject(
    refusal(/r.csv is joined on "region", which both u and v have; .*on = { "u.region" = "region" }/),
  );
});

test("one file can be joined twice, and need have no header", async () => {
  const { file } = scratch();
  const table = { file: file("tabs.dat", "tab0;1.5\ntab1;2.5\ntab2;4.5\n"), columns: ["code", "depth"] };
  const log = file("log.csv", csvOf(LOG.map((row, at) => ({ ...row, last: `tab${at % 3}` }))));
  const join = [
    { ...table, on: { tab: "code" } },
    { ...table, on: { last: "code" } },
  ];
  const { inputs } = await inspect(log, { config: { data: { join } } });
  expect(inputs.optional_columns).toEqual(["tab.depth", "last.depth"]);
});

test("whole numbers in a key are exact, however they are spelled", async () => {
  const log = LOG.map((row, at) => ({ ...row, shelf: 2 ** 40 + (at % 5) }));
  const shelves = [0, 1, 2, 3, 4].map((at) => ({ shelf: `${2 ** 40 + at}.0`, height: at + 0.5 }));
  const { columns } = await inspectWith({ "s.csv": shelves }, log);
  expect(columns.at(-1)).toMatchObject({ name: "height", distinct: 5, missing: 0 });
});

const twice = [...USERS.slice(0, 12), USERS[3], ...USERS.slice(12)];

test.each([
  [
    "repeated keys",
    { "u.csv": twice },
    /u.csv, line 14, .*the key "u3" is repeated, from .*u.csv, line 5, .*keep one row/,
  ],
  ["repeated keys in JSON", { "u.jsonl": jsonLinesOf(twice) }, /u.jsonl, line 13, .*repeated, from .*u.jsonl, line 4,/],
  [
    "repeated keys after a cell of two lines",
    { "u.csv": 'user_id,note\nu1,"a\nb"\n\nu2,c\nu1,d\n' },
    /line 6, .*repeated, from .*line 2,/,
  ],
  [
    "a key of another type",
    { "v.csv": VIDEOS.map((video) => ({ ...video, video_id: `v${video.video_id}` })) },
    /v.csv, column "video_id": the key is of another type than "video_id" in .*log.csv: text such as "v1\d\d" here, and whole numbers/,
  ],
  [
    "keys that match almost nothing",
    { "v.csv": VIDEOS.map((video) => ({ ...video, video_id: video.video_id + 500 })) },
    /v.csv matches 0 of 200 sampled rows of .*log.csv by video_id: it lacks "1\d\d".*min_match = 0/,
  ],
  [
    "no shared column",
    { "users.csv": renamed(USERS, "user_id", "id") },
    /users.csv shares no column with .*log.csv.*on = { "user_id" = "id" }/,
  ],
  [
    "a key that only its values point to",
    { "t.csv": "size,clip\n0.5,100\n1.5,101\n" },
    /t.csv shares no column with .*on = { "video_id" = "clip" }/,
  ],
  [
    "several columns that could be the key",
    { "t.csv": "user_id,video_id,x\nu1,100,1\nu2,101,2\n" },
    /t.csv shares the columns user_id, video_id with the data.*on = "user_id"/,
  ],
  ["a key that the log lacks", { "u.csv": { content: USERS, on: { usr_id: "user_id" } } }, /did you mean "user_id"/],
  ["a key that the table lacks", { "u.csv": { content: USERS, on: "tab" } }, /u.csv, line 1: data.join.on is "tab"/],
  ["a bad cell", { "u.csv": `${csvOf(USERS)}u77,old,\n` }, /u.csv, line 32, column 2 \("age"\)/],
])("%s are refused with the place and the remedy", async (_, tables, message) => {
  await expect(inspectWith(tables)).rejects.toMatchObject(refusal(message));
});

test("repeated keys are placed in Parquet too, and after skipped rows", async () => {
  const { file } = scratch();
  await convert(file("v.csv", csvOf([...VIDEOS, VIDEOS[2]])), file("v.parquet"), { to: "parquet" });
  const config = { data: { join: [{ file: file("v.parquet") }] } };
  await expect(inspect(file("log.csv", csvOf(LOG)), { config })).rejects.toMatchObject(
    refusal(/v.parquet, row 21, .*"102" is repeated, from .*v.parquet, row 3,/),
  );
  const ragged = csvOf(twice).replace("u5,", "u5,1,2,3,");
  await expect(inspectWith({ "u.csv": ragged }, LOG, { bad_rows: "skip" })).rejects.toMatchObject(
    refusal(/line 14, .*repeated, from .*line 5,/),
  );
});

test("a table that is meant to match little is taken", async () => {
  const { columns } = await inspectWith({ "few.csv": { content: "user_id,rank\nu999,1.5\n", min_match: 0 } });
  expect(columns.at(-1)).toMatchObject({ name: "rank", missing: 200 });
});

test("a table past the limit is refused", async () => {
  const file = scratch().file("v.csv", csvOf(VIDEOS));
  const key = { column: "video_id", tableColumn: "video_id" };
  const schema = { labels: [], valueEncoding: 2, columns: [{ name: "video_id", type: "id", encoding: "auto" }] };
  const pack = (maxBytes) =>
    packTable({ file }, schema, { keys: [key], columns: [] }, { kernels: loadKernels({ threads: 1 }) }, maxBytes);
  const { byteLength } = await pack(1024);
  await expect(pack(byteLength - 4)).rejects.toMatchObject(
    refusal(/v.csv would take more than the limit of .*; ignore/),
  );
});
