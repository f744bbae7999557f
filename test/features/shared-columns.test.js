// Features that share a table, and columns that feed several features.
import { expect, onTestFinished, test } from "vitest";
import { exportModel, serve, train } from "../../dist/index.js";
import { drain, lines, open, RAW, range, read, refusal, saved } from "../data/support.js";
import { seeded } from "../native/support.js";
import { probabilities, scratch } from "../support/run.js";

const FILE = "label,item,history\n1,5,7|8\n0,6,\n";

test("features that name one table share it and its width", async () => {
  const { schema } = await open(saved(FILE), {
    features: { item: { dim: 6 }, history: { table: "item", pooling: "mean" } },
  });
  expect(schema.features).toMatchObject([
    { name: "item", table: "item", dim: 6, pooling: "sum" },
    { name: "history", table: "item", dim: 6, pooling: "mean", kind: "list" },
  ]);
});

test("a further feature has its column's ids, after the buckets", async () => {
  const features = { again: { column: "history", table: "other" }, item: { buckets: [6] } };
  expect((await read(saved(FILE), { features })).rows).toEqual([
    { label: 1, history: [7n, 8n], item: [0n], again: [7n, 8n] },
    { label: 0, history: [], item: [1n], again: [] },
  ]);
});

test.each([
  [{ item: { dim: 6 }, history: { table: "item", dim: 8 } }, /share the table "item", but have dim 6 and 8/],
  [{ again: { column: "histroy" } }, /features.again.column is "histroy".*did you mean "history"/],
  [{ again: { column: "label" } }, /not read as ids/],
  [
    { item: { type: "ignore" }, again: { column: "item" } },
    /again.column is "item", which is not read as ids or as a number/,
  ],
  [{ item: RAW, again: { column: "item", type: "id" } }, /"item" is read as number.*set buckets to look the number up/],
  [{ again: { column: "history", buckets: 4 } }, /again.buckets does not apply to a further feature from "history"/],
  [{ again: { column: "history", encoding: "hex" } }, /again.encoding does not apply/],
  [{ item: RAW, again: { column: "item", dim: 2 } }, /again.dim does not apply/],
  [{ item: { column: "history" } }, /the data has a column "item"/],
  [{ item: { type: "id", transform: "log" } }, /features.item.transform does not apply to a column of type id/],
  [{ item: { dim: 2 }, Item: { dim: 3 } }, /features.Item describes the column "item" a second time/],
  [{ label: { type: "id" } }, /is the label, so it cannot be a feature/],
])("%j is refused", async (features, message) => {
  expect(await refusal(open(saved(FILE), { features }))).toMatch(message);
});

test("features may come in any order, and a column's ids need no feature of their own", async () => {
  const features = { item: RAW, coarse: { column: "item", buckets: [6] }, again: { column: "history" } };
  const data = await open(saved("label,user,item,history\n1,3,5,7|8\n0,4,6,\n"), {
    features: { ...features, half: { column: "item", transform: "standardize", mean: 0, deviation: 2 } },
  });
  const named = (name) => data.schema.features.find((feature) => feature.name === name);
  const schema = { ...data.schema, features: ["coarse", "half", "again", "item", "history"].map(named) };
  expect((await drain({ ...data, schema })).rows).toEqual([
    { label: 1, half: 2.5, item: 5, coarse: [0n], again: [7n, 8n], history: [7n, 8n] },
    { label: 0, half: 3, item: 6, coarse: [1n], again: [], history: [] },
  ]);
});

test("a column that feeds several features trains, exports and serves as copies of it would", async () => {
  const { file } = scratch();
  const random = seeded(5);
  const rows = range(300, () => {
    const price = random.below(8) === 0 ? null : random.below(900) / 10;
    const tags = range(random.below(3), () => random.below(7)).join("|");
    return { label: Number(price > 30 + random.below(30)), user: `u${random.below(9)}`, tags, price };
  });
  const further = {
    tags_mean: { column: "tags", table: "tags_mean", pooling: "mean" },
    price_band: { column: "price", buckets: 5, dim: 3 },
    price_log: { column: "price", transform: "log" },
  };
  const copies = rows.map((row) => ({ ...row, tags_mean: row.tags, price_band: row.price, price_log: row.price }));
  const csv = (name, some) =>
    file(name, lines([Object.keys(some[0]), ...some.map(Object.values)].map((row) => row.join())));
  const [data, copied] = [csv("data.csv", rows), csv("copied.csv", copies)];
  const fit = (path, features, out, log) =>
    train(
      { data: { train: path }, features, model: { type: "dcnv2", hidden: [8] }, train: { epochs: 2 } },
      { out: file(out), log },
    );
  const printed = [];
  await fit(data, further, "run", (line) => printed.push(line));
  const withoutColumn = Object.entries(further).map(([name, { column, ...settings }]) => [name, settings]);
  await fit(copied, Object.fromEntries(withoutColumn), "copied");

  expect(printed).toContain('  number in buckets, from "price": price_band');
  const expected = await probabilities(file("copied"), copied);
  expect(new Set(expected).size).toBeGreaterThan(250);
  expect(await probabilities(file("run"), data)).toEqual(expected);

  await exportModel({ modelDir: file("run"), exportDir: file("export") });
  const near = expected.map((value) => expect.closeTo(value, 6));
  expect(await probabilities(file("export"), data)).toEqual(near);
  const server = await serve(file("export"), { port: 0, threads: 1 });
  onTestFinished(() => server.close());
  expect(server.predictor.model.columns.map(({ name }) => name)).toEqual(["price", "user", "tags"]);
  const body = JSON.stringify({ instances: rows.map(({ label, ...instance }) => instance) });
  const response = await fetch(`${server.url}/v1/models/default:predict`, { method: "POST", body });
  expect((await response.json()).predictions).toEqual(near);
});

test("a further feature that calls its column's ids a number looks them up, with a warning", async () => {
  const { schema, warnings } = await open(saved(FILE), { features: { again: { column: "history", type: "number" } } });
  expect(schema.features.at(-1)).toMatchObject({ name: "again", kind: "list", table: "history" });
  expect(warnings).toContainEqual(expect.stringMatching(/features\.again\.type has no effect/));
});
