import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { inspect } from "../../dist/index.js";
import { recloom, start } from "../support/run.js";
import { clicks, config, plainConfig } from "./clicks.js";
import { fit, listed, readJson, refusal, resume, stateOf, workspace } from "./support.js";

const until = (check) => vi.waitUntil(check, { timeout: 60_000, interval: 20 });
const savedSteps = (out) =>
  existsSync(join(out, "checkpoint")) ? listed(out).map((name) => Number(/\d+/.exec(name))) : [];

function startTraining(configFile, out) {
  const child = start(["train", "-c", configFile, "--out", out, "--threads", "1", "--json"]);
  onTestFinished(() => child.kill("SIGKILL"));
  return child;
}

test.for(["SIGINT", "SIGTERM", "SIGUSR1"])("%s finishes the step, saves and exits", async (signal) => {
  const { data, out, configFile } = workspace();
  const child = startTraining(
    configFile(plainConfig(data, { train: { steps: 1e9 }, checkpoint: { every_steps: 101 } })),
    out,
  );
  await until(() => savedSteps(out).length > 0);
  child.kill(signal);
  const { code, stdout } = await child.done;
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ stopped: true, steps: (await inspect(out, { verify: true })).step });
});

test("an idle stream is saved by the clock, holds its folder, and ends on a signal", async () => {
  const { out, configFile, data } = workspace();
  const child = startTraining(
    configFile(plainConfig("-", { data: { shuffle_rows: 0 }, checkpoint: { delta_every_secs: 0.2 } })),
    out,
  );
  child.stdin.write(clicks(2000));
  await until(() => savedSteps(out).includes(100));
  child.stdin.write(clicks(40).replace(/.*\n/, ""));
  await until(() => listed(out).includes("model.delta-102"));
  await expect(resume(plainConfig(data), out)).rejects.toMatchObject(
    refusal(new RegExp(`in use .* process ${child.pid}`)),
  );
  child.kill("SIGTERM");
  const { code, stdout } = await child.done;
  expect([code, JSON.parse(stdout).steps]).toEqual([0, 102]);
});

test("a signal ends a run whose stream has yet to bring a row", async () => {
  const { out, configFile } = workspace();
  const child = startTraining(configFile(plainConfig("-")), out);
  // The folder is made for the lock, once signals are being listened for.
  await until(() => existsSync(out));
  child.kill("SIGUSR1");
  expect(await child.done).toMatchObject({ signal: "SIGTERM", stderr: expect.stringContaining("nothing to save") });
});

test("a run on files goes on with a stream in its order, and a finished stream is saved as a base", async () => {
  const { data, out } = workspace();
  await fit(plainConfig(data), out);
  const { code, stdout } = await recloom(["train", "-", "--out", out, "--resume", "--json"], { input: clicks(100) });
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ steps: 25, rows: 100 });
  expect(readJson(out, "model.ckpt-25", "manifest.json").model.config.data.shuffle_rows).toBe(0);
});

test.for(["beforeSave", "afterSave"])("a listener may stop training in %s, and the save is whole", async (hook) => {
  const { data, out, file } = workspace();
  const events = [];
  const listen = (name) => (event, run) => {
    events.push(`${name} ${event.type} ${event.step} ${savedSteps(out).includes(event.step)}`);
    if (name === hook && event.step === 6) run.stop();
  };
  const result = await fit(config(data), out, {
    hooks: { beforeSave: listen("beforeSave"), afterSave: listen("afterSave") },
  });
  expect(result).toMatchObject({ steps: 6, stopped: true, checkpoint: join(out, "model.delta-6") });
  expect(events).toEqual([
    "beforeSave base 3 false",
    "afterSave base 3 true",
    "beforeSave delta 6 false",
    "afterSave delta 6 true",
  ]);
  await resume(config(data), out);
  await fit(config(data), file("unbroken"));
  expect(await stateOf(out)).toEqual(await stateOf(file("unbroken")));
});

test("an abort drops the evaluation under way, and the run is saved", async () => {
  const { data, out } = workspace();
  const stop = new AbortController();
  // The second turn of the event loop after the step falls within its evaluation.
  const afterStep = ({ step }) => void (step === 5 && setImmediate(() => setImmediate(() => stop.abort())));
  const hooks = { afterStep, afterEval: vi.fn() };
  const settings = plainConfig(data, { data: { eval: data }, train: { eval_every: 5 } });
  expect(await fit(settings, out, { hooks, signal: stop.signal })).toMatchObject({
    steps: 5,
    stopped: true,
    eval: null,
  });
  expect(hooks.afterEval).not.toHaveBeenCalled();
  expect(savedSteps(out)).toEqual([5]);
});

test("an afterEval that throws costs no training", async () => {
  const { data, out } = workspace();
  const hooks = { afterEval: () => Promise.reject(new Error("no dashboard")) };
  await expect(fit(plainConfig(data, { data: { eval: data } }), out, { hooks })).rejects.toThrow("no dashboard");
  expect(await inspect(out)).toMatchObject({ step: 20, best: { step: 20 } });
});

test("a bad row on a stream ends the run after a save, and one in a file without", async () => {
  const { out, file, configFile } = workspace();
  const input = `${clicks(30_000)}1,u1\n`;
  const settings = plainConfig("-", { data: { shuffle_rows: 0 }, train: { batch_size: 1000 } });
  const { code, stderr } = await recloom(["train", "-c", configFile(settings), "--out", out, "--threads", "1"], {
    input,
  });
  expect([code, savedSteps(out)]).toEqual([2, [30]]);
  expect(stderr).toMatch(/line 30002.*saved at step 30/);
  settings.data.train = file("bad.csv", input);
  await expect(fit(settings, file("other"))).rejects.toMatchObject(refusal(/line 30002/));
  expect(savedSteps(file("other"))).toEqual([]);
});
