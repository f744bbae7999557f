// What is HDFS's own. The tests that every store must pass are with their subjects, under `inBucketAndHdfs`.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { exportModel } from "../../dist/index.js";
import { openStorage, readSmallFile } from "../../dist/storage/open.js";
import { clicks, plainConfig } from "../checkpoint/clicks.js";
import { fit, refusal, scores, stateOf, workspace } from "../checkpoint/support.js";
import { makeCertificate } from "../support/certificate.js";
import { python } from "../support/python.js";
import { recloom, scratch } from "../support/run.js";
import { freePorts } from "../support/seaweedfs.js";
import { startWebhdfs } from "../support/webhdfs.js";

const TOKEN = "HAAFdG9rZW4-hidden_token";
const failedRun = (pattern) => ({ name: "RunError", message: expect.stringMatching(pattern) });
const textOf = async (storage, path) => (await readSmallFile(storage, path))?.toString();
const put = (storage, path, text) => storage.write(path, Buffer.from(text));

async function cluster(settings = {}, options = {}) {
  const server = await startWebhdfs(options);
  onTestFinished(server.stop);
  onTestFinished(() => vi.unstubAllEnvs());
  const env = { ...server.env, RECLOOM_HDFS_TOKEN: settings.token ?? "" };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  await server.set(settings);
  return { ...server, both: `webhdfs://${server.nameNodes.join(",")}` };
}

async function otherServer(handle) {
  const server = createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

function textsUnder(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"));
}

const FSSPEC = `
import fsspec, json, sys
host, port = sys.argv[1].split(":")
fs = fsspec.filesystem("webhdfs", host=host, port=int(port), token=sys.argv[2])
fs.session.trust_env = False
fs.mkdir("/theirs/empty")
with fs.open("/theirs/draft", "wb", block_size=4) as file:
    file.write(b"written ")
    file.write(b"by fsspec")
fs.mv("/theirs/draft", "/theirs/a b+c%20&é")
fs.rm("/ours/gone", recursive=True)
try:
    fs.info("/ours/gone")
except FileNotFoundError:
    print(json.dumps([fs.find("/ours"), fs.cat_file("/ours/a b+c%20&é", 3, 7).decode(), fs.size("/ours/step/rows")]))
`;

test("fsspec accepts the test's server, and each client reads what the other wrote", async (context) => {
  const run = python(context);
  const { url, nameNodes } = await cluster({ token: TOKEN });
  const storage = await openStorage(url);
  await put(storage, "ours/a b+c%20&é", "by recloom");
  await put(storage, "ours/gone/file", "");
  const draft = await storage.draft("ours/step");
  await draft.publish("rows", Buffer.from("12345"));
  const seen = JSON.parse(await run("-c", FSSPEC, nameNodes[0], TOKEN));
  expect(seen).toEqual([["/ours/a b+c%20&é", "/ours/step/rows"], "recl", 5]);
  expect(await storage.list("theirs")).toEqual(["a b+c%20&é", "empty"]);
  expect(await textOf(storage, "theirs/a b+c%20&é")).toBe("written by fsspec");
});

test.each([false, true])("listings, replacing and streams work, with an old gateway: %s", async (isOldGateway) => {
  const { url } = await cluster({ isOldGateway });
  const storage = await openStorage(`${url}/run/`);
  const names = Array.from({ length: 16 }, (_, at) => `a+b&${at}`).sort();
  for (const name of [...names, names[0]]) await put(storage, `many/${name}`, name);
  await put(storage, `many/${names[1]}`, "new");
  expect([await storage.list("many"), await textOf(storage, `many/${names[1]}`)]).toEqual([names, "new"]);
  expect([await storage.list(`many/${names[0]}`), await textOf(storage, `many/${names[0]}/file`)]).toEqual([
    [],
    undefined,
  ]);

  const bytes = randomBytes(3e6);
  async function* throughOneBuffer() {
    const buffer = Buffer.alloc(1e6);
    for (let at = 0; at < bytes.length; at += 1e6) yield buffer.fill(bytes.subarray(at, at + 1e6));
  }
  const draft = await storage.draft("step");
  await draft.stream("deep/big", throughOneBuffer(), bytes.length);
  await draft.publish("manifest", Buffer.from("{}"));
  expect(await storage.listTree("step")).toEqual(["deep/big", "manifest"]);
  const [file, part] = [await storage.open("step/deep/big"), Buffer.alloc(2e6)];
  await file.read(part, 5);
  expect(part.equals(bytes.subarray(5, 5 + 2e6))).toBe(true);
  await put(storage, "step/deep/big", "shorter");
  for (const position of [0, 9]) await expect(file.read(part, position)).rejects.toMatchObject(failedRun(/replaced/));
});

test("a draft is not moved into a folder that has its name, and a failed one leaves nothing", async () => {
  const { url, set } = await cluster();
  const storage = await openStorage(url);
  await put(storage, "step/theirs", "");
  const draft = await storage.draft("step");
  await expect(draft.publish("manifest", Buffer.from("{}"))).rejects.toMatchObject(failedRun(/cannot rename/));
  const broken = new Error("no more chunks");
  async function* breaking() {
    yield Buffer.from("half");
    throw broken;
  }
  await expect(draft.stream("deep/half", breaking(), 8)).rejects.toBe(broken);
  await set({ fault: { op: "CREATE", exception: "DSQuotaExceededException", times: 1 } });
  await expect(draft.write("rows", [Buffer.alloc(2 ** 23)])).rejects.toMatchObject(failedRun(/rows: .*quota/));
  await draft.discard();
  expect([await storage.list(""), await storage.list("step")]).toEqual([["step"], ["theirs"]]);
});

test("lost answers, a busy name node and broken downloads are outlasted", async () => {
  const { url, set } = await cluster({ breakAfter: 3 });
  const storage = await openStorage(url);
  for (const fault of [{ op: "CREATE" }, { op: "RENAME" }, { op: "RENAME", exception: "SafeModeException" }]) {
    const name = Object.values(fault).join("-");
    await set({ fault: { ...fault, times: 1 } });
    await put(storage, "state", name);
    await set({ fault: { ...fault, times: 1 } });
    await (await storage.draft(name)).publish("manifest", Buffer.from("whole"));
    expect([await textOf(storage, "state"), await storage.listTree(name)]).toEqual([name, ["manifest"]]);
  }
  await set({ fault: { op: "OPEN", times: 1e9 }, breakAfter: 0 });
  const impatient = await openStorage(url, { timeoutSeconds: 0.2 });
  await expect(textOf(impatient, "state")).rejects.toMatchObject(failedRun(/cannot read .*state: cannot reach/));
});

test("a data node that is down is asked once, and then reads, writes and streams go to another", async () => {
  const { url, set } = await cluster();
  await put(await openStorage(url), "state", "old");
  async function* chunks() {
    yield* ["in ", "parts"].map((text) => Buffer.from(text));
  }
  const works = [
    async (storage) => expect(await textOf(storage, "state")).toBe("old"),
    (storage) => put(storage, "state", "new"),
    (storage) => storage.joinDraft("step").stream("rows", chunks(), 8),
  ];
  for (const work of works) {
    await set({ nearNode: `http://127.0.0.2:${await freePorts(1)}`, sentNear: 0 });
    const storage = await openStorage(url, { timeoutSeconds: 1 });
    await work(storage);
    await work(storage);
    expect((await set({})).sentNear).toBe(1);
  }
  expect(await textOf(await openStorage(url), "step.tmp/rows")).toBe("in parts");
});

test("a run goes on while its name nodes change places, and its token reaches no message and no file", async () => {
  const { both, url, set, folder } = await cluster({ active: 1, token: TOKEN });
  const { data, out } = workspace();
  const settings = { checkpoint: { every_steps: 8 } };
  await fit(plainConfig(data, settings), out);
  for (const name of ["clicks.csv", "more.csv._COPYING_"])
    await put(await openStorage(both), `in/${name}`, clicks(400));
  const afterSave = async ({ step }) => {
    await set({ active: undefined });
    setTimeout(() => set({ active: step === 16 ? 1 : 0 }), 100);
  };
  const { said } = await fit(plainConfig(`${both}/in`, settings), `${both}/run`, { hooks: { afterSave } });
  expect(await stateOf(`${both}/run`)).toEqual(await stateOf(out));
  const result = await exportModel({ modelDir: `${both}/run`, exportDir: `${both}/models` });
  expect(await scores(`${both}/models`, `${both}/in/*.csv`)).toEqual(await scores(out, data));

  const errors = [];
  const refused = async (work, expected) => {
    errors.push(await work.catch((error) => error));
    expect(errors.at(-1)).toMatchObject(expected);
  };
  await set({ owner: "another" });
  await refused(fit(plainConfig(data), `${both}/denied`), refusal(/denies access to the token's user/));
  await set({ fault: { op: "GETFILESTATUS", exception: "UnheardOfException", times: 1 } });
  await refused(openStorage(both), failedRun(/HTTP 403 \(UnheardOfException\)/));
  await set({ dataNode: `http://127.0.0.1:${await freePorts(1)}` });
  await refused(textOf(await openStorage(both, { timeoutSeconds: 0.1 }), "run/checkpoint"), failedRun(/ECONNREFUSED/));
  await set({ active: 1 });
  await refused(openStorage(url), failedRun(/is a standby name node; name them all/));
  await set({ token: "newer" });
  await refused(scores(out, `${both}/in`), refusal(/refuses the delegation token.*RECLOOM_HDFS_TOKEN/));
  const texts = [said, JSON.stringify(result), ...errors.map(({ stack }) => stack), ...textsUnder(folder)];
  expect(texts.filter((text) => text.includes("hidden_token"))).toEqual([]);
});

test("a token in a URL is refused, and neither shown nor saved, wherever the URL is given", async () => {
  const { url, nameNodes } = await cluster();
  const { data, out, folder } = workspace(40);
  for (const bad of [`${url}/a?delegation=${TOKEN}`, `webhdfs://me:${TOKEN}@${nameNodes[0]}/a`]) {
    for (const [config, place] of [
      [plainConfig(data), bad],
      [plainConfig(bad), out],
      [plainConfig(data, { data: { eval: bad } }), out],
      [plainConfig(data, { data: { join: [{ file: bad }] } }), out],
      [plainConfig(data, { checkpoint: { warm_start: bad } }), out],
      [plainConfig(data, { export: { dir: bad } }), out],
    ]) {
      const error = await fit(config, place).catch((thrown) => thrown);
      expect(error).toMatchObject(refusal(/the HDFS URL is not .*RECLOOM_HDFS_TOKEN/));
      expect([error.stack, ...textsUnder(folder)].join()).not.toContain("hidden_token");
    }
  }
});

test("a user's name is sent, and a wrong user, address or path is explained", async () => {
  const { url, set, nameNodes } = await cluster({ owner: "ann$", isOldGateway: true });
  const write = async (path) => put(await openStorage(url), path, "");
  await expect(write("file")).rejects.toMatchObject(refusal(/denies access to the user "tester".*HADOOP_USER_NAME/));
  vi.stubEnv("HADOOP_USER_NAME", "ann&user.name=bob");
  await expect(write("file")).rejects.toMatchObject(refusal(/not take "ann&user.name=bob" .*HADOOP_USER_NAME/));
  vi.stubEnv("HADOOP_USER_NAME", "ann$");
  await write("file");
  await expect(write("file/inner")).rejects.toMatchObject(refusal(/file or folder is in the way/));
  await expect(write("12:00")).rejects.toMatchObject(refusal(/does not take this path/));
  // A second try would succeed.
  await set({ fault: { op: "CREATE", exception: "QuotaByStorageTypeExceededException", times: 1 } });
  await expect(write("more")).rejects.toMatchObject(failedRun(/quota is used up/));
  await set({ token: TOKEN });
  const rpcPort = await otherServer((_, response) => response.writeHead(404).end("This is an IPC port"));
  const webPage = await otherServer((_, response) => response.end("<html>"));
  const closed = `127.0.0.1:${await freePorts(1)}`;
  for (const [place, expected] of [
    [url, refusal(/does not take a user's name alone/)],
    [`webhdfs://${closed},${nameNodes[0]}`, refusal(/does not take a user's name alone/)],
    [`webhdfs://${closed}/a`, failedRun(/cannot reach http:\S+ \(ECONNREFUSED\)/)],
    [`webhdfs://${rpcPort}/a`, refusal(/does not answer as WebHDFS does \(HTTP 404\)/)],
    [`webhdfs://${webPage}/a`, refusal(/does not answer as WebHDFS does \(HTTP 200\)/)],
    [`swebhdfs://${nameNodes[0]}/a`, refusal(/does not speak TLS/)],
    [`hdfs://${nameNodes[0]}/a`, refusal(/give webhdfs:\/\/host:9870/)],
    [`${url}/a/../b`, refusal(/HDFS URL/)],
    ["webhdfs://127.0.0.1:99999/a", refusal(/HDFS URL/)],
  ])
    await expect(openStorage(place), place).rejects.toMatchObject(expected);
});

test("a lease ends by the name node's clock, is renewed, and goes to one of many", async () => {
  const { url, set, folder } = await cluster();
  writeFileSync(join(folder, ".lock"), JSON.stringify({ host: "far-away", pid: 1, token: "theirs", seconds: 10 }));
  const storages = await Promise.all(Array.from({ length: 6 }, () => openStorage(url)));
  await expect(storages[0].lock()).rejects.toMatchObject(refusal(/process 1 on far-away/));
  await set({ secondsAhead: 20 });
  const outcomes = await Promise.allSettled(storages.map((storage) => storage.lock()));
  const winner = outcomes.findIndex(({ value }) => value);
  expect(outcomes.flatMap(({ reason }) => reason ?? [])).toMatchObject(Array(5).fill(refusal(/is in use/)));
  const first = await textOf(storages[0], ".lock");
  await put(storages[winner], "state", "");
  expect(await textOf(storages[0], ".lock")).not.toBe(first);
  await outcomes[winner].value();
  expect(readdirSync(folder)).toEqual(["state"]);
});

test("swebhdfs checks the certificate, and follows no redirect to plain HTTP", async () => {
  const { certificate, key } = await makeCertificate(scratch().folder);
  const { url, set, folder } = await cluster({}, { tls: { cert: readFileSync(certificate), key: readFileSync(key) } });
  await expect(openStorage(url)).rejects.toMatchObject(refusal(/is not trusted.*NODE_EXTRA_CA_CERTS/));
  writeFileSync(join(folder, "clicks.csv"), clicks(30));
  const inspect = () =>
    recloom(["inspect", `${url}/clicks.csv`, "--json"], { env: { NODE_EXTRA_CA_CERTS: certificate } });
  expect(JSON.parse((await inspect()).stdout)).toMatchObject({ estimated_rows: 30 });
  let requests = 0;
  await set({ dataNode: `http://${await otherServer((_, response) => response.end(String(requests++)))}` });
  expect([await inspect(), requests]).toMatchObject([{ code: 2, stderr: expect.stringMatching(/plain HTTP/) }, 0]);
});
