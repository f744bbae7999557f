import { rmSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { exportModel, inspect, Predictor, serve } from "../../dist/index.js";
import { fit, resume, scores, stateOf } from "../checkpoint/support.js";
import { expectClose } from "../native/support.js";
import { skipRedis, startRedis } from "../support/redis.js";
import { configOf, csvOf, joinAll, jsonLinesOf, leftJoin, tables, USERS, VIDEOS } from "./support.js";

const PATIENT = { timeout: 30_000, interval: 20 };
const OLDER = USERS.map((user) => ({ ...user, age: 70.5 }));
const withoutLabel = (rows) => rows.map(({ click, ...row }) => row);

async function open(model, options) {
  const predictor = await Predictor.open(model, { threads: 1, ...options });
  onTestFinished(() => predictor.close());
  return async (rows) => (await predictor.predict({ instances: withoutLabel(rows) })).probabilities.get("click");
}

test("the export and HTTP give the scores of a model of the joined table, from the keys alone", async () => {
  const { file, rows, log, join, out } = tables();
  await fit(configOf(log, join), out);
  const flat = file("flat.csv", csvOf(joinAll(rows)));
  await fit(configOf(flat), file("flat"));
  for (const path of join) rmSync(path, { recursive: true });
  await exportModel({ modelDir: out, exportDir: file("exported") });
  const expected = await scores(file("flat"), flat);
  expectClose(await scores(file("exported"), log), expected, 1e-6);
  expect((await inspect(file("exported"), { verify: true })).inputs).toEqual((await inspect(out)).inputs);

  const server = await serve(file("exported"), { port: 0, host: "127.0.0.1", threads: 1 });
  onTestFinished(() => server.close());
  const call = async (path, body) =>
    fetch(`${server.url}${path}`, body && { method: "POST", body: JSON.stringify(body) });
  const ask = async (body) => (await (await call("/v1/models/default:predict", body)).json()).predictions;
  expectClose(await ask({ instances: withoutLabel(rows) }), expected, 1e-6);
  const unknown = joinAll(rows).filter(({ genre }) => genre === null).length;
  expect(await (await call("/metrics")).text()).toContain(`recloom_unknown_keys_total{table="videos"} ${unknown}\n`);
  const { metadata } = await (await call("/v1/models/default/metadata")).json();
  const { inputs } = metadata.signature_def.signature_def.serving_default;
  expect(Object.keys(inputs)).toEqual(["user_id", "video_id", "tab"]);
  expect(metadata.features).toContainEqual(expect.objectContaining({ name: "fans", source: "authors" }));

  // An empty list is a value of the request's own, and null is none.
  const context = { user_id: "u3", tab: "tab1", age: 50 };
  const instances = [{ video_id: 101, likes: [] }, { video_id: 102, likes: null, author_id: 7004 }, { video_id: 103 }];
  const whole = joinAll(instances.map((instance) => ({ ...context, ...instance })));
  expectClose(await ask({ context, instances }), await scores(file("flat"), whole), 1e-6);
});

test("a side table's dates, vectors, texts and weighted lists reach training and requests", async () => {
  const { file, rows, log, out } = tables();
  const videos = VIDEOS.map(({ video_id }, at) => ({
    video_id,
    uploaded: `2024-03-${10 + at}`,
    look: at === 3 ? null : [at / 8, -0.25, 1.5 - at / 16],
    title: `the story of cat number ${at % 4} and her many friends`,
    topics: `t${at % 5}:0.5|t${at % 3}:1.25`,
  }));
  const features = {
    uploaded: { type: "time" },
    look: { type: "vector" },
    title: { type: "text" },
    topics: { weighted: true },
  };
  const flat = file("flat.jsonl", jsonLinesOf(leftJoin(rows, videos, "video_id")));
  await fit(configOf(log, [file("rich.jsonl", jsonLinesOf(videos))], { features }), out);
  await fit(configOf(flat, undefined, { features }), file("flat"));
  expect(await stateOf(out)).toEqual(await stateOf(file("flat")));
  const asked = rows.map((row, at) => (at % 4 === 0 ? { ...row, look: [1, 2, 3], title: "a dog" } : row));
  expectClose(await (await open(out))(asked), await scores(file("flat"), leftJoin(asked, videos, "video_id")), 1e-6);
});

test("a side table's titles are text however often the log repeats them, and its times are never the present", async () => {
  const { file, rows, out } = tables();
  const log = file("all.csv", csvOf(rows.map((row, at) => ({ ...row, video_id: 100 + (at % 40) }))));
  const videos = Array.from({ length: 40 }, (_, at) => ({
    video_id: 100 + at,
    title: `the ${["old", "new", "lost", "last", "first"][at % 5]} story of ${"abcdefgh"[at % 8]}`,
    uploaded: new Date(Date.UTC(2024, 2, 1, 7 * at)).toISOString(),
  }));
  await fit(configOf(log, [file("videos.csv", csvOf(videos))], { features: { uploaded: { parts: ["hour"] } } }), out);
  const { features } = (await inspect(out)).inputs;
  expect(features).toContainEqual({ name: "title", description: "text", source: "videos" });
  const unknown = { ...rows[0], video_id: 999 };
  const atEachHour = Array.from({ length: 24 }, (_, hour) => ({ ...unknown, uploaded: Date.UTC(2024, 2, 1, hour) }));
  const [untimed, ...timed] = await (await open(out))([unknown, ...atEachHour]);
  expect(timed).not.toContain(untimed);
});

test("a side table's parallel list is filled in only beside the table's own items", async () => {
  const { file, rows, log, out } = tables();
  const users = USERS.map(({ user_id }, at) => ({ user_id, seen: [at % 5, 9], kinds: [`k${at % 3}`, "k9"] }));
  const features = { seen: { type: "sequence" }, kinds: { type: "sequence", parallel_to: "seen" } };
  await fit(configOf(log, [file("seen.jsonl", jsonLinesOf(users))], { features }), out);
  const ask = await open(out);
  const scoresWith = (...own) => ask(own.map((lists) => ({ ...rows[0], user_id: "u1", ...lists })));
  const found = await scoresWith({ seen: [1, 9] }, { seen: [2, 3] });
  expect(found).toEqual(await scoresWith({}, { seen: [2, 3], kinds: [] }));
  expect(found[1]).not.toBe((await scoresWith({ seen: [2, 3], kinds: users[1].kinds }))[0]);
});

test("an export and a followed run bring a newer table to a server", async () => {
  const { file, rows, log, join, out } = tables();
  await fit(configOf(log, join), out);
  const expected = await scores(out, file("flat.csv", csvOf(joinAll(rows, { users: OLDER }))));
  const newer = file("users-2.csv", csvOf(OLDER));
  await exportModel({ modelDir: out, exportDir: file("exported"), join: [newer] });
  expectClose(await scores(file("exported"), log), expected, 1e-6);

  const ask = await open(undefined, { follow: out });
  expectClose(await ask(rows), await scores(out, log), 1e-6);
  await resume({ data: { join: [{ file: newer }] } }, out);
  await vi.waitFor(async () => expectClose(await ask(rows), expected, 1e-6), PATIENT);
});

describe.skipIf(skipRedis)("with the embeddings in Redis", () => {
  test("a follower adds a version for a newer table, and for a new column", { tags: ["slow"] }, async () => {
    const { file, rows, log, join, out } = tables();
    const redis = await startRedis();
    const [stop, said] = [new AbortController(), []];
    await fit(configOf(log, join), out);
    const options = { redis: { url: redis.url }, follow: true, signal: stop.signal, log: (line) => said.push(line) };
    const following = exportModel({ modelDir: out, exportDir: file("exported"), ...options });
    onTestFinished(() => {
      stop.abort();
      return following.finally(redis.stop);
    });
    await vi.waitFor(() => expect(said).toContain("Following the run."), PATIENT);
    const ask = await open(file("exported"));
    expectClose(await ask(rows), await scores(out, log), 1e-6);
    file("users.csv", csvOf(OLDER));
    await resume({ train: { epochs: 3 } }, out);
    const expected = await scores(out, log);
    await vi.waitFor(async () => expectClose(await ask(rows), expected, 1e-6), PATIENT);
    expect((await inspect(file("exported"))).versions).toHaveLength(2);

    const colored = rows.map((row) => ({ ...row, color: `c${row.click}` }));
    await resume({ data: { train: file("day-2.csv", csvOf(colored)) } }, out);
    const grown = await scores(out, file("day-2.csv"));
    await vi.waitFor(async () => expectClose(await ask(colored), grown, 1e-6), PATIENT);
  });
});
