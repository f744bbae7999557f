import { beforeAll, expect, test } from "vitest";
import { exportModel, Predictor, recommend, similar, train } from "../../dist/index.js";
import { refusal } from "../checkpoint/support.js";
import { eventually, keepAsking, metricsOf, openPredictor, post, refused, startServer } from "../serve/support.js";
import { BOOKS, collect, EVENTS, eventsOf, historyOf, idsOf, library, popularIn } from "./support.js";

const { path, fit } = library();
const threads = 1;
const bookOf = (item) => BOOKS.find((book) => book.item === item);
const ask = (server, body, verb = ":recommend") => post(server, body, { path: `/v1/models/default${verb}` });

async function publish(modelDir, modelVersion = "1", exportDir = path()) {
  await exportModel({ modelDir, exportDir, modelVersion });
  return exportDir;
}

/** It needs `device` from the request and the books' columns from the catalogue, and has users and histories of its own. */
async function trainRanker(more = {}, features = {}) {
  const rows = eventsOf(300, 3).map((row, at) => ({ ...row, ...bookOf(row.item), ...more, click: at % 3 ? 0 : 1 }));
  const users = [...new Set(rows.map(({ user }) => user))].map((user, at) => ({ user, age: 20.5 + at }));
  const config = {
    data: { train: path(rows), label: "click", user: "user", item: "item", timestamp: "time" },
    features,
    model: { type: "din", hidden: [8], embedding_dim: 4 },
    optimizer: { sparse: { lr: 0.1 } },
    train: { batch_size: 50, epochs: 1, holdout: 0 },
  };
  config.data.join = [{ file: path(users) }];
  return (await train(config, { out: path(), threads })).out;
}

let run;
let ranker;
beforeAll(async () => {
  [{ out: run }, ranker] = [await fit({ model: { type: "sasrec" } }), await trainRanker()];
});

test("a known user, a history and nobody get their lists, within a filter and exclusions", async () => {
  const server = await startServer(await publish(run));
  const lists = await collect(recommend(run, undefined, { threads, k: 48 }));
  // These come together, and so share batches.
  const answers = await Promise.all(lists.map(({ user }, at) => server.predictor.recommend({ user, k: 1 + (at % 3) })));
  expect(answers.map(({ items }) => items)).toEqual(lists.map(({ items }, at) => items.slice(0, 1 + (at % 3))));

  const [{ user, items }] = lists;
  const known = await ask(server, { user });
  expect(known).toMatchObject({ status: 200, items: items.slice(0, 10), popular: false });
  expect(known.headers.get("recloom-version")).toBe("1");
  for (const body of [{ history: ["unheard of", ...historyOf(user)] }, { context: { user } }, { user, history: [] }])
    expect((await ask(server, body)).items).toEqual(known.items);
  const b64 = (text) => ({ b64: Buffer.from(text).toString("base64") });
  for (const body of [{ user: b64(user) }, { history: historyOf(user).map(b64) }])
    expect((await ask(server, body)).items).toEqual(known.items);
  expect(idsOf((await ask(server, { user, seen: true, k: 1000 })).items).sort()).toEqual(idsOf(BOOKS).sort());
  const other = await ask(server, { user, history: ["007"], k: 1000 });
  expect(other.items).toEqual((await ask(server, { history: ["007"], exclude: historyOf(user), k: 1000 })).items);

  const popular = popularIn(EVENTS);
  for (const body of ["", {}, { user: "nobody", history: ["nothing"] }, { user: null, filter: {}, k: null }]) {
    const answer = await ask(server, body);
    expect([answer.popular, idsOf(answer.items)]).toEqual([true, popular.slice(0, 10)]);
  }

  const [alike] = await collect(similar(run, "007", { threads, k: 48 }));
  for (const [body, all, verb] of [
    [{ user }, idsOf(items)],
    [{}, popular],
    [{ item: "007" }, idsOf(alike.similar), ":similar"],
  ]) {
    const allowed = all.filter((item) => /s[12]/.test(bookOf(item).shelf) && bookOf(item).tags.includes("t0"));
    const limits = { filter: { shelf: ["s1", "s2"], tags: "t0" }, exclude: [allowed[0], "unheard of"] };
    expect(idsOf((await ask(server, { ...body, ...limits }, verb)).items)).toEqual(allowed.slice(1));
  }
  expect(await server.predictor.similar({ item: "007" })).toEqual({ version: "1", items: alike.similar.slice(0, 10) });
  expect(await ask(server, { item: "unheard of" }, ":similar")).toMatchObject({ status: 200, items: [] });

  expect(await metricsOf(server)).toMatchObject({
    'recloom_lists_total{kind="popular"}': 5,
    'recloom_lists_total{kind="similar"}': 3,
  });
  const { metadata } = await (await fetch(`${server.url}/v1/models/default/metadata`)).json();
  expect(metadata.recommender).toMatchObject({ items: 48, filter_columns: expect.arrayContaining(["shelf"]) });
  expect(server.said).toEqual([]);
});

test("a wrong request is refused with its remedy", async () => {
  const server = await startServer(run, { strict: true });
  const many = Array(10_001).fill("x");
  for (const [body, status, error, verb] of [
    [{ k: 1001 }, 400, /from 1 to 1,000, not 1001/],
    [{ k: 2.5 }, 400, /whole number/],
    [{ k: "5" }, 400, /not a string/],
    [[], 400, /must be an object/],
    ["{", 400, /not JSON/],
    [{ users: "u1" }, 400, /did you mean "user"/],
    [{ user: ["u1", "u2"] }, 400, /^user, column "user"/],
    [{ history: "007" }, 400, /history must be a list/],
    [{ history: [{ item: "007" }] }, 400, /^history, column "item"/],
    [{ history: many }, 413, /limit of 10,000; send only the latest/],
    [{ exclude: many }, 413, /limit of 10,000; use a filter/],
    [{ filter: { shelf: many } }, 413, /limit of 10,000/],
    [{ filter: { colour: "red" } }, 400, /"colour".*name one of .*shelf/],
    [{ filter: { price: "cheap" } }, 400, /filter's column "price"/],
    [{ context: { devise: "desk" } }, 400, /no column "devise"/],
    [{ user: "x".repeat(2 ** 20) }, 413, /limit of 1 MiB/],
    [{}, 400, /names no item/, ":similar"],
    [{ instances: [{ user: "u1" }] }, 400, /use :recommend/, ":predict"],
    [{}, 404, /version "9"/, "/versions/9:recommend"],
  ])
    expect(await ask(server, body, verb)).toMatchObject({ status, error: expect.stringMatching(error) });
  await expect(server.predictor.recommend({ user() {} })).rejects.toMatchObject(refused(400, /plain values/));
});

test("a ranker gives the candidates the scores that it gives their whole rows", async () => {
  const options = { ranker, candidates: 12, context: ["device"] };
  const [ranked, plain, scorer] = await Promise.all([
    openPredictor(run, options),
    openPredictor(run),
    openPredictor(ranker),
  ]);
  for (const request of [
    { user: "u1" },
    { user: "u1", history: ["b9", "007"], filter: { shelf: ["s0", "s1"] } },
    { user: "nobody", k: 20 },
  ]) {
    const { user, history, k = 10 } = request;
    const candidates = await plain.recommend({ ...request, k: Math.max(12, k) });
    const { probabilities } = await scorer.predict({
      context: { user, device: "desk", item_history: history, item_positive_history: history },
      instances: idsOf(candidates.items).map(bookOf),
    });
    const items = candidates.items.map(({ item }, at) => ({ item, score: probabilities.get("click")[at] }));
    expect(await ranked.recommend({ ...request, context: { device: "desk" } })).toEqual({
      ...candidates,
      rankerVersion: scorer.model.version,
      items: items.sort((a, b) => b.score - a.score).slice(0, k),
    });
  }
  expect((await ranked.recommend({ filter: { shelf: [] } })).items).toEqual([]);
  expect(ranked.statistics).toMatchObject({ instances: 44 });
  expect((await ranked.drift()).instances).toBe(44);
  expect(ranked.said).toEqual([]);
  await expect(scorer.recommend()).rejects.toMatchObject(refused(400, /use :predict/));
});

test("a ranker that cannot score the candidates is refused at the start", { tags: ["slow"] }, async () => {
  const otherwise = await trainRanker({}, { price: { type: "id" } });
  for (const [model, options, message] of [
    [run, { ranker }, /a column that nothing supplies: device\. Name each/],
    [run, { ranker: otherwise, context: ["device"] }, /"price" with type = "id".*keeps it with type = "number"/],
    [run, { ranker: run }, /is a recommender/],
    [ranker, { ranker }, /is no recommender/],
    [run, { candidates: 5 }, /`candidates` is for a ranker/],
    [run, { ranker, candidates: 1001 }, /candidates/],
  ])
    await expect(Predictor.open(model, { threads, ...options })).rejects.toMatchObject(refusal(message));
});

test("both models are swapped under load, but for a ranker that needs more; a split goes by the user", {
  tags: ["slow"],
}, async () => {
  const [recommenders, rankers] = [await publish(run), await publish(ranker)];
  const split = { column: "user", percent: { trial: 50 } };
  const options = { ranker: rankers, context: ["device"], versionLabels: { trial: recommenders }, split };
  const server = await startServer(recommenders, options);
  const stop = keepAsking(async () => (await ask(server, { user: "u1", context: { device: "desk" } })).status, 1);
  await publish(run, "2", recommenders);
  await publish(ranker, "2", rankers);
  await publish(await trainRanker({ weather: 1.5 }, { weather: { type: "number" } }), "3", rankers);
  await eventually(async () => {
    const { headers } = await ask(server, {});
    expect([headers.get("recloom-version"), headers.get("recloom-ranker-version")]).toEqual(["2", "2"]);
    expect(server.said).toEqual([expect.stringMatching(/not serving .*3: .*nothing supplies: weather/)]);
  });
  expect(new Set(await stop())).toEqual(new Set([200]));
  const labelsOf = (requestOf) =>
    Promise.all(
      EVENTS.slice(0, 12).map(async ({ user }) => (await server.predictor.recommend(requestOf(user))).versionLabel),
    );
  const labels = await labelsOf((user) => ({ user }));
  expect(new Set(labels)).toEqual(new Set(["trial", undefined]));
  expect(await labelsOf((user) => ({ context: { user } }))).toEqual(labels);
});
