// Several models, versions and labels in one server, and a split of traffic among them.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { rollback } from "../../dist/index.js";
import { Predictor, serve } from "../../dist/serve/index.js";
import {
  eventually,
  expectClose,
  keepAsking,
  metricsOf,
  openPredictor,
  post,
  ROWS,
  refused,
  startServer,
  workshop,
} from "./support.js";

const { fit, publish, expected, path } = workshop();
let runs;
let wanted;
/** Version 1 is of the first run, and version 2 of the second. */
let exported;

beforeAll(async () => {
  runs = [await fit(), await fit({ features: { site: { type: "ignore" } }, model: { type: "lr" } })];
  wanted = await Promise.all(runs.map(expected));
  exported = await publish(runs[1], "2", { exportDir: await publish(runs[0], "1") });
});

const ask = (server, model, body = { instances: ROWS }) => post(server, body, { path: `/v1/models/${model}:predict` });
const get = async (server, model) => (await fetch(`${server.url}/v1/models/${model}`)).json();
const versionsOf = async (...args) => (await get(...args)).model_version_status.map(({ version }) => version);

function expectFrom({ status, headers, predictions }, version, label = null) {
  expect([status, headers.get("recloom-version"), headers.get("recloom-version-label")]).toEqual([200, version, label]);
  expectClose({ click: predictions }, wanted[(version - 1) % 2]);
}

test("earlier versions answer those who name them, without a gap across a swap and a rollback", async () => {
  const exportDir = await publish(runs[0], "1");
  const server = await startServer(exportDir, { versions: 2 });
  const stop = keepAsking(() => ask(server, "default/versions/1"), 1);
  await publish(runs[1], "2", { exportDir });
  await eventually(async () => expect(await versionsOf(server, "default")).toEqual(["2", "1"]));
  for (const answer of await stop()) expectFrom(answer, "1");
  expectFrom(await ask(server, "default"), "2");
  expect(await versionsOf(server, "default/versions/1")).toEqual(["1"]);
  expect(await ask(server, "default/versions/3")).toMatchObject({ status: 404, error: expect.stringMatching(/2, 1/) });

  await rollback(exportDir);
  await eventually(async () => expect(await versionsOf(server, "default")).toEqual(["1"]));
  expectFrom(await ask(server, "default"), "1");
  expect(server.predictor.statistics.loaded).toBe(2);
});

test("a rollback to a loaded version does not wait for the one before it to load", async () => {
  const exportDir = await publish(runs[0], "1");
  for (const version of ["2", "3"]) await publish(runs[1], version, { exportDir });
  const said = [];
  let predictor;
  const log = (line) => said.push([line.split(" ")[0], predictor?.statistics.loaded]);
  predictor = await openPredictor(exportDir, { versions: 2, log });
  await rollback(exportDir);
  await eventually(() => expect(predictor.versions.map(({ version }) => version)).toEqual(["2", "1"]));
  expect(said.slice(2)).toEqual([
    ["Serving", 2],
    ["Also", 3],
  ]);
});

test("a label's failures are counted as its own, and a label that is made up starts no series", async () => {
  const [versionLabels, split] = [{ canary: path() }, { column: "user", percent: { canary: 100 } }];
  const server = await startServer(exported, { versionLabels, split, wait: true });
  for (const model of ["default", "default/labels/canary", "default/labels/made-up"])
    await ask(server, model, { instances: [{ user: "a" }] });
  const series = Object.entries(await metricsOf(server)).filter(([name]) => name.startsWith("recloom_requests_total"));
  expect(Object.fromEntries(series)).toEqual({
    'recloom_requests_total{status="200"}': 0,
    'recloom_requests_total{version_label="canary",status="503"}': 2,
    'recloom_requests_total{status="404"}': 1,
  });
});

test("a split goes by the documented hash of the value, in every form of request", async () => {
  const versionLabels = { old: join(exported, "1"), new: exported };
  const split = { column: "session", percent: { old: 20, new: 30 }, seed: 7 };
  const predictor = await openPredictor(exported, { versionLabels, split, strict: true });
  expect(predictor.statistics.loaded).toBe(2);
  const armOf = async (request) => {
    const { version, versionLabel } = await (typeof request === "string"
      ? predictor.predictJson(request)
      : predictor.predict(request));
    expect(version).toBe(versionLabel === "old" ? "1" : "2");
    return versionLabel;
  };
  const sessions = Array.from({ length: 400 }, (_, session) => session);
  const arms = await Promise.all(sessions.map((session) => armOf({ context: { session }, instances: [{ item: 1 }] })));
  const placeOf = (session) => createHash("sha256").update(`7:${session}`).digest().readUInt32BE() / 2 ** 32;
  expect(arms).toEqual(sessions.map(placeOf).map((place) => (place < 0.2 ? "old" : place < 0.5 ? "new" : undefined)));

  for (const session of ["old", "new", undefined].map((arm) => arms.indexOf(arm))) {
    for (const request of [
      { instances: [session, `${session}`].map((SESSION) => ({ item: 1, SESSION })) },
      { inputs: { item: [1, 2], session: [session, `${session}.0`] } },
      `{"context": {"session": "other"}, "instances": [{"item": 1, "session": ${session}}]}`,
      `{"context": {"session": ${session}}, "instances": [{"item": 1}]}${" ".repeat(200_000)}`,
    ])
      expect(await armOf(request)).toBe(arms[session]);
  }
  expect(await armOf({ instances: [{ item: 1 }, { item: 2, session: null }] })).toBe(undefined);
  const mixed = { inputs: { item: [1, 2], session: [1, 2] } };
  await expect(armOf(mixed)).rejects.toMatchObject(refused(400, /instance 1 differs.*name a version or a label/));
  expect(await predictor.predict(mixed, { versionLabel: "old" })).toMatchObject({ version: "1" });
  expect(predictor.said).toEqual([]);
});

test("a split by a column that no request has is warned of, once", async () => {
  const split = { column: "user_id", percent: { same: 50 } };
  const predictor = await openPredictor(exported, { versionLabels: { same: exported }, split });
  await Promise.all(ROWS.map((row) => predictor.predict({ instances: [row] })));
  expect(predictor.said).toEqual([expect.stringMatching(/none of the first 20 requests has a value in .*"user_id"/)]);
});

test("a file names models and labels, and its changes are served without a failed request", {
  tags: ["slow"],
}, async () => {
  const file = path();
  const write = (stable, more = "") =>
    writeFileSync(
      file,
      `[models.clicks]\npath = '${exported}'\nversion_labels.stable = '${exported}/${stable}'\n${more}`,
    );
  write(1, `[models.other]\npath = '${exported}/1'`);
  const server = await startServer(undefined, { models: file, wait: true });
  expectFrom(await ask(server, "clicks"), "2");
  expectFrom(await ask(server, "other"), "1");
  expectFrom(await ask(server, "clicks/labels/stable"), "1", "stable");
  expectFrom(await ask(server, "clicks/versions/1"), "1");
  expect(await versionsOf(server, "clicks")).toEqual(["2", "1"]);
  expect(await versionsOf(server, "clicks/labels/stable")).toEqual(["1"]);
  expect((await get(server, "clicks/labels/stable/metadata")).model_spec).toMatchObject({
    name: "clicks",
    version: "1",
  });
  expect((await ask(server, "clicks/labels/stabel")).error).toMatch(/no version label "stabel"; did you mean "stable"/);
  expect((await ask(server, "made-up")).error).toMatch(/this server has clicks, other/);
  expect(await metricsOf(server)).toMatchObject({
    'recloom_requests_total{model="clicks",status="200"}': 2,
    'recloom_requests_total{model="clicks",version_label="stable",status="200"}': 1,
    'recloom_requests_total{status="404"}': 1,
    'recloom_instances_total{model="other"}': 40,
    'recloom_model_info{model="clicks",version_label="stable",version="1"}': 1,
  });

  const stop = keepAsking(() => ask(server, "clicks/labels/stable"), 1);
  write(3);
  await eventually(() =>
    expect(server.said).toEqual([expect.stringMatching(/stay as they were.*line 1.*holds no model/)]),
  );
  expectFrom(await ask(server, "other"), "1");
  write(2);
  await eventually(() => expect([...server.predictors.keys()]).toEqual(["clicks"]));
  expectFrom(await ask(server, "clicks/labels/stable"), "2", "stable");
  for (const answer of await stop()) expectFrom(answer, answer.headers.get("recloom-version"), "stable");
});

test.for([
  ["", /names no model/],
  ["[models.a]", /line 1.*"a" has no path/],
  ["[models.'a/b']\npath = 'x'", /does not fit a URL/],
  ["[models.a]\npath = 'x'\nversion_label.b = 'y'", /line 3.*did you mean "version_labels"/],
  ["[models.a]\npath = 'x'\nversion_labels.'b:c' = 'y'", /in a label, use up to 100 letters/],
  ["[models.a]\npath = 'x'\nversions = 0", /line 3.*versions is 0/],
  ["[models.a]\nfollow = 'x'\nversions = 2", /line 1.*one version at a time/],
  ["[models.a]\npath = 'x'\nsplit = { column = 'u', percent.b = 5 }", /"b", which is no version label/],
  [
    "[models.a]\npath = 'x'\nversion_labels = { b = 'y', c = 'z' }\nsplit = { column = 'u', percent = { b = 60, c = 41 } }",
    /add up to 101/,
  ],
])("the file %j is refused", async ([text, message]) => {
  await expect(serve(undefined, { port: 0, models: path(text) })).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringMatching(message),
  });
});

test("options that cannot hold together are refused", async () => {
  await expect(serve(exported, { port: 0, models: path("") })).rejects.toThrow(/give none of them/);
  await expect(Predictor.open(exported, { threads: 1, versionLabels: { a: path() } })).rejects.toThrow(
    /holds no model/,
  );
});
