import { expect, test } from "vitest";
import { parseSetting } from "../../dist/cli/flags/set.js";
import { mergeConfigs } from "../../dist/config/read.js";
import { clicks, config, plainConfig } from "./clicks.js";
import { fit, refusal, resume, scores, stateOf, workspace } from "./support.js";

/** With these rates, what a run saves is what it loaded. */
const STILL = { optimizer: { dense: { lr: 0 }, sparse: { lr: 0 } }, train: { steps: 1 } };
const from = (warm_start) => ({ checkpoint: { warm_start } });
const weightsOf = (table) => Object.fromEntries(Object.entries(table).map(([id, { weights }]) => [id, weights]));

async function withSource(...more) {
  const space = workspace();
  const source = space.file("source");
  await fit(plainConfig(space.data, { train: { epochs: 2 } }, ...more), source);
  return { ...space, source };
}

test("everything is loaded from a chain of deltas, under another optimizer, and only once", async () => {
  const { data, out, file } = workspace();
  await fit(config(data, { embedding: { eviction_steps: 5 } }), file("source"), { stopAt: 18 });
  const settings = plainConfig(data, STILL, from(file("source")), { embedding: { access_threshold: 1000 } });
  const { warm_start, steps } = await fit(settings, out);
  expect([steps, warm_start.not_loaded, warm_start.unused]).toEqual([1, [], []]);
  expect(await scores(out, data)).toEqual(await scores(file("source"), data));
  expect((await resume({ train: { steps: 2 } }, out)).warm_start).toBeNull();
});

test("names, patterns and renames choose what is loaded, and the rest is reported", async () => {
  const { data, out, source } = await withSource();
  const choice = { from: source, tables: ["member", "t*"], layers: ["cross"], rename: { member: "user" } };
  const { warm_start, said } = await fit(
    plainConfig(data, STILL, from(choice), { features: { user: { table: "member" } }, train: { seed: 5 } }),
    out,
  );
  const [theirs, ours] = [await stateOf(source), await stateOf(out)];
  expect(weightsOf(ours.tables.member)).toEqual(weightsOf(theirs.tables.user));
  expect(weightsOf(ours.tables.tags)).toEqual(weightsOf(theirs.tables.tags));
  expect(weightsOf(ours.tables.age)).not.toEqual(weightsOf(theirs.tables.age));
  const weights = Object.keys(ours.dense).filter((name) => name.endsWith(".weight"));
  const same = weights.filter((name) => ours.dense[name].join() === theirs.dense[name].join());
  expect(same).toEqual(weights.filter((name) => name.startsWith("cross.")));
  expect(warm_start.loaded).toEqual([...same.map((name) => name.replace(".weight", "")), "member", "tags"]);
  expect(warm_start.not_loaded).toContainEqual({ name: "item", reason: "not chosen" });
  expect(warm_start.unused).toEqual(expect.arrayContaining(["item", "age"]));
  expect(said).toMatch(/Not loaded \(not chosen\): .*item/);
});

test("a layer of another shape is reported, and other buckets are warned of", async () => {
  const { data, out, source } = await withSource();
  const { said } = await fit(
    plainConfig(data, STILL, from(source), { model: { hidden: [6] }, features: { age: { buckets: [30] } } }),
    out,
  );
  expect(said).toMatch(/Not loaded \(its shape is \S+ here and \S+ there\)/);
  expect(said).toMatch(/Warning: the embeddings of "age" were learned with other buckets/);
});

test("what cannot be loaded as asked is refused", async () => {
  const { data, out, source, file } = await withSource();
  for (const [choice, more, message] of [
    [{}, { model: { embedding_dim: 2 } }, /"user".*width is 2 here and 4 there/],
    [{ tables: ["usr"] }, {}, /did you mean "user"/],
    [{ rename: { user: "nobody" } }, {}, /"user".*no such table/],
    [{ rename: { nobody: "user" } }, {}, /rename has the key "nobody"/],
    [{ from: file("absent") }, {}, /absent holds no model/],
    [{ from: `${data}/inside` }, {}, /clicks.csv\/inside/],
  ])
    await expect(fit(plainConfig(data, more, from({ from: source, ...choice })), out)).rejects.toMatchObject(
      refusal(message),
    );
});

test("loaded rows age from the first batch, so eviction by time neither empties the table nor spares them", async () => {
  const { out, source, file } = await withSource();
  const data = file("later.csv", clicks(400, { seed: 2, users: 5 }));
  const timed = {
    data: { timestamp: "time", shuffle_rows: 0 },
    embedding: { eviction_threshold: 200, evict_every_steps: 1 },
  };
  const settings = plainConfig(data, timed, from(source));
  expect((await fit(settings, out, { stopAt: 5 })).tables[0].evicted).toBe(0);
  expect((await resume(settings, out)).tables[0].rows).toBe(5);
});

test("the source and the choice may be set apart, but a source there must be", async () => {
  const { data, out } = workspace();
  const tables = parseSetting('checkpoint.warm_start.tables=["user"]');
  for (const setting of ["checkpoint.warm_start.from=old", "checkpoint.warm_start=old"])
    for (const parts of [
      [parseSetting(setting), tables],
      [tables, parseSetting(setting)],
    ])
      expect(mergeConfigs(...parts)).toEqual(from({ from: "old", tables: ["user"] }));
  await expect(fit(plainConfig(data, tables), out)).rejects.toMatchObject(refusal(/set checkpoint.warm_start.from/));
});

test("layers whose inputs come in another order or scale are warned of", async () => {
  const { data, out, source, file } = await withSource();
  const swapped = file("swapped.csv", clicks(400, { seed: 2 }).replace(/^(\w+),(\w+),(\w+),/gm, "$1,$3,$2,"));
  const { said } = await fit(plainConfig(swapped, STILL, from(source)), out);
  expect(said).toMatch(/Warning: .*in the order user, item.*get them as item, user/);
  expect(said).toMatch(/Warning: .*another mean or deviation.*"price"/);
  expect((await fit(plainConfig(data, STILL, from(source)), file("same"))).said).not.toContain("Warning");
  const rowsOnly = plainConfig(swapped, STILL, from({ from: source, layers: [] }));
  expect((await fit(rowsOnly, file("rows"))).said).not.toContain("loaded layers");
});
