import { cpSync, existsSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { encodeStateFile } from "../../dist/artifact/checkpoint-list.js";
import { readJson } from "../checkpoint/support.js";
import {
  columns,
  damage,
  eventually,
  expectClose,
  keepAsking,
  openPredictor,
  post,
  ROWS,
  scoresOf,
  startServer,
  workshop,
} from "./support.js";

const { fit, publish, expected, path } = workshop();
const LIVE = {
  train: { steps: 16 },
  embedding: { eviction_steps: 2, evict_every_steps: 1 },
  checkpoint: { every_steps: 8, delta_every_steps: 2, max_to_keep: 1 },
};
/** Every checkpoint of such a run, copied before its retention could delete it. */
const [archive, archived] = [path(), []];
/** What `predict` gives at each step that was saved. */
const wanted = {};

beforeAll(async () => {
  const afterSave = async ({ step, path }) => {
    cpSync(path, join(archive, basename(path)), { recursive: true });
    archived.push(basename(path));
    wanted[step] = await expected(path);
  };
  await fit(LIVE, { hooks: { afterSave } });
});

/** Publishes those checkpoints in another folder, as a trainer would. */
function replay(folder = path()) {
  const names = [];
  const add = (steps, alter = () => {}) => {
    for (const name of archived.filter((one) => steps.some((step) => one.endsWith(`-${step}`)))) {
      cpSync(join(archive, name), join(folder, name), { recursive: true });
      alter(join(folder, name));
      names.push({ name });
    }
    writeFileSync(join(folder, "checkpoint.tmp"), encodeStateFile(names));
    renameSync(join(folder, "checkpoint.tmp"), join(folder, "checkpoint"));
  };
  return { folder, add };
}

const reaches = (predictor, step) => eventually(() => expect(predictor.model?.step).toBe(step));

test("a live run is followed from its start, while its retention deletes what was served", async () => {
  const out = path();
  const predictor = await openPredictor(undefined, { follow: out });
  const saved = [];
  let stop;
  const afterSave = async ({ step, path }) => {
    await reaches(predictor, step);
    stop ??= keepAsking(() => predictor.predict({ instances: ROWS }), 2);
    expectClose(await scoresOf(predictor), wanted[step]);
    saved.push({
      path,
      removed: readJson(path, "manifest.json").tables[0].files.some(({ kind }) => kind === "removed"),
    });
  };
  await fit(LIVE, { out, hooks: { afterSave } });
  for (const { version, probabilities } of await stop()) expectClose(columns(probabilities), wanted[version]);
  expect(saved.some(({ removed }) => removed)).toBe(true);
  expect(existsSync(saved[0].path)).toBe(false);
  const bases = saved.filter(({ path }) => basename(path).includes("ckpt")).length;
  expect(predictor.statistics).toMatchObject({ loaded: bases, advanced: saved.length - bases, refused: 0 });
  expect(predictor.said).toEqual([expect.stringMatching(/no checkpoint to serve yet/)]);
});

test("before the run's first checkpoint the answer is 503, or the export's", async () => {
  const { folder, add } = replay();
  const waiting = await startServer(undefined, { follow: folder });
  const bridged = await openPredictor(await publish(await fit(), "old"), { follow: folder });
  expect(await post(waiting, { instances: ROWS })).toMatchObject({
    status: 503,
    error: expect.stringMatching(/no model/),
  });
  for (const route of ["/healthz", "/v1/models/default"]) expect((await fetch(waiting.url + route)).status).toBe(503);
  expect(bridged.model.version).toBe("old");
  add([2, 4]);
  await Promise.all([reaches(waiting.predictor, 4), reaches(bridged, 4)]);
  expectClose({ click: (await post(waiting, { instances: ROWS })).predictions }, wanted[4]);
  expectClose(await scoresOf(bridged), wanted[4]);
});

test("several deltas are applied as one, and a gap reloads the base", async () => {
  const { folder, add } = replay();
  add([2]);
  const predictor = await openPredictor(undefined, { follow: folder });
  add([4, 6]);
  await reaches(predictor, 6);
  expectClose(await scoresOf(predictor), wanted[6]);
  expect(predictor.statistics).toMatchObject({ loaded: 1, advanced: 1 });
  add([8, 10, 12]);
  await reaches(predictor, 12);
  expectClose(await scoresOf(predictor), wanted[12]);
  expect(predictor.statistics).toMatchObject({ loaded: 2, advanced: 1 });
});

test("no part of a damaged delta is served, and the next base mends it", async () => {
  const { folder, add } = replay();
  add([2, 4]);
  const predictor = await openPredictor(undefined, { follow: folder });
  add([6], (delta) => damage(join(delta, readJson(delta, "manifest.json").tables.at(-1).files.at(-1).name)));
  await eventually(() => expect(predictor.said).toEqual([expect.stringMatching(/not serving .*delta-6: .*altered/)]));
  expectClose(await scoresOf(predictor), wanted[4]);
  add([8]);
  await reaches(predictor, 8);
  expectClose(await scoresOf(predictor), wanted[8]);
});

test("a run that is overwritten is loaded afresh, though its step is the same", async () => {
  const out = await fit();
  const predictor = await openPredictor(out, { follow: out });
  await fit({ train: { seed: 5 } }, { out, overwrite: true });
  const now = await expected(out);
  await eventually(async () => expectClose(await scoresOf(predictor), now));
  expect(predictor.statistics.loaded).toBe(2);
});
