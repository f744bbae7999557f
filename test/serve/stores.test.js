// Every model through HTTP, every layout of tables through every store, and the stores' faults. The servers are real.

import { renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { isRecommender, MODEL_TYPES, modelEntry, resolveModel } from "../../dist/models/catalog.js";
import { exportModel } from "../../dist/tools/export.js";
import { startProxy } from "../storage/proxy.js";
import { skipRedis, startRedis } from "../support/redis.js";
import { newBucket, skipSeaweedfs } from "../support/seaweedfs.js";
import { eventually, expectClose, openPredictor, post, ROWS, scoresOf, startServer, workshop } from "./support.js";

const { fit, publish, expected, path } = workshop();
const TWO_LABELS = { data: { label: ["click", "buy"] } };
const withSequence = (type) => ({
  features: { tags: { type: "sequence", pooling: resolveModel({ type }).sequence_pooling } },
});
const MODELS = [
  ...MODEL_TYPES.filter((type) => type !== "custom" && !isRecommender(type)).map((type) => [
    type,
    {
      model: {
        type,
        ...(["dcnv2", "din"].includes(type) && { members: 2 }),
        ...(type === "twotower" && { groups: { item: ["item"] } }),
      },
      ...(["mmoe", "ple"].includes(type) && TWO_LABELS),
      ...(modelEntry(type).needsSequence && withSequence(type)),
    },
  ]),
  [
    "custom",
    { model: { type: "custom" } },
    { model: { build: (ops, { embeddings }) => ops.linear("logit", embeddings, 1) } },
  ],
  [
    "widedeep with two labels, a shared table and embeddings of several widths",
    {
      ...TWO_LABELS,
      model: { type: "widedeep" },
      features: {
        user: { type: "id", table: "both", dim: 3 },
        tags: { type: "ids", separator: "|", table: "both", dim: 3 },
      },
    },
  ],
];
/** A store sees only a model's tables: wide weights alone, embeddings alone, a sequence's, and a mixture. */
const TABLE_LAYOUTS = MODELS.filter(([name]) => /^(lr|dcnv2|din|widedeep with .*)$/.test(name));
const trained = new Map();

beforeAll(async () => {
  for (const [name, config, options] of MODELS) {
    const run = await fit(config, options);
    trained.set(name, { run, wanted: await expected(run) });
  }
});

async function overHttp(server, labels) {
  const { predictions } = await post(server, { instances: ROWS });
  return Object.fromEntries(labels.map((label) => [label, predictions.map((one) => one[label] ?? one)]));
}

test.for(MODELS)("%s scores the same from its run, its export and HTTP", async ([name]) => {
  const { run, wanted } = trained.get(name);
  const exported = await publish(run);
  const server = await startServer(exported);
  expectClose(await expected(exported), wanted);
  expectClose(await scoresOf(server.predictor), wanted);
  expectClose(await overHttp(server, Object.keys(wanted)), wanted);
});

describe.skipIf(skipRedis)("Redis", () => {
  const password = "hunter2-password";
  let redis;
  beforeAll(async () => {
    redis = await startRedis({ password });
    return redis.stop;
  });
  const toRedis = (run, version, options) => publish(run, version, { redis: { url: redis.url, password }, ...options });
  const UNAVAILABLE = { status: 503, error: expect.not.stringContaining(password) };

  test.for(TABLE_LAYOUTS)("%s scores the same", async ([name]) => {
    const { run, wanted } = trained.get(name);
    expectClose(await scoresOf(await openPredictor(await toRedis(run), { redis: { password } })), wanted);
  });

  test("an outage is 503 until Redis is back, and so are embeddings that have expired", async () => {
    const { run, wanted } = trained.get("dcnv2");
    const exported = await toRedis(run, "outage");
    const server = await startServer(exported, { redis: { password } });
    expectClose(await overHttp(server, ["click"]), wanted);
    await redis.cli("SAVE");
    await redis.kill();
    expect(await post(server, { instances: ROWS })).toMatchObject(UNAVAILABLE);
    expect((await fetch(`${server.url}/healthz`)).status).toBe(503);
    const late = await startServer(exported, { redis: { password } });
    expect(await post(late, { instances: ROWS })).toMatchObject(UNAVAILABLE);
    expect(late.said).toEqual([expect.stringMatching(/503 for now/)]);
    await redis.restart();
    for (const one of [server, late]) await eventually(async () => expectClose(await overHttp(one, ["click"]), wanted));
    expect((await fetch(`${server.url}/healthz`)).status).toBe(200);
    await redis.cli("FLUSHALL");
    expect(await post(server, { instances: ROWS })).toMatchObject({
      status: 503,
      error: expect.stringMatching(/expired/),
    });
  });

  test("an evicted block fails the requests that need it, and no others of their batch", async () => {
    const { run, wanted } = trained.get("dcnv2");
    await redis.cli("FLUSHALL");
    const predictor = await openPredictor(await toRedis(run, "evicted"), { redis: { password }, cacheMb: 0 });
    const keys = (await redis.cli("KEYS", "*")).split("\n").sort();
    const ask = () => Promise.allSettled(ROWS.map((row) => scoresOf(predictor, [row])));
    let partly = 0;
    for (const key of keys) {
      await redis.cli("RENAME", key, "aside");
      const results = await ask();
      await redis.cli("RENAME", "aside", key);
      for (const [at, { value, reason }] of results.entries()) {
        if (value) expectClose(value, { click: [wanted.click[at]] });
        else expect(reason.status).toBe(503);
      }
      if (new Set(results.map(({ status }) => status)).size === 2) partly++;
    }
    expect(partly).toBeGreaterThan(0);
  });

  test("a new version whose embeddings are gone is refused", async () => {
    const [old, next] = [trained.get("dcnv2"), trained.get("lr")];
    const [exportDir, staged] = [await publish(old.run, "1"), await toRedis(next.run, "2")];
    await redis.cli("FLUSHALL");
    const predictor = await openPredictor(exportDir, { redis: { password } });
    renameSync(join(staged, "2"), join(exportDir, "2"));
    await eventually(() => expect(predictor.said).toEqual([expect.stringMatching(/not serving .*2: .*expired/)]));
    expectClose(await scoresOf(predictor), old.wanted);
  });

  test("embeddings that export --follow pushes are served with their dense weights", async () => {
    // At the usual rates these scores soon reach 0 and 1, where one step's cannot be told from another's.
    const optimizer = { dense: { lr: 0.001 }, sparse: { lr: 0.005 } };
    const deltas = { optimizer, checkpoint: { delta_every_steps: 2, every_steps: 100 } };
    const [out, exportDir, stop] = [await fit(deltas), path(), new AbortController()];
    const options = { modelDir: out, exportDir, modelVersion: "live", follow: true, signal: stop.signal };
    const following = exportModel({ ...options, redis: { url: redis.url, password } }).catch(() => {});
    onTestFinished(() => {
      stop.abort();
      return following;
    });
    const predictor = await eventually(() => openPredictor(exportDir, { redis: { password } }));
    const wanted = { 10: await expected(out) };
    const afterSave = async ({ step, path }) => {
      wanted[step] = await expected(path);
      expect(() => expectClose(wanted[step], wanted[step - 2])).toThrow();
      for (let served; served !== step; await setTimeout(10)) {
        const scores = await scoresOf(predictor);
        served = predictor.model.step;
        expectClose(scores, wanted[served]);
      }
    };
    await fit({ ...deltas, train: { steps: 16 } }, { out, resume: true, hooks: { afterSave } });
    expect(predictor.model).toMatchObject({ version: "live", step: 16 });
  });
});

describe.skipIf(skipSeaweedfs)("S3", () => {
  let [bucket, proxy] = [];
  beforeAll(async () => {
    bucket = await newBucket();
    // Other files use the server too, so it is the way to it that the last test takes away.
    proxy = await startProxy(bucket.env.AWS_ENDPOINT_URL, (_, __, forward) => forward());
    const env = { ...bucket.env, AWS_ENDPOINT_URL: proxy.endpoint, AWS_ENDPOINT_URL_S3: proxy.endpoint };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    return proxy.stop;
  });
  const toBucket = (run) => publish(run, "1", { oss: { path: `${bucket.url}/rows` } });

  test.for(TABLE_LAYOUTS)("%s scores the same", async ([name]) => {
    const { run, wanted } = trained.get(name);
    expectClose(await scoresOf(await openPredictor(await toBucket(run))), wanted);
  });

  test("an export folder in the bucket is watched, and its embeddings are 503 once the bucket is gone", {
    tags: ["slow"],
  }, async () => {
    const [old, next] = [trained.get("dcnv2"), trained.get("lr")];
    const exportDir = await publish(old.run, "1", { exportDir: `${bucket.url}/exports` });
    const predictor = await openPredictor(exportDir, { cacheMb: 0 });
    expectClose(await scoresOf(predictor), old.wanted);
    await publish(next.run, "2", { exportDir });
    await eventually(() => expect(predictor.model.version).toBe("2"));
    expectClose(await scoresOf(predictor), next.wanted);
    proxy.stop();
    await expect(scoresOf(predictor)).rejects.toMatchObject({ status: 503 });
  });
});
