// Runs and exports that version 0.1.0 wrote, used as their owners would use them: through the library and the command
// line. scripts/write-released-fixtures.js says how they were made.
import { cpSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { evaluate, exportModel, inspect, predict, readConfig, report, serve, train } from "../../dist/index.js";
import { recloom, scratch } from "../support/run.js";
import { everyOp } from "./custom-model.js";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/released/${name}`, import.meta.url));
const { runs, exports } = JSON.parse(readFileSync(fixture("expected.json"), "utf8"));
const TEST_ROWS = fixture("test.csv");
const SCORING_TOLERANCE = 1e-6;
/** Another CPU sums in another order, and training carries the differences forward. */
const TRAINING_TOLERANCE = 1e-5;

function copyOf(name) {
  const path = scratch().file(name);
  cpSync(fixture(name), path, { recursive: true });
  return path;
}

function readCsv(text) {
  const [header, ...rows] = text.trimEnd().split("\n");
  const names = header.split(",");
  return rows.map((row) => Object.fromEntries(row.split(",").map((cell, column) => [names[column], cell])));
}

const byColumn = (rows) =>
  Object.fromEntries(Object.keys(rows[0]).map((name) => [name, rows.map((row) => Number(row[name]))]));

async function scoresOf(model, options) {
  const scores = {};
  for await (const { probabilities } of predict(model, TEST_ROWS, options))
    for (const [label, values] of probabilities) scores[label] = [...(scores[label] ?? []), ...values];
  return scores;
}

function expectScores(actual, expected, tolerance = SCORING_TOLERANCE) {
  expect(Object.keys(actual)).toEqual(Object.keys(expected));
  for (const [label, scores] of Object.entries(expected)) {
    expect(actual[label]).toHaveLength(scores.length);
    expect(Math.max(...scores.map((score, row) => Math.abs(score - actual[label][row])))).toBeLessThan(tolerance);
  }
}

const roughly = (figures) =>
  JSON.parse(JSON.stringify(figures), (_, value) => (typeof value === "number" ? expect.closeTo(value, 4) : value));

async function expectServed(model, expected) {
  const server = await serve(model, { port: 0, threads: 1 });
  onTestFinished(() => server.close());
  const call = async (path, body) => {
    const response = await fetch(server.url + path, body && { method: "POST", body: JSON.stringify(body) });
    expect([path, response.status]).toEqual([path, 200]);
    return response;
  };
  const { version } = server.predictor.model;
  const labels = Object.keys(expected.scores);
  const instances = readCsv(readFileSync(TEST_ROWS, "utf8"));
  const inputs = Object.fromEntries(Object.keys(instances[0]).map((name) => [name, instances.map((row) => row[name])]));

  for (const path of ["/v1/models/default", `/v1/models/default/versions/${version}`]) {
    const answer = await call(`${path}:predict`, { instances });
    expect(answer.headers.get("recloom-version")).toBe(version);
    const { predictions } = await answer.json();
    expectScores(labels.length > 1 ? byColumn(predictions) : { [labels[0]]: predictions }, expected.scores);
    const { outputs } = await (await call(`${path}:predict`, { inputs })).json();
    expectScores(labels.length > 1 ? outputs : { [labels[0]]: outputs }, expected.scores);
    expect(await (await call(path)).json()).toMatchObject({ model_version_status: [{ version, state: "AVAILABLE" }] });
    expect((await (await call(`${path}/metadata`)).json()).metadata).toMatchObject(expected.metadata.metadata);
  }
  expect(await (await call("/healthz")).json()).toEqual({ status: "ok" });
  const metrics = await (await call("/metrics")).text();
  for (const name of expected.metricNames) expect(metrics).toContain(`# TYPE ${name} `);
}

describe.each(Object.entries({ ...runs, ...exports }))("%s", (name, expected) => {
  test("verifies, scores and evaluates as it did", async () => {
    const model = copyOf(name);
    const found = await inspect(model, { verify: true });
    expect(found).toMatchObject({ kind: name in runs ? "run" : "export", step: expected.step });
    expect(found.verified_files).toBeGreaterThan(5);
    expectScores(await scoresOf(model), expected.scores);
    expect(await evaluate(model, TEST_ROWS)).toMatchObject(roughly(expected.evaluation));
  });

  test("is served on every route", () => expectServed(copyOf(name), expected));
});

describe.each(Object.entries(runs))("%s", (name, expected) => {
  test("resumes to the same model, and keeps its earlier checkpoint readable", async () => {
    const out = copyOf(name);
    const { file, steps, tables, scores } = expected.resumed;
    const config = { data: { train: fixture(file) }, checkpoint: { max_to_keep: 0, every_steps: 0 } };
    // The saved path of the evaluation data leads nowhere on this machine.
    if (name === "multi-label") config.data.eval = TEST_ROWS;
    expect(await train(config, { out, resume: true, threads: 1 })).toMatchObject({ steps, tables });
    expectScores(await scoresOf(out), scores, TRAINING_TOLERANCE);
    expectScores(await scoresOf(out, { checkpoint: expected.step }), expected.scores);
    expect(await inspect(out, { verify: true })).toMatchObject({ step: steps });
  });

  test("has a report", async () => {
    const page = readFileSync((await report(copyOf(name))).out, "utf8");
    for (const text of [name, "user", "tags"]) expect(page).toContain(text);
    expect(page.replace(/<script.*?<\/script>/gs, "")).not.toMatch(/NaN|undefined/);
  });

  test("gives an export that is served with its scores", async () => {
    const exportDir = scratch().file("export");
    await exportModel({ modelDir: copyOf(name), exportDir, savedModel: true });
    await expectServed(exportDir, expected);
  });
});

test.each(["killed", "multi-label", "custom"])("the config.toml of %s trains the same model again", async (name) => {
  const config = await readConfig(fixture(`${name}/config.toml`));
  config.data = { ...config.data, train: fixture("train.csv"), ...(config.data.eval && { eval: TEST_ROWS }) };
  const out = scratch().file("run");
  await train(config, { out, threads: 1, model: name === "custom" ? everyOp : undefined });
  expectScores(await scoresOf(out), runs[name].resumed.scores, TRAINING_TOLERANCE);
});

test("a delta of today's continues a released base and its deltas", async () => {
  const out = copyOf("killed");
  const snapshot = scratch().file("snapshot");
  const afterStep = ({ step }, run) => {
    if (step < 15) return;
    cpSync(out, snapshot, { recursive: true, filter: (path) => !/(ssd|lock)[^/]*$/.test(path) });
    run.stop();
  };
  const data = { train: fixture("train.csv") };
  await train({ data, checkpoint: { every_steps: 0 } }, { out, resume: true, threads: 1, hooks: { afterStep } });
  const { checkpoints } = await inspect(snapshot, { verify: true });
  expect(checkpoints.slice(-5).map(({ type, step }) => `${type} ${step}`)).toEqual([
    "base 6",
    "delta 8",
    "delta 10",
    "delta 12",
    "delta 14",
  ]);
  await train({ data }, { out: snapshot, resume: true, threads: 1 });
  expectScores(await scoresOf(snapshot), runs.killed.resumed.scores, TRAINING_TOLERANCE);
});

test("the command line inspects, resumes, evaluates, exports and predicts with a released run", async () => {
  const run = copyOf("killed");
  const exportDir = scratch().file("export");
  const succeed = async (...args) => {
    const { code, stdout, stderr } = await recloom(args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const json = async (...args) => JSON.parse(await succeed(...args, "--json"));
  expect(await json("inspect", run, "--verify")).toMatchObject({ kind: "run", format_version: 1, step: 10 });
  expect(await json("eval", run, TEST_ROWS)).toMatchObject(roughly(runs.killed.evaluation));
  expect(await json("train", fixture("train.csv"), "--out", run, "--resume")).toMatchObject({ steps: 22, rows: 600 });
  await succeed("export", "--model_dir", run, "--export_dir", exportDir);
  const scores = byColumn(readCsv(await succeed("predict", exportDir, TEST_ROWS)));
  expectScores(scores, runs.killed.resumed.scores, TRAINING_TOLERANCE);
});
