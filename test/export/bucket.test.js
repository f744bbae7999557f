import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { rollback } from "../../dist/index.js";
import { openStorage, readSmallFile } from "../../dist/storage/open.js";
import { bucketEndpoint, connect } from "../../dist/storage/s3/client.js";
import { exportModel } from "../../dist/tools/export.js";
import { plainConfig } from "../checkpoint/clicks.js";
import { fingerprint, fit, refusal, scores, workspace } from "../checkpoint/support.js";
import { dailyJob, refused } from "../gate/support.js";
import { refusal as answer, startProxy } from "../storage/proxy.js";
import { inBucketAndHdfs } from "../support/remote-stores.js";
import { recloom, scratch } from "../support/run.js";
import { newBucket, skipSeaweedfs } from "../support/seaweedfs.js";
import { requireUsearch } from "../support/usearch.js";
import { listsAt, trainShop } from "./shop.js";
import { expectedEmbeddings, idsOf, openStore, sharedScratch, trainChain, unavailable, versionsIn } from "./support.js";

describe.skipIf(skipSeaweedfs)("embeddings in a bucket", () => {
  const shared = sharedScratch();
  let [server, run, ids, expected, oss, client, Bucket] = [];

  beforeAll(async () => {
    [server, { run }] = await Promise.all([newBucket(), trainChain(shared)]);
    const { env, url } = server;
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    for (const name of ["OSS_ENDPOINT", "OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET"]) vi.stubEnv(name, "");
    Bucket = url.slice("s3://".length);
    oss = {
      endpoint: env.AWS_ENDPOINT_URL,
      accessKey: env.AWS_ACCESS_KEY_ID,
      secretKey: env.AWS_SECRET_ACCESS_KEY,
      timeoutSeconds: 60,
    };
    ({ client } = await connect("s3", Bucket, oss));
    ids = await idsOf(run, [70]);
    expected = await expectedEmbeddings(run, 70, ids);
  });
  afterAll(() => vi.unstubAllEnvs());

  const newPath = () => `oss://${Bucket}/${randomBytes(4).toString("hex")}`;
  const exported = (own, options) =>
    exportModel({
      modelDir: run,
      exportDir: scratch().file("out"),
      oss: { ...oss, path: newPath(), expireHours: 0, ...own },
      ...options,
    });
  const rules = async () => (await client.getBucketLifecycleConfiguration({ Bucket })).Rules;

  async function reader(path, access) {
    const { store, embeddingsOf } = await openStore(path, { oss, ...access });
    onTestFinished(() => store.close());
    return () => embeddingsOf(ids);
  }

  async function proxied(handle) {
    const proxy = await startProxy(oss.endpoint, handle);
    onTestFinished(proxy.stop);
    return proxy;
  }

  test("a recommender's export in a bucket is served with its index", { tags: ["slow"] }, async (context) => {
    requireUsearch(context);
    const [modelDir, exportDir] = [await trainShop(shared, "shop"), newPath()];
    await exported({}, { modelDir, exportDir, index: true });
    const served = await listsAt(exportDir, { access: { oss }, forServing: true, log: expect.fail });
    expect(served.queries).toEqual((await listsAt(modelDir)).queries);
    expect(served.items).not.toContain(-1);
  });

  test("the command writes embeddings under a lifecycle rule, and lets no key reach anything", async () => {
    const [out, path] = [scratch().file("out"), newPath()];
    const { code, stdout, stderr } = await recloom([
      ...["export", "--model_dir", run, "--export_dir", out, "--oss_path", path, "--oss_endpoint", oss.endpoint],
      ...[
        "--oss_ak",
        oss.accessKey,
        "--oss_sk",
        oss.secretKey,
        "--oss_embedding_version",
        "7",
        "--oss_expire",
        "25",
        "--verbose",
      ],
    ]);
    expect(code, stderr).toBe(0);
    expect(Date.parse(/expire at (\S+)\./.exec(stdout)[1]) / 3.6e6).toBeCloseTo(Date.now() / 3.6e6 + 48, 1);
    const [rule, ...others] = await rules();
    expect([rule.Prefix ?? rule.Filter.Prefix, rule.Expiration.Days, others]).toEqual([
      `${path.split("/").pop()}/run/7/`,
      2,
      [],
    ]);
    const files = Object.keys(fingerprint(out)).map((name) => readFileSync(join(out, name), "utf8"));
    expect([stdout, stderr, ...files].join()).not.toMatch(new RegExp(`${oss.accessKey}|${oss.secretKey}`));
    expect(existsSync(join(out, "7/table-0.blocks"))).toBe(false);
    for (const cacheMb of [undefined, 0.004])
      expect(await (await reader(out, { oss: undefined, cacheMb }))()).toEqual(expected);
  });

  test("rules whose embeddings are gone are dropped, and other people's are left alone", async () => {
    await client.deleteBucketLifecycle({ Bucket });
    const paths = [newPath(), newPath(), newPath()].map((path) => path.replace("oss", "s3"));
    for (const [at, path] of paths.entries()) {
      if (at === 2) await (await openStorage(paths[0])).removeTree("run/1");
      await exported({ path, expireHours: 48, embeddingVersion: "1" });
    }
    const prefixes = (await rules()).map((rule) => `s3://${Bucket}/${rule.Filter.Prefix}`);
    expect(prefixes.sort()).toEqual(
      paths
        .slice(1)
        .map((path) => `${path}/run/1/`)
        .sort(),
    );

    const Rules = [{ ID: "theirs", Status: "Enabled", Filter: { Prefix: "logs/" }, Expiration: { Days: 9 } }];
    await client.putBucketLifecycleConfiguration({ Bucket, LifecycleConfiguration: { Rules } });
    const said = [];
    const { expires_at } = await exported({ expireHours: 24 }, { log: (line) => said.push(line) });
    expect([expires_at, said, await rules()]).toMatchObject([null, [expect.stringMatching(/will not expire/)], Rules]);
    await client.deleteBucketLifecycle({ Bucket });
  });

  test("write_kv 0 uses embeddings that are there, and other embeddings are not written over", async () => {
    const own = { path: newPath(), embeddingVersion: "v" };
    await exported(own);
    await expect(exported(own, { checkpoint: 45 })).rejects.toMatchObject(
      refusal(/holds other embeddings, of step 70/),
    );
    const methods = new Set();
    const { endpoint } = await proxied((request, _, forward) => methods.add(request.method) && forward());
    const { path } = await exported({ ...own, endpoint, writeKv: false });
    expect([[...methods], await (await reader(path))()]).toEqual([["GET"], expected]);
  });

  test("embeddings that have expired, or a store that is down, are unavailable", async () => {
    const { path, rows_at } = await exported();
    const proxy = await proxied((_, __, forward) => forward());
    const [direct, behind] = [
      await reader(path, { cacheMb: 0 }),
      await reader(path, { cacheMb: 0, oss: { ...oss, endpoint: proxy.endpoint } }),
    ];
    proxy.stop();
    await expect(behind()).rejects.toMatchObject(unavailable(/cannot reach/));
    await (await openStorage(rows_at, oss)).removeTree("");
    await expect(direct()).rejects.toMatchObject(unavailable(/has expired/));
    await expect(reader(path)).rejects.toMatchObject(unavailable(/have expired/));
  });

  test("a reader never mixes in embeddings that have replaced its own", async () => {
    const own = { path: newPath(), embeddingVersion: "v" };
    const read = await reader((await exported(own)).path, { cacheMb: 0 });
    await exported(own);
    expect(await read()).toEqual(expected);
    // The same ids, so every block lies where it did.
    const other = await trainChain(shared, "other", {
      optimizer: { sparse: { lr: 0.5 } },
      checkpoint: { every_steps: 70, delta_every_steps: 70 },
    });
    await exported(own, { modelDir: other.run, modelName: "run", clearExport: true });
    await expect(read()).rejects.toMatchObject(unavailable(/replaced/));
  });

  test("a wrong key is named, not shown", async () => {
    const error = await exported({ secretKey: "wr0ng" }).catch((thrown) => thrown);
    expect(error).toMatchObject(refusal(/wrong or expired.*`oss.secretKey`/));
    expect(error.stack).not.toContain("wr0ng");
  });

  test("a store that keeps failing is tried five times, and the export leaves nothing", async () => {
    let attempts = 0;
    const { endpoint } = await proxied((request, _, forward) =>
      request.url.includes("table-1.blocks") && request.method === "PUT" && ++attempts
        ? answer(500, "InternalError")
        : forward(),
    );
    const [path, exportDir] = [newPath(), scratch().file("out")];
    await expect(exported({ path, endpoint }, { exportDir })).rejects.toMatchObject({ name: "RunError" });
    expect([attempts, existsSync(exportDir), await (await openStorage(path, oss)).listTree("")]).toEqual([
      5,
      false,
      undefined,
    ]);
  });

  test("a whole export can lie in a bucket", async () => {
    const exportDir = newPath().replace("oss", "s3");
    const into = (options) => exportModel({ modelDir: run, exportDir, exportDoneFile: "done", ...options });
    await into({ modelVersion: "1", checkpoint: 45 });
    await (await openStorage(exportDir)).write("2/schema.json", Buffer.from("{"));
    expect(await versionsIn(exportDir)).toEqual(["1"]);
    await into({ modelVersion: "2", clearExport: true });
    expect([await (await openStorage(exportDir)).list(""), await (await reader(exportDir))()]).toEqual([
      ["2"],
      expected,
    ]);
  });

  describe("a large file", () => {
    const bytes = randomBytes(17 * 2 ** 20);
    async function* chunks() {
      for (let at = 0; at < bytes.length; at += 3e6) yield bytes.subarray(at, at + 3e6);
    }
    const upload = async (path, endpoint) =>
      (await (await openStorage(path, { ...oss, endpoint })).draft("")).stream("big", chunks(), bytes.length);

    test("goes up in parts at the same time, with plain bodies, and outlasts a failed part", async () => {
      const [path, parts] = [newPath(), []];
      let allCame;
      const all = new Promise((resolve) => {
        allCame = resolve;
      });
      const { endpoint } = await proxied(async ({ url, headers }, _, forward) => {
        if (!url.includes("partNumber")) return forward();
        const number = parts.push(headers);
        if (number === 3) allCame();
        await all;
        return number === 2 ? answer(503, "SlowDown") : forward();
      });
      await upload(path, endpoint);
      expect(parts).toHaveLength(4);
      expect(
        parts.flatMap(Object.keys).filter((name) => /checksum|trailer|(content|transfer)-encoding/.test(name)),
      ).toEqual([]);
      expect((await readSmallFile(await openStorage(path, oss), "big")).equals(bytes)).toBe(true);
    });

    test("that fails leaves no parts", async () => {
      const { endpoint } = await proxied(({ url }, _, forward) =>
        url.includes("partNumber=2") ? answer(403, "AccessDenied") : forward(),
      );
      await expect(upload(newPath(), endpoint)).rejects.toMatchObject(refusal(/denies access/));
      expect((await client.listMultipartUploads({ Bucket })).Uploads ?? []).toEqual([]);
    });
  });
});

inBucketAndHdfs("exports", (server) => {
  test("the gate and a rollback hold for a run and its exports", { tags: ["slow"] }, async () => {
    const job = dailyJob({
      place: `${server.url}/gated`,
      checkpoint: { every_steps: 20, max_to_keep: 1 },
      export: { gate: { exclusive: true, worse_by: { auc: 0.1 } } },
    });
    job.day();
    await job.run();
    job.day("otherClicks");
    expect(await job.run()).toMatchObject(refused(/stays at step 25/));
    job.day();
    expect(await job.run()).toMatchObject({ export: { step: 50, served: true } });
    expect(await rollback(job.models)).toMatchObject({ step: 25, run: { path: job.out, checkpoint: 25 } });
    job.day();
    expect(await job.run()).toMatchObject({ export: { step: 75, served: false } });
    expect(await job.steps()).toEqual([75, 25]);
  });

  test("one that takes another's version replaces it, and clears away a killed one", async () => {
    const { data, out } = workspace(100);
    await fit(plainConfig(data, { checkpoint: { every_steps: 2 } }), out);
    const exportDir = `${server.url}/replaced`;
    const into = (options) => exportModel({ modelDir: out, exportDir, modelVersion: "1", ...options });
    await into({ checkpoint: 4 });
    const storage = await openStorage(exportDir);
    await (await storage.draft("2")).write("schema.json", [Buffer.from("{")]);
    await into({ clearExport: true });
    expect([await storage.list(""), await scores(exportDir, data)]).toEqual([["1"], await scores(out, data)]);
  });
});

test("an OSS endpoint becomes its S3 host, with the bucket before it and its own region", async () => {
  const access = { endpoint: "oss-cn-hangzhou-internal.aliyuncs.com", accessKey: "id", secretKey: "secret" };
  // No request is made.
  const { config } = (await connect("oss", "bucket", access)).client;
  expect(bucketEndpoint(access.endpoint).origin).toBe("https://s3.oss-cn-hangzhou-internal.aliyuncs.com");
  expect([config.forcePathStyle, await config.region()]).toEqual([false, "cn-hangzhou"]);
  const accelerated = await connect("oss", "bucket", { ...access, endpoint: "oss-accelerate.aliyuncs.com" });
  expect(await accelerated.client.config.region()).not.toBe("accelerate");
});
