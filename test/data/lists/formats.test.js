// Lists with gaps, awkward items, maps and lists of objects, from each writer and in each format.
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { convert } from "../../../dist/index.js";
import { seeded } from "../../native/support.js";
import { python } from "../../support/python.js";
import { scratch } from "../../support/run.js";
import { hashed, range, saved } from "../support.js";
import { fileValues, jsonlOf, schemaOf } from "./support.js";

const random = seeded(8);
const orNull = (draw) => (random.below(5) === 0 ? null : draw());
const several = (draw) => range(1 + random.below(3), draw);
const GENRES = ["Science Fiction", "Up, up", "a|b", "it's", '5" disk', "[REC]", "NA", "語"];

const ROWS = range(60, (row) => ({
  label: row % 2,
  genres: orNull(() => several(() => random.pick(GENRES))),
  topics: orNull(() => Object.fromEntries(several(() => [`t${random.below(9)}`, (random.below(20) - 4) / 4]))),
  taste: orNull(() => [random.below(99) / 8, orNull(() => random.below(99) / 8), -0.125]),
  seen: several(() => ({ item: 1 + random.below(500), shop: orNull(() => `s${random.below(5)}`) })),
  user: { country: random.pick(["de", "fr"]) },
}));
const FEATURES = { "seen.item": { type: "sequence" }, "seen.shop": { type: "sequence" } };

const byId = ([a], [b]) => (a < b ? -1 : 1);
const EXPECTED = ROWS.map(({ genres, topics, taste, seen, user }) => ({
  genres: genres?.map(hashed) ?? [],
  topics: Object.entries(topics ?? {})
    .map(([id, weight]) => [hashed(id), weight])
    .sort(byId),
  taste: range(3, (at) => taste?.[at] ?? Number.NaN),
  "seen.item": seen.map(({ item }) => BigInt(item)),
  "seen.shop": seen.map(({ shop }) => hashed(shop ?? "")),
  "user.country": hashed(user.country),
}));

async function expectRows(path, schema) {
  // Some formats cannot tell a missing list from an empty one.
  const rows = (await fileValues(path, schema)).map((row) => ({
    ...row,
    genres: row.genres ?? [],
    topics: row.topics ?? [],
  }));
  expect(rows, basename(path)).toEqual(EXPECTED);
}

test.each(["csv", "jsonl", "parquet", "tfrecord"])(
  "convert writes them as %s, and they read back the same",
  async (format) => {
    const [source, output] = [jsonlOf(ROWS), scratch().file(`out.${format}`)];
    await convert(source, output);
    for (const trainedOn of [source, output]) await expectRows(output, await schemaOf(trainedOn, FEATURES));
  },
);

test("Arrow's and pandas' files give the same values", async (context) => {
  const { folder } = scratch();
  const script = fileURLToPath(new URL("write_lists.py", import.meta.url));
  await python(context)(script, saved(JSON.stringify(ROWS), "rows.json"), folder);
  const files = readdirSync(folder).map((name) => join(folder, name));
  expect(files).toHaveLength(4);
  for (const trainedOn of [
    jsonlOf(ROWS),
    ...["arrow.parquet", "numpy.csv", "python.csv"].map((name) => join(folder, name)),
  ]) {
    const schema = await schemaOf(trainedOn, FEATURES);
    for (const file of files) await expectRows(file, schema);
  }
}, 60_000);

test("libsvm's values can be the weights of its indices", async () => {
  const path = saved("1 3:0.5 9:2\n0 4:1\n", "data.libsvm");
  expect(await fileValues(path, await schemaOf(path, { features: { weighted: true } }))).toEqual([
    {
      features: [
        [3n, 0.5],
        [9n, 2],
      ],
    },
    { features: [[4n, 1]] },
  ]);
});
