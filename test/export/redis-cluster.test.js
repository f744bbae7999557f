/** @module-tag slow */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Router } from "../../dist/export/stores/redis/router.js";
import { slotOf } from "../../dist/export/stores/redis/slots.js";
import { exportModel, inspect } from "../../dist/index.js";
import { refusal } from "../checkpoint/support.js";
import { skipRedis, startRedisCluster } from "../support/redis.js";
import { scratch } from "../support/run.js";
import {
  allScores,
  expectedEmbeddings,
  followCopy,
  idsOf,
  openStore,
  PATIENT,
  sharedScratch,
  trainChain,
  unavailable,
} from "./support.js";

const PASSWORD = "cluster secret";
const STEPS = [40, 45, 50, 55, 60, 65, 70];

describe.skipIf(skipRedis)("embeddings in Redis Cluster", () => {
  const shared = sharedScratch();
  const expected = {};
  let [cluster, run, few, ids, out, redis] = [];

  beforeAll(async () => {
    cluster = await startRedisCluster({ password: PASSWORD });
    ({ run, few } = await trainChain(shared));
    redis = { url: cluster.url, password: PASSWORD, timeoutSeconds: 60 };
    ids = await idsOf(run, STEPS);
    for (const step of STEPS) expected[step] = await expectedEmbeddings(run, step, ids);
  });
  afterAll(() => cluster?.stop());
  beforeEach(async () => {
    for (const node of cluster.primaries) await node.cli("flushall");
    out = scratch().file("out");
  });

  const exported = (options, own) =>
    exportModel({ modelDir: run, exportDir: out, redis: { ...redis, ...own }, ...options });
  const keys = async (pattern) =>
    (await Promise.all(cluster.primaries.map((node) => cluster.keysAt(node, pattern)))).flat();

  async function holderOf(key) {
    for (const node of cluster.primaries) if ((await cluster.keysAt(node)).includes(key)) return node;
  }

  /** Without a cache, so that every read goes to every node. */
  async function reader(cacheMb = 0) {
    const { store, embeddingsOf } = await openStore(out, { redis, cacheMb });
    onTestFinished(() => store.close());
    return () => embeddingsOf(ids);
  }

  /** Reads until the test ends, and checks each result against its step. `reaches` waits for a step, or a failure. */
  async function keepReading() {
    let [latest, failure, isOver] = [];
    const loops = [await reader(), await reader(1)].map(async (read, at) => {
      for (; !isOver && !failure; await setTimeout(150)) {
        const result = await read().catch((error) => error);
        if (JSON.stringify(result) !== JSON.stringify(expected[result.step]))
          failure = result.message ?? `step ${result.step}`;
        if (at === 0) latest = result.step;
      }
    });
    onTestFinished(async () => {
      isOver = true;
      await Promise.all(loops);
    });
    return async (step) => {
      latest = undefined;
      await vi.waitUntil(() => failure || latest === step, PATIENT);
      expect(failure).toBeUndefined();
    };
  }

  test("a key's slot is the one that Redis computes", async () => {
    for (const key of ["123456789", "recloom:m:1:head", "a{b}c", "a{}{b}", "a{{b}}", "a}{b", "{recloom:m:1:head}:x"])
      expect(slotOf(key), key).toBe(Number(await cluster.primaries[0].cli("cluster", "keyslot", key)));
  });

  test("an export is spread over the nodes, scores as its run does, and replaces its keys without a trace", async () => {
    await exported({ modelVersion: "1" });
    const all = await keys();
    for (const node of cluster.primaries) expect((await cluster.keysAt(node, "*:0:*")).length).toBeGreaterThan(0);
    // Any node leads to the others.
    const access = { redis: { ...redis, url: cluster.primaries[2].url } };
    expect(await allScores(out, few, { access })).toEqual(await allScores(run, few));
    await inspect(out, { verify: true, access });
    await exported({ modelVersion: "1", clearExport: true }, { expireHours: 0, batchSize: 1 });
    expect([(await keys()).length, await (await reader())()]).toEqual([all.length, expected[70]]);
  });

  test("a cluster has no other database, and one full node refuses the export", async () => {
    await expect(exported({}, { url: `${cluster.url}/1` })).rejects.toMatchObject(refusal(/no such database/));
    const full = cluster.primaries[1];
    await full.cli("config", "set", "maxmemory-policy", "volatile-lru", "maxmemory", "1");
    onTestFinished(() => full.cli("config", "set", "maxmemory", "0"));
    await expect(exported()).rejects.toThrow(`redis://${full.url} would be out of memory`);
    expect([await keys(), existsSync(out)]).toEqual([[], false]);
  });

  test("a node that has too many clients is not taken for a single server", async () => {
    await exported();
    const read = await reader();
    const [host, port] = cluster.url.split(":");
    const admin = connect(Number(port), host);
    onTestFinished(() => admin.destroy());
    const send = (command) => {
      admin.write(`${command}\r\n`);
      return once(admin, "data");
    };
    await send(`AUTH "${PASSWORD}"`);
    await send("CONFIG SET maxclients 1");
    const refused = await read().catch((error) => error);
    await send("CONFIG SET maxclients 1000");
    expect(refused).toMatchObject(unavailable(/too many clients|cannot reach/));
    expect(await read()).toEqual(expected[70]);
  });

  test("a follower's deltas and bases reach readers whole, while slots move", async () => {
    const { reach, said } = await followCopy(run, exported);
    const reaches = await keepReading();
    const moved = async (pattern, midway) => {
      const [key] = await keys(pattern);
      const from = await holderOf(key);
      await cluster.moveSlot(
        key,
        from,
        cluster.primaries.find((node) => node !== from),
        midway,
      );
    };
    await moved("*:0:1", () => reaches(40));
    reach(45);
    await reaches(45);
    // The follower has to wait for these slots, and the readers do not.
    await moved("*:head", () => reaches(45).then(() => reach(55)));
    await reaches(55);
    await moved("*:0:2", () => reaches(55).then(() => reach(65)));
    await reaches(65);
    reach(70);
    await reaches(70);
    expect(said.join()).not.toMatch(/lost|Cannot/);
  });

  test("a follower that dies between the head and its shards leaves a whole step", async () => {
    const { reach, end } = await followCopy(run, (options) => exported({ ...options, modelVersion: "1" }));
    const { send } = Router.prototype;
    let shards = 0;
    const spy = vi.spyOn(Router.prototype, "send").mockImplementation(function (key, ...commands) {
      const isLost = key.endsWith(":updates") && commands[0][0] === "EVAL" && shards++ % 2 === 0;
      return isLost ? Promise.reject(new Error("killed")) : send.call(this, key, ...commands);
    });
    onTestFinished(() => spy.mockRestore());
    const cached = await reader(1);
    await cached();
    reach(45);
    await vi.waitUntil(() => shards > 0, PATIENT);
    await end();
    expect((await keys("*:next")).length).toBeGreaterThan(0);
    expect([await (await reader())(), await cached()]).toEqual([expected[45], expected[45]]);
    // A staged block that is lost is not replaced by the one before it.
    const [staged] = await keys("*:next");
    await (await holderOf(staged)).cli("del", staged);
    await expect((await reader())()).rejects.toMatchObject(unavailable(/partly lost/));
    spy.mockRestore();
    await exported({ modelVersion: "1", clearExport: true });
    expect(await keys("*:next")).toEqual([]);
  });

  test("a shard that has fallen behind is never read, and a follower mends it", async () => {
    const { reach, heard, end } = await followCopy(run, exported);
    for (const step of [45, 50]) {
      reach(step);
      await heard(new RegExp(`Pushed model.delta-${step}`));
    }
    const setBack = async () => {
      const counter = (await keys("*:0:0"))[0].replace(/0:0$/, "updates");
      await (await holderOf(counter)).cli("set", counter, "-2");
    };
    await setBack();
    await heard(/lost embeddings/);
    const read = await reader();
    await vi.waitFor(async () => expect(await read()).toEqual(expected[50]), PATIENT);
    await end();
    await setBack();
    await expect(read()).rejects.toMatchObject(unavailable(/partly lost/));
  });

  test("no read fails while the node that the export names is killed and replaced, and the follower goes on", async () => {
    const [primary] = cluster.primaries;
    const replica = await cluster.addReplica(primary);
    const { reach, heard } = await followCopy(run, exported);
    const reaches = await keepReading();
    reach(45);
    await heard(/Pushed model.delta-45/);
    const offset = async (node) => /master_repl_offset:(\d+)/.exec(await node.cli("info", "replication"))[1];
    await vi.waitUntil(async () => (await offset(primary)) === (await offset(replica)), PATIENT);
    await reaches(45);
    await primary.kill();
    await reaches(45);
    reach(50);
    await cluster.failOver(primary, replica);
    await reaches(50);
    reach(70);
    await reaches(70);
  });
});
