import { cpSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, vi } from "vitest";
import { locate } from "../../dist/artifact/locate.js";
import { openExport } from "../../dist/export/exported-model.js";
import { openStore as openEmbeddings } from "../../dist/export/stores/open.js";
import { predict } from "../../dist/index.js";
import { predictRows } from "../../dist/inference/predict.js";
import { loadKernels } from "../../dist/native/load.js";
import { clicks, plainConfig } from "../checkpoint/clicks.js";
import { fit, listed, stateOf } from "../checkpoint/support.js";
import { scratch } from "../support/run.js";

/** A folder for all tests of a file. The function gives a path in it, and writes the content if there is any. */
export function sharedScratch() {
  const folder = mkdtempSync(join(tmpdir(), "recloom-test-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

/** Ids come and go, and a base at step 40 is followed by a delta every 5 steps. */
export const CHURN = {
  embedding: { eviction_steps: 12, evict_every_steps: 2, tables: { tags: { access_threshold: 3 } } },
  checkpoint: { every_steps: 40, delta_every_steps: 5, max_to_keep: 0 },
  train: { batch_size: 50, steps: 70 },
};

/** Trains `file(name)`, which ends with a base at step 70. */
export async function trainChain(file, name = "run", ...more) {
  const data = file("clicks.csv", clicks(4000));
  await fit(plainConfig(data, CHURN, ...more), file(name));
  return { run: file(name), few: file("few.csv", clicks(200, { seed: 2 })) };
}

/** A copy of the run that has come as far as the step `first`, and then as `reach` says. */
export function liveCopy(run, first) {
  const live = scratch().file("run");
  cpSync(run, live, { recursive: true });
  const all = listed(live);
  const reach = (step) => {
    const latest = all.findLast((name) => name.endsWith(`-${step}`));
    const lines = all.map((name) => `all_model_checkpoint_paths: "${name}"\n`);
    writeFileSync(join(live, "next"), `model_checkpoint_path: "${latest}"\n${lines.join("")}`);
    renameSync(join(live, "next"), join(live, "checkpoint"));
  };
  reach(first);
  return { live, reach };
}

export const versionsIn = async (exportDir) => (await locate(exportDir)).versions;

/** Row by row, each label's. */
export async function allScores(model, data, options) {
  const scores = [];
  for await (const { rows, probabilities } of predict(model, data, { threads: 1, ...options }))
    for (let row = 0; row < rows; row++) for (const column of probabilities.values()) scores.push(column[row]);
  return scores;
}

export function largestGap(scores, expected) {
  expect(scores).toHaveLength(expected.length);
  return Math.max(...scores.map((score, at) => Math.abs(score - expected[at])));
}

/** An array for each row, with its predictions for every task. */
export async function predictedRows(model, data) {
  const all = [];
  for await (const { rows, predictions } of predictRows(model, data, { threads: 1 })) {
    const width = predictions.length / rows;
    for (let row = 0; row < rows; row++) all.push([...predictions.slice(row * width, (row + 1) * width)]);
  }
  return all;
}

/**
 * The largest gap between `predictedRows` and the same values in one list. A value in a label's unit is compared
 * relative to the largest of its column: one near zero is a difference of large numbers, and has their rounding errors.
 */
export function relativeGap(values, rows) {
  const scales = rows[0].map((_, column) => Math.max(1, ...rows.map((row) => Math.abs(row[column]))));
  const scaled = (some) => some.map((value, at) => value / scales[at % scales.length]);
  return largestGap(scaled(values), scaled(rows.flat()));
}

export function requestFor(ids, table, width) {
  const keys = Int32Array.from(
    ids.flatMap((id) => [Number(BigInt.asIntN(32, id)), Number(BigInt.asIntN(32, id >> 32n)), 0]),
  );
  const values = new Float32Array(ids.length * width).fill(Number.NaN);
  return { keys, tables: [table], values, places: new Int32Array(ids.length) };
}

/** An export's store, with `embeddingsOf`, which reads ids of every table at once. */
export async function openStore(path, access) {
  const model = await openExport(await locate(path, access?.oss), access?.oss);
  const store = await openEmbeddings(model, loadKernels({ threads: 1 }), access);
  const { tables } = model.manifest;
  const embeddingsOf = async (ids) => {
    const requests = tables.map(({ name, width }, table) => requestFor(ids[name], table, width));
    const { step, dense } = await store.read(requests);
    const weights = Object.fromEntries([...dense].map(([name, { data }]) => [name, [...data]]));
    return { step, weights, rows: requests.map(({ values }) => [...values]) };
  };
  return { model, store, embeddingsOf };
}

/** The ids of every table that these steps of a run know, with or without an embedding, and some that they do not. */
export async function idsOf(run, steps) {
  const states = await Promise.all(steps.map((step) => stateOf(run, step)));
  const known = (name) => new Set(states.flatMap(({ tables }) => Object.keys(tables[name])));
  return Object.fromEntries(
    Object.keys(states[0].tables).map((name) => [name, [...new Set([...known(name), "-7", "987654321"])].map(BigInt)]),
  );
}

/** What `embeddingsOf` must give at a step, from the checkpoints applied to plain maps. */
export async function expectedEmbeddings(run, step, ids) {
  const { tables, dense } = await stateOf(run, step);
  const floats = (bits) => [...new Float32Array(Int32Array.from(bits).buffer)];
  const rows = Object.entries(tables).map(([name, entries]) => {
    const zeros = Object.values(entries)
      .find(({ weights }) => weights)
      .weights.map(() => 0);
    return floats(ids[name].flatMap((id) => entries[id]?.weights ?? zeros));
  });
  const weights = Object.entries(dense).flatMap(([name, bits]) => (name.includes("/") ? [] : [[name, floats(bits)]]));
  return { step, weights: Object.fromEntries(weights), rows };
}

export const unavailable = (pattern) => ({ name: "RowsUnavailableError", message: expect.stringMatching(pattern) });

export const PATIENT = { timeout: 60_000, interval: 20 };

/** Has `exported` follow a copy of `trainChain`'s run, which is at step 40 until `reach` takes it to another. */
export async function followCopy(run, exported) {
  const { live, reach } = liveCopy(run, 40);
  const [stop, said] = [new AbortController(), []];
  const ended = exported({ modelDir: live, follow: true, signal: stop.signal, log: (line) => said.push(line) });
  const settled = ended.catch(() => {});
  const end = () => {
    stop.abort();
    return settled;
  };
  onTestFinished(end);
  const heard = (pattern) => vi.waitFor(() => expect(said.join("\n")).toMatch(pattern), PATIENT);
  await heard(/Following/);
  return { live, reach, said, heard, ended, end };
}
