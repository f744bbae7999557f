// The gate and rollback on several ranks, and for those who follow a run.
import { stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { exportModel, inspect, Predictor, rollback } from "../../dist/index.js";
import { onRanks } from "../cluster/support.js";
import { eventually } from "../serve/support.js";
import { skipRedis, startRedis } from "../support/redis.js";
import { CLI } from "../support/run.js";
import { dailyJob, refused } from "./support.js";

test("two ranks compare with the served version, refuse a bad day together, and go on", {
  tags: ["slow"],
}, async (context) => {
  const job = dailyJob({
    checkpoint: { every_steps: 10, max_to_keep: 1 },
    export: { gate: { worse_by: { auc: 0.1 } } },
  });
  const args = [
    CLI,
    "train",
    "-c",
    job.file("job.toml", stringify(job.config)),
    "--out",
    job.out,
    "--resume",
    "--threads",
    "1",
  ];
  job.day();
  await job.run();
  job.day("otherClicks");
  const bad = await onRanks(context, 2, args);
  expect(
    [bad.code, bad.stderr.match(/recloom: the model of step 50 is worse than a constant/g)?.length],
    bad.stderr,
  ).toEqual([1, 1]);
  expect(await job.steps()).toEqual([25, 25]);
  job.day();
  const good = await onRanks(context, 2, args);
  expect([good.code, await job.steps()], good.stderr).toEqual([0, [50, 50]]);
});

test.skipIf(skipRedis)("neither Redis nor a server follows a run into a bad day, and both follow it out", async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const job = dailyJob({ hasEval: false, checkpoint: { delta_every_steps: 25 } });
  const run = (changes, options) => job.run({ export: undefined, ...changes }, options);
  job.day();
  await run();
  const [stop, said] = [new AbortController(), { export: [], serve: [] }];
  const exporting = { modelDir: job.out, exportDir: job.models, redis: { url: redis.url } };
  const following = exportModel({
    ...exporting,
    follow: true,
    signal: stop.signal,
    log: (line) => said.export.push(line),
  });
  onTestFinished(() => stop.abort());
  await eventually(() => expect(said.export).toContain("Following the run."));
  const direct = await Predictor.open(undefined, { follow: job.out, threads: 1, log: (line) => said.serve.push(line) });
  const fromRedis = await Predictor.open(job.models, { threads: 1 });
  onTestFinished(() => Promise.all([direct.close(), fromRedis.close()]));
  const scores = () =>
    Promise.all(
      [direct, fromRedis].map(
        async (one) => (await one.predict({ instances: [{ item: "i2", price: 1 }] })).probabilities.get("click")[0],
      ),
    );
  const before = await scores();

  job.day();
  const hooks = { afterStep: ({ step }, control) => step === 40 && control.stop() };
  expect(await run({ optimizer: { dense: { lr: 5 } } }, { hooks })).toMatchObject({ stopped: true });
  for (const lines of Object.values(said))
    await eventually(() => expect(lines.join()).toMatch(/not following .*-40, whose model has blown up/));
  expect(await scores()).toEqual(before);
  expect(await run()).toMatchObject(refused(/stays at step 25/));
  expect(await run()).toMatchObject({ steps: 50 });
  await eventually(async () => expect((await scores()).filter((score) => before.includes(score))).toEqual([]));
  stop.abort();
  const { version } = await following;

  // A version whose embeddings are gone is nothing to go back to.
  await redis.cli("FLUSHALL");
  await exportModel(exporting);
  await expect(rollback(job.models)).rejects.toThrow(/nothing was rolled back/);
  expect((await inspect(job.models)).version).not.toBe(version);
});
