import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Predictor } from "../../dist/serve/index.js";
import { columns, expectClose, makeRows, openPredictor, ROWS, refused, scoresOf, toJson, workshop } from "./support.js";

const { fit, publish, expected, path } = workshop();
let run;
let exported;

beforeAll(async () => {
  run = await fit();
  exported = await publish(run, "7");
});

test("an export folder, a version, a run and a checkpoint all score as predict does", { tags: ["slow"] }, async () => {
  const wanted = await expected(run);
  expect(new Set(wanted.click).size).toBeGreaterThan(35);
  for (const [model, version] of [
    [exported, "7"],
    [join(exported, "7/"), "7"],
    [run, "10"],
    [join(run, "model.ckpt-10"), "10"],
  ]) {
    const predictor = await openPredictor(model);
    expectClose(await scoresOf(predictor), wanted);
    expect(predictor.model).toMatchObject({ version, step: 10, labels: ["click"] });
    expect(predictor.said).toEqual([]);
  }
});

test("concurrent calls share batches, and each gets the bits that it would get alone", async () => {
  const predictor = await openPredictor(exported, { threads: 2 });
  const rows = makeRows(3000, 3);
  const { click } = await scoresOf(predictor, rows);
  const before = predictor.statistics;
  const cuts = [[0, 1500], ...Array.from({ length: 300 }, (_, at) => [7 * at, 7 * at + (at % 5 === 0 ? at : at % 3)])];
  const answers = await Promise.all(cuts.map((cut) => scoresOf(predictor, rows.slice(...cut))));
  expect(answers).toEqual(cuts.map((cut) => ({ click: click.slice(...cut) })));
  expect(predictor.statistics.batches - before.batches).toBeLessThan(cuts.filter(([from, to]) => to > from).length);
  expect(await scoresOf(predictor, [rows[2999]])).toEqual({ click: [click[2999]] });
});

test("a context stands for its values in every instance that has none of its own", async () => {
  const predictor = await openPredictor(exported);
  const context = { user: "ü3", tags: ["t1", "t2", "t9"], age: 30, site: "fade0001" };
  const instances = ROWS.map(({ item, price, tags, site }, at) => ({ item, price, ...(at % 4 ? {} : { tags, site }) }));
  const whole = await scoresOf(
    predictor,
    instances.map((instance) => ({ ...context, ...instance })),
  );
  expect(columns((await predictor.predict({ context, instances })).probabilities)).toEqual(whole);
  expect(await scoresOf(predictor, instances)).not.toEqual(whole);
});

test("a value means the same in every spelling, and an unknown id is no error", async () => {
  const predictor = await openPredictor(exported);
  const { click } = await scoresOf(predictor, [
    { item: 2n ** 63n + 1n, site: "fade0001", tags: ["t1", "t2"], price: 2.5, age: null, click: 1 },
    { ITEM: "9223372036854775809", site: 0xfade0001, tags: "t1|t2", price: "2.5" },
    { item: "never seen" },
    { item: 12345 },
  ]);
  expect(click).toEqual([click[0], click[0], click[2], click[2]]);
  expect(click[0]).not.toBe(click[2]);
  expect(predictor.said).toEqual([]);
  await Promise.all([0, 1].map(() => scoresOf(predictor, [{ item: 1, prise: 2 }])));
  expect(predictor.said).toEqual([expect.stringMatching(/"prise", which the model ignores; did you mean "price"/)]);
});

test("TensorFlow Serving's b64 is the text that it encodes, wherever text can be", async () => {
  const predictor = await openPredictor(exported);
  const b64 = (text) => ({ b64: Buffer.from(text).toString("base64") });
  const { click } = await scoresOf(predictor, [
    { item: 2n ** 63n + 1n, site: "fade0001", tags: ["t1", "t2"], price: 2.5 },
    { item: b64("9223372036854775809"), site: b64("fade0001"), tags: ["t1", b64("t2")], price: b64("2.5") },
    { item: [b64(" 9223372036854775809")], site: "fade0001", tags: b64("t1|t2"), price: 2.5 },
  ]);
  expect(click).toEqual([click[0], click[0], click[0]]);
  for (const [instance, message] of [
    [{ tags: ["t1", { b64: "a-b_" }] }, /^instance 0, column "tags": "a-b_" is not Base64/],
    [{ item: { b64: "abcde" } }, /"abcde" is not Base64/],
    [{ price: b64("cheap") }, /"cheap" is not a number/],
  ])
    await expect(scoresOf(predictor, [instance])).rejects.toMatchObject(refused(400, message));
});

test("a bad request fails alone", async () => {
  const plain = await fit({ features: { price: { type: "number", transform: "none" } }, train: { steps: 1 } });
  const predictor = await openPredictor(plain);
  const requests = [ROWS, [{ item: 1 }, { price: 3e38 }], [{ price: "cheap" }], ROWS];
  const results = await Promise.allSettled(requests.map((instances) => scoresOf(predictor, instances)));
  expect(results[1].reason).toMatchObject(refused(400, /score of instance 1 is not finite/));
  expect(results[2].reason).toMatchObject(refused(400, /^instance 0, column "price": "cheap" is not a number/));
  const wanted = await expected(plain);
  for (const at of [0, 3]) expectClose(results[at].value, wanted);
});

test("limits refuse at once, and the queue empties again", async () => {
  const predictor = await openPredictor(exported, { maxQueue: 2, maxInstances: 200, maxBodyBytes: 1000 });
  const results = await Promise.allSettled([0, 1, 2].map(() => scoresOf(predictor)));
  expect(results.map(({ reason }) => reason?.status)).toEqual([undefined, undefined, 429]);
  await expect(scoresOf(predictor, makeRows(201, 1))).rejects.toMatchObject(refused(413, /201 instances.* 200/));
  await expect(predictor.predictJson(toJson({ instances: ROWS }))).rejects.toMatchObject(refused(413, /1000 B/));
  const history = { context: { tags: Array(60_000).fill(1) }, instances: Array(100).fill({ item: 1 }) };
  await expect(predictor.predict(history)).rejects.toMatchObject(refused(413, /4,000,000 ids/));
  expect(predictor.statistics.queued).toBe(0);
  expect((await scoresOf(predictor, makeRows(200, 1))).click).toHaveLength(200);
});

test("close answers what is under way, and refuses the rest", async () => {
  const predictor = await openPredictor(exported);
  const [underWay, closed] = [scoresOf(predictor, makeRows(2000, 1)), predictor.close()];
  await expect(scoresOf(predictor)).rejects.toMatchObject(refused(503, /closed/));
  expect((await underWay).click).toHaveLength(2000);
  await closed;
});

test.for([
  ["no path", () => [undefined], /name an export or a run/],
  ["a missing folder", () => [path()], /holds no model/],
  ["a file", () => [path("text")], /is a file/],
  ["following an export", () => [undefined, { follow: exported }], /`follow` takes a run/],
  ["no queue", () => [exported, { maxQueue: 0 }], /`maxQueue`.* from 1/],
  ["no threads", () => [exported, { threads: 0 }], /threads must be/],
  ["no threads for a run to come", () => [undefined, { follow: path(), threads: 0 }], /threads must be/],
])("opening refuses %s", async ([, args, message]) => {
  await expect(Predictor.open(...args())).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringMatching(message),
  });
});

test("recloom/serve scores without the training code or the readers of files, and lets the process end", () => {
  const [script, coverage] = [`${path()}.mjs`, path()];
  writeFileSync(
    script,
    `const { Predictor } = await import(${JSON.stringify(new URL("../../dist/serve/index.js", import.meta.url))});
     const predictor = await Predictor.open(${JSON.stringify(exported)});
     console.log((await predictor.predict({ instances: [{ item: 1 }] })).version);
     // The scoring thread runs from a joined file, so its parts are imported here to be seen one by one.
     for (const part of ["inference/open-model", "inference/opened-export", "serve/request/encoder", "serve/thread/batcher"])
       await import(${JSON.stringify(new URL("../../dist/", import.meta.url))} + part + ".js");`,
  );
  // V8's coverage lists every script of every thread.
  const env = { ...process.env, NODE_V8_COVERAGE: coverage };
  expect(execFileSync(process.execPath, [script], { env, encoding: "utf8" })).toBe("7\n");
  const modules = readdirSync(coverage).flatMap((name) =>
    JSON.parse(readFileSync(join(coverage, name), "utf8")).result.map(({ url }) => url),
  );
  expect(modules).toContainEqual(expect.stringMatching(/dist\/inference\/opened-export/));
  const unwanted =
    /dist\/(train|report|tools|cli|config|models\/(model|catalog)|data\/(dataset|paths|formats\/registry))|hyparquet|aws-sdk|hono/;
  expect(modules.filter((url) => unwanted.test(url))).toEqual([]);
});
