// What format version 1 wrote, continued by the current version.
import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { exportModel, inspect } from "../../dist/index.js";
import { forge, readJson, refusal, resume, scores } from "../checkpoint/support.js";
import { largestGap } from "../export/support.js";
import { eventually, openPredictor } from "../serve/support.js";
import { skipRedis, startRedis } from "../support/redis.js";
import { scratch } from "../support/run.js";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));
const [NEXT, expected] = [fixture("checkpoint-v1/next.csv"), readJson(fixture("checkpoint-v1/expected.json"))];

/** A copy of a run that ends with a delta at step 10. */
function oldRun() {
  const { file } = scratch();
  cpSync(fixture("checkpoint-v1/run"), file("run"), { recursive: true });
  return { file, run: file("run") };
}

/** Trains steps 11 and 12. `atDelta` runs when the delta of step 11 is the run's latest checkpoint. */
async function goOn(run, atDelta) {
  const afterSave = ({ step, path }) => (step === 11 ? atDelta(path) : undefined);
  await resume({ data: { train: NEXT }, checkpoint: { delta_every_steps: 1 } }, run, { hooks: { afterSave } });
}

test("a new delta follows an old chain, and a server that follows the run applies it", async () => {
  const { run, file } = oldRun();
  const predictor = await openPredictor(undefined, { follow: run });
  const row = { user: "u1", item: "3" };
  const served = async () => (await predictor.predict({ instances: [row] })).probabilities.values().next().value[0];
  const before = await served();
  let checked = false;
  await goOn(run, async (path) => {
    expect(readJson(path, "manifest.json")).toMatchObject({ version: 2, parent: { name: "model.delta-10" } });
    await eventually(() => expect(predictor.model.step).toBe(11));
    expect(predictor.statistics).toMatchObject({ loaded: 1, advanced: 1, refused: 0 });
    const whole = await openPredictor(path);
    expect((await whole.predict({ instances: [row] })).probabilities.values().next().value[0]).toBe(await served());
    expect(await served()).not.toBe(before);
    cpSync(run, file("copy"), { recursive: true, filter: (source) => !source.includes(".lock") });
    checked = true;
  });
  expect(checked).toBe(true);
  // The chain holds the whole state: resumed from it, the run ends where the released one did.
  expect((await resume({ data: { train: NEXT } }, file("copy"))).said).toMatch(/Resuming from .*delta-11/);
  expect(largestGap(await scores(file("copy"), NEXT), expected.step_12)).toBeLessThan(1e-5);
  expect(await inspect(file("copy"), { verify: true })).toMatchObject({ format_version: 2, step: 12 });
});

test.skipIf(skipRedis)("an export that follows an old run pushes its new deltas to Redis", async () => {
  const [{ run, file }, server, stop] = [oldRun(), await startRedis(), new AbortController()];
  const said = [];
  const redis = { url: server.url, timeoutSeconds: 60 };
  const call = { signal: stop.signal, log: (line) => said.push(line) };
  const following = exportModel({ modelDir: run, exportDir: file("out"), redis, follow: true, ...call });
  onTestFinished(async () => {
    stop.abort();
    await following.finally(server.stop);
  });
  const scored = () => scores(file("out"), NEXT, { access: { redis } });
  await eventually(() => expect(said).toContain("Following the run."));
  expect(largestGap(await scored(), expected.step_10)).toBeLessThan(1e-6);
  await goOn(run, async (path) => {
    await eventually(() => expect(said).toContain("Pushed model.delta-11 to Redis."));
    expect(await scored()).toEqual(await scores(path, NEXT));
  });
  expect(said).toContain("Pushed model.delta-11 to Redis.");
});

test("an export folder holds both formats, and a server moves from the old to the new", async () => {
  const { run, file } = oldRun();
  const exportDir = file("models");
  cpSync(fixture("export-v1/fp32"), `${exportDir}/1`, { recursive: true });
  const predictor = await openPredictor(exportDir);
  const { path } = await exportModel({ modelDir: run, exportDir, modelVersion: "2" });
  expect(readJson(path, "manifest.json").version).toBe(2);
  await eventually(() => expect(predictor.model.version).toBe("2"));
  expect(await scores(path, NEXT)).toEqual(await scores(`${exportDir}/1`, NEXT));
  expect(await inspect(exportDir, { verify: true })).toMatchObject({ versions: ["1", "2"], verified_files: 14 + 15 });
  await exportModel({ modelDir: run, exportDir, modelVersion: "3", clearExport: true });
  expect((await inspect(exportDir)).versions).toEqual(["3"]);
});

test("a model with a kind of task that this version lacks is refused, and not fallen back from", async () => {
  const { run } = oldRun();
  await goOn(run, () => {});
  forge(`${run}/model.ckpt-12`, ({ model }) => Object.assign(model.tasks[0], { kind: "telepathy" }));
  const unknown = refusal(/model.ckpt-12 has a model that this recloom cannot read \(.*kind.*\); upgrade recloom$/);
  await expect(scores(run, NEXT)).rejects.toMatchObject(unknown);
  await expect(resume({}, run)).rejects.toMatchObject(unknown);
});
