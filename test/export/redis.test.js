import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { inspect } from "../../dist/index.js";
import { openStorage } from "../../dist/storage/open.js";
import { exportModel } from "../../dist/tools/export.js";
import { plainConfig } from "../checkpoint/clicks.js";
import { fingerprint, fit, refusal } from "../checkpoint/support.js";
import { skipRedis, startRedis } from "../support/redis.js";
import { recloom, scratch, start } from "../support/run.js";
import {
  expectedEmbeddings,
  followCopy,
  idsOf,
  openStore,
  PATIENT,
  sharedScratch,
  trainChain,
  unavailable,
} from "./support.js";

const PASSWORD = "pa55 wörd/@:";
const STEPS = [40, 45, 50, 55, 60, 65, 70];

describe.skipIf(skipRedis)("embeddings in Redis", () => {
  const shared = sharedScratch();
  const expected = {};
  let [server, run, ids, out, redis] = [];

  beforeAll(async () => {
    [server, { run }] = await Promise.all([startRedis({ password: PASSWORD, tls: true }), trainChain(shared)]);
    redis = { url: server.url, password: PASSWORD, timeoutSeconds: 60 };
    ids = await idsOf(run, STEPS);
    for (const step of STEPS) expected[step] = await expectedEmbeddings(run, step, ids);
  });
  afterAll(() => server?.stop());
  beforeEach(async () => {
    await server.cli("flushall");
    out = scratch().file("out");
  });

  const exported = (own, options) =>
    exportModel({ modelDir: run, exportDir: out, redis: { ...redis, ...own }, ...options });
  const keys = async (pattern = "*") => (await server.cli("keys", pattern)).split("\n").filter(Boolean).sort();
  const lifetimes = async () =>
    (
      await server.cli(
        "eval",
        "local t = {} for i, key in ipairs(redis.call('keys', '*')) do t[i] = redis.call('pttl', key) end return t",
        "0",
      )
    )
      .split("\n")
      .map(Number);

  async function reader(path, access) {
    const { store, embeddingsOf } = await openStore(path, { redis, ...access });
    onTestFinished(() => store.close());
    return () => embeddingsOf(ids);
  }

  test("the command writes embeddings that expire, says when, and lets the password reach nothing", async () => {
    const url = `redis://:${encodeURIComponent(PASSWORD)}@${server.url}`;
    const { code, stdout, stderr } = await recloom([
      ...["export", "--model_dir", run, "--export_dir", out, "--redis_url", url, "--redis_embedding_version", "v1"],
      ...["--redis_threads", "3", "--redis_batch_size", "4", "--verbose"],
    ]);
    expect(code, stderr).toBe(0);
    expect(Date.parse(/expire at (\S+)\./.exec(stdout)[1]) / 3.6e6).toBeCloseTo(Date.now() / 3.6e6 + 24, 1);
    for (const left of await lifetimes()) expect(left / 3.6e6).toBeCloseTo(24, 1);
    expect(await keys("recloom:run:v1:*")).toEqual(await keys());
    expect(readdirSync(join(out, "v1")).filter((name) => name.startsWith("table"))).toEqual([]);
    const files = Object.keys(fingerprint(out)).map((name) => readFileSync(join(out, name), "utf8"));
    expect([stdout, stderr, ...files].join()).not.toContain("pa55");
    expect(await (await reader(out))()).toEqual(expected[70]);
  });

  test("versions stand side by side, and one is replaced only with clear_export", async () => {
    const early = await exported({ embeddingVersion: "a", expireHours: 0 }, { checkpoint: 45 });
    const late = await exported({ embeddingVersion: "b", expireHours: 0 }, { checkpoint: 65 });
    const [readEarly, readLate] = [await reader(early.path), await reader(late.path, { cacheMb: 0.004 })];
    expect([await readEarly(), await readLate(), await readLate()]).toEqual([expected[45], expected[65], expected[65]]);
    expect([early.expires_at, ...new Set(await lifetimes())]).toEqual([null, -1]);

    const again = (options) => exported({ embeddingVersion: "a" }, { exportDir: scratch().file("other"), ...options });
    const count = (await keys()).length;
    await again({ checkpoint: 45 });
    await expect(again()).rejects.toMatchObject(refusal(/holds other embeddings, of step 45/));
    expect([await readEarly(), (await keys()).length]).toEqual([expected[45], count]);
    await again({ clearExport: true });
    await expect(readEarly()).rejects.toMatchObject(unavailable(/replaced/));
  });

  test("write_kv 0 writes only the folder, for embeddings that are there or will be", async () => {
    const said = [];
    const own = { embeddingVersion: "v", writeKv: false };
    const read = await reader((await exported(own, { modelVersion: "1", log: (line) => said.push(line) })).path);
    expect([await keys(), said]).toEqual([[], [expect.stringMatching(/holds no embeddings yet/)]]);
    await expect(read()).rejects.toMatchObject(unavailable(/never been written/));
    await exported({ embeddingVersion: "v" });
    const before = await keys();
    const second = await reader((await exported(own, { modelVersion: "2" })).path);
    expect([await read(), await second(), await keys()]).toEqual([expected[70], expected[70], before]);
  });

  test("write_kv 0 needs no Redis, and says that it checked nothing", async () => {
    const said = [];
    await server.kill();
    await exported({ writeKv: false }, { log: (line) => said.push(line) }).finally(server.restart);
    expect([said, readdirSync(out).length]).toEqual([[expect.stringMatching(/not checked: cannot reach/)], 1]);
  });

  test("exports of one second into different folders get versions of their own", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => vi.useRealTimers());
    const [first, second] = [
      await exported(),
      await exported({}, { exportDir: scratch().file("other"), checkpoint: 45 }),
    ];
    expect(second.version - first.version).toBe(1);
    expect([await (await reader(first.path))(), await (await reader(second.path))()]).toEqual([
      expected[70],
      expected[45],
    ]);
  });

  test("TLS checks the server's certificate", async () => {
    await expect(exported({ url: server.tlsUrl })).rejects.toMatchObject(refusal(/certificate.*`redis.caFile`/));
    const { path } = await exported({ url: `${server.tlsUrl}/2`, caFile: server.caFile });
    const flags = ["--redis_passwd", PASSWORD, "--redis_ca_file", server.caFile, "--redis_timeout", "60"];
    const [scored, verified] = await Promise.all([
      // A script leaves a flag empty where it wants the export's own setting.
      recloom(["predict", path, shared("few.csv"), "--redis_url=", ...flags]),
      recloom(["inspect", out, "--verify", ...flags]),
    ]);
    expect(scored.stdout.split("\n"), scored.stderr).toHaveLength(202);
    expect(verified.stdout, verified.stderr).toMatch(/match their checksums, and so do the embeddings/);
    vi.stubEnv("RECLOOM_REDIS_PASSWD", PASSWORD);
    onTestFinished(() => vi.unstubAllEnvs());
    expect(await (await reader(path, { redis: { caFile: server.caFile, timeoutSeconds: 60 } }))()).toEqual(
      expected[70],
    );
    expect(await keys()).toEqual([]);
  });

  test("a wrong password or address is named, not shown, and leaves no folder", async () => {
    for (const [own, pattern] of [
      [{ password: "wr0ng" }, /password.*WRONGPASS/],
      [{ password: undefined }, /password.*NOAUTH/],
      [{ url: `http://:wr0ng@${server.url}` }, /`redis.url` is not host:port/],
      [{ url: `wr0ng@${server.url}`, password: undefined }, /no password/],
      [{ url: `${server.url}/999` }, /no such database/],
    ]) {
      const error = await exported(own, { exportDoneFile: "done" }).catch((thrown) => thrown);
      expect(error).toMatchObject(refusal(pattern));
      expect([error.stack.includes("wr0ng"), existsSync(out)]).toEqual([false, false]);
    }
  });

  test("embeddings that are evicted while others are written fail the export", async () => {
    const [host, port] = server.url.split(":");
    const env = { ...process.env, REDISCLI_AUTH: PASSWORD };
    const onProgress = ({ done, total }) =>
      done === total && execFileSync("redis-cli", ["-h", host, "-p", port, "flushall"], { env });
    await expect(exported({ threads: 1, batchSize: 1 }, { onProgress })).rejects.toThrow(/evicted embeddings/);
    expect([await keys(), existsSync(out)]).toEqual([[], false]);
  });

  test("a Redis that is full fails the export, which can be run again", async () => {
    await server.cli("config", "set", "maxmemory", "1");
    const failure = await exported({ embeddingVersion: "v" }).catch((error) => error);
    await server.cli("config", "set", "maxmemory", "0");
    expect([failure.message, await keys(), existsSync(out)]).toEqual([
      expect.stringMatching(/out of memory/),
      [],
      false,
    ]);
    expect(await (await reader((await exported({ embeddingVersion: "v" })).path))()).toEqual(expected[70]);
  });

  async function limitMemory(policy, free) {
    const used = Number(/^used_memory:(\d+)/m.exec(await server.cli("info", "memory"))[1]);
    await server.cli("config", "set", "maxmemory-policy", policy, "maxmemory", String(used + free));
    onTestFinished(() => server.cli("config", "set", "maxmemory-policy", "noeviction", "maxmemory", "0"));
  }

  const LARGE = { model: { embedding_dim: 512, bottom: [] }, train: { batch_size: 1000, steps: 1 } };
  let large;
  /** A run with about 1.5 MB of embeddings. */
  async function largeRun() {
    large ??= await fit(plainConfig(shared("clicks.csv"), LARGE), shared("large"));
    return large.out;
  }

  test.each(["volatile-lru", "allkeys-random"])(
    "under %s an export that does not fit is refused before it evicts a live model, and one that fits is written",
    async (policy) => {
      const live = await reader((await exported({ embeddingVersion: "live" })).path, { cacheMb: 0 });
      const [before, modelDir] = [await keys(), await largeRun()];
      await limitMemory(policy, 2 ** 20);
      await expect(exported({ embeddingVersion: "new" }, { modelDir })).rejects.toMatchObject({
        name: "RunError",
        message: expect.stringMatching(
          new RegExp(`need .* MiB there, and .* are free, so under ${policy} it would evict`),
        ),
      });
      expect([await keys(), await live(), readdirSync(out)]).toEqual([before, expected[70], ["live"]]);
      await limitMemory(policy, 4 * 2 ** 20);
      await exported({ embeddingVersion: "new" }, { modelDir });
      expect(await live()).toEqual(expected[70]);
    },
  );

  test("room that another writer takes meanwhile stops the export, and so do that writer's evictions", async () => {
    const [host, port] = server.url.split(":");
    const env = { ...process.env, REDISCLI_AUTH: PASSWORD };
    const cli = (...words) => execFileSync("redis-cli", ["-h", host, "-p", port, ...words], { env });
    const fill = (key, megabytes) => cli("setrange", key, String(megabytes * 2 ** 20), "x");
    const meanwhile = (act) => ({ onProgress: vi.fn().mockImplementationOnce(act) });
    await limitMemory("allkeys-lru", 2.875 * 2 ** 20);
    await expect(
      exported(
        {},
        meanwhile(() => fill("other", 2)),
      ),
    ).rejects.toThrow(/would be out of memory/);
    expect(await keys()).toEqual(["other"]);
    await server.cli("flushall");
    const evict = () => [fill("other", 4), cli("ping")];
    await expect(exported({}, meanwhile(evict))).rejects.toThrow(/evicted 1 key while the embeddings were written/);
    expect([await keys(), existsSync(out)]).toEqual([[], false]);
  });

  test("a follower waits for room, and its readers keep the step that they have", async () => {
    const { reach, heard } = await follow();
    const read = await reader(out, { cacheMb: 0 });
    await limitMemory("volatile-lru", 2 ** 18);
    reach(45);
    await heard(/will try again: .*would be out of memory/);
    expect(await read()).toEqual(expected[40]);
    await server.cli("config", "set", "maxmemory", "0");
    await heard(/Pushed model.delta-45/);
    expect(await read()).toEqual(expected[45]);
  });

  test("a server that forbids scripts is named as such before anything is written, and can still be read", async () => {
    const renamed = await startRedis({ more: ["--rename-command", "EVAL", ""] });
    onTestFinished(renamed.stop);
    await server.cli("acl", "setuser", "plain", "on", ">secret", "~*", "+@all", "-@scripting", "-cluster");
    const plain = { url: `redis://plain@${server.url}`, password: "secret" };
    for (const own of [plain, { ...plain, expireHours: 0 }, { url: renamed.url, password: undefined }])
      await expect(exported(own)).rejects.toMatchObject(refusal(/forbids scripts .* allow this user EVAL/));
    expect([await keys(), await renamed.cli("dbsize"), existsSync(out)]).toEqual([[], "0", false]);
    expect(await (await reader((await exported()).path, { redis: plain }))()).toEqual(expected[70]);
  });

  test("a user who may not ask for the free memory gets a warning", async () => {
    await server.cli("acl", "setuser", "careful", "on", ">secret", "~recloom:*", "+@all", "-@dangerous");
    const said = [];
    await exported({ url: `redis://careful@${server.url}`, password: "secret" }, { log: (line) => said.push(line) });
    expect(said).toEqual([expect.stringMatching(/does not tell its free memory.*allow this user INFO/)]);
  });

  test("a silent Redis times out", async () => {
    await server.cli("client", "pause", "60000", "write");
    const failure = await exported({ timeoutSeconds: 0.2 }).catch((error) => error);
    await server.cli("client", "unpause");
    expect(failure).toMatchObject({ name: "RunError", message: expect.stringMatching(/within 0.2 s/) });
  });

  test("a block that is lost, damaged or another's is never read as zeros", async () => {
    const { path } = await exported();
    const verify = () => inspect(path, { verify: true, access: { redis } });
    await verify();
    const [one, other] = await keys("*:0:?");
    for (const [command, pattern] of [
      [["setrange", one, "20", "wrong"], /damaged/],
      [["copy", other, one, "replace"], /damaged/],
      [["del", one], /evicted/],
    ]) {
      await server.cli(...command);
      await expect((await reader(path))()).rejects.toMatchObject(unavailable(pattern));
      await expect(verify()).rejects.toMatchObject(unavailable(pattern));
    }
  });

  test("a reader with every embedding in its cache still notices an outage and expiry, and recovers", async () => {
    const read = await reader((await exported()).path);
    await read();
    await server.cli("save");
    await server.kill();
    await expect(read()).rejects.toMatchObject(unavailable(/cannot reach/));
    await server.restart();
    expect(await read()).toEqual(expected[70]);
    await server.cli("pexpire", ...(await keys("*:head")), "0");
    await expect(read()).rejects.toMatchObject(unavailable(/expired/));
  });

  const follow = (own) => followCopy(run, (options) => exported(own, options));

  test("a follower pushes deltas, removals and bases, and no read sees half of one", { tags: ["slow"] }, async () => {
    const { reach, heard, said } = await follow({ batchSize: 2 });
    const seen = new Set();
    const readers = [await reader(out), await reader(out, { cacheMb: 0.004 })];
    const readUntil = async (step, read) => {
      for (let result; result?.step !== step; seen.add(result.step)) {
        result = await read();
        expect(JSON.stringify(result) === JSON.stringify(expected[result.step]), `step ${result.step}`).toBe(true);
      }
    };
    for (const step of [40, 45, 60, 65, 70]) {
      reach(step);
      await Promise.all([...readers, ...readers].map((read) => readUntil(step, read)));
      if (step === 65) expect(await server.cli("get", ...(await keys("*:head")))).toContain('"updates":3');
    }
    await heard(/Pushed model.ckpt-70/);
    expect([...seen]).toEqual([40, 45, 60, 65, 70]);
    expect(said.join()).not.toMatch(/lost|Cannot/);
    const sets = (await keys()).filter((key) => !/:head$|:changed:/.test(key)).map((key) => key.split(":")[3]);
    expect(new Set(sets).size).toBe(1);
    expect(Math.min(...(await lifetimes()))).toBeGreaterThan(0);
  });

  test("a follower outlasts an outage, lost embeddings and a missing delta", async () => {
    const { live, reach, heard } = await follow();
    const read = await reader(out);
    await server.cli("del", ...(await keys("*:0:0")));
    reach(45);
    await heard(/lost embeddings.*\nPushed model.delta-45/);
    expect(await read()).toEqual(expected[45]);
    await server.kill();
    reach(50);
    await heard(/will try again: cannot reach/);
    await server.restart();
    await heard(/Pushed model.delta-50/);
    expect(await read()).toEqual(expected[50]);
    rmSync(join(live, "model.delta-55"), { recursive: true });
    reach(60);
    await heard(/delta-55.*is missing/);
    expect(await read()).toEqual(expected[50]);
    reach(70);
    await heard(/Pushed model.ckpt-70/);
    expect(await read()).toEqual(expected[70]);
  });

  test("a follower goes back with a run that stops early, as far as the export's own step", async () => {
    const { reach } = await follow();
    const read = await reader(out);
    for (const step of [60, 50, 55, 40]) {
      reach(step);
      await vi.waitFor(async () => expect((await read()).step).toBe(step), PATIENT);
      expect(await read()).toEqual(expected[step]);
    }
  });

  test("a follower renews the embeddings at half of their life", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => vi.useRealTimers());
    const { heard } = await follow({ expireHours: 2 });
    const before = await keys();
    for (const key of before.slice(-3)) await server.cli("expire", key, "1000");
    vi.setSystemTime(Date.now() + 1.01 * 3.6e6);
    await heard(/Renewed the embeddings; they expire at/);
    for (const left of await lifetimes()) expect(left / 3.6e6).toBeCloseTo(2, 1);
    expect(await keys()).toEqual(before);
  });

  test("a follower stops when the run becomes another model", async () => {
    const { live, ended } = await follow();
    await trainChain(shared, "wider", { model: { hidden: [9] }, train: { steps: 1 } });
    cpSync(shared("wider/model.ckpt-1"), join(live, "model.ckpt-1"), { recursive: true });
    renameSync(shared("wider/checkpoint"), join(live, "checkpoint"));
    await expect(ended).rejects.toMatchObject(refusal(/other features, labels or layers/));
  });

  test("a follower waits for a live run's first checkpoint", async () => {
    const [live, stop] = [scratch().file("run"), new AbortController()];
    onTestFinished(await (await openStorage(live)).lock());
    const log = (line) => {
      if (line.startsWith("Waiting")) cpSync(run, live, { recursive: true });
      if (line.startsWith("Following")) stop.abort();
    };
    expect((await exported({}, { modelDir: live, follow: true, signal: stop.signal, log })).step).toBe(70);
  });

  test("the command follows until it is stopped, and then succeeds", async () => {
    const args = ["export", "--model_dir", run, "--export_dir", out, "--redis_url", server.url, "--follow", "--json"];
    const child = start(args, { env: { RECLOOM_REDIS_PASSWD: PASSWORD } });
    child.stderr.on("data", (text) => text.includes("Following") && child.kill("SIGTERM"));
    const { code, stdout } = await child.done;
    expect([code, JSON.parse(stdout).step]).toEqual([0, 70]);
  });
});
