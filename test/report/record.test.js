import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { sum } from "../../dist/base/arrays.js";
import { report, train } from "../../dist/index.js";
import { Timeline } from "../../dist/report/history/timeline.js";
import { openStorage, readSmallFile } from "../../dist/storage/open.js";
import { python } from "../support/python.js";
import { scratch } from "../support/run.js";
import { newBucket, skipSeaweedfs } from "../support/seaweedfs.js";
import { configFor, historyOf, summaryOf } from "./support.js";

const READER = `
import json, sys, numpy
# TensorBoard has a reader of its own, and otherwise takes seconds to import TensorFlow's.
sys.modules["tensorflow"] = None
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator(sys.argv[1], purge_orphaned_data=False).Reload()
scalars = {tag: [[one.step, one.value] for one in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
dump = numpy.load(sys.argv[2])
logits, labels = [dump[name][:, 0] for name in (sorted(n for n in dump if n.startswith("activation/logit"))[-1], "input/labels")]
print(json.dumps({
  "scalars": scalars,
  "arrays": {name: [str(dump[name].dtype), *dump[name].shape] for name in dump},
  "loss": float(numpy.mean(numpy.logaddexp(0, logits) - logits * labels)),
}))`;

const stopAt = (last) => ({ afterStep: ({ step }, run) => (step === last ? run.stop() : undefined) });
const stepsOf = (run) => historyOf(run).map(({ step }) => step);

/** Makes every step seem to take two seconds, so that the history is written between saves. */
async function slowly(work) {
  const real = performance.now.bind(performance);
  let ahead = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => real() + ahead);
  const failAt = (last) => ({
    afterStep: ({ step }) => {
      ahead += 2000;
      if (step === last) throw new Error("crash");
    },
  });
  await work(failAt).finally(() => clock.mockRestore());
}

test("after a crash and a resume, TensorBoard and NumPy read what the hooks saw, with no step twice", {
  tags: ["slow"],
}, async (context) => {
  const run = python(context);
  const { file } = scratch();
  const config = { ...configFor(file, { dump_steps: [3] }), checkpoint: { every_steps: 40 } };
  // The dumped layer is then the whole logit.
  config.model = { ...config.model, base_rates: [] };
  const out = file("run");
  await slowly((failAt) => expect(train(config, { out, hooks: failAt(70) })).rejects.toThrow("crash"));
  expect(stepsOf(out).at(-1)).toBeGreaterThan(60);
  appendFileSync(file("run/metrics.jsonl"), '{"version":1,"step":71,"ti');

  const [losses, aucs] = [new Map(), []];
  const hooks = {
    afterStep: ({ step, loss }) => void losses.set(step, loss),
    afterEval: ({ step, eval: { auc } }) => void aucs.push([step, Math.fround(auc)]),
  };
  await train(config, { out: file("unbroken"), hooks });
  const lines = [];
  const result = await train(config, { out, resume: true, log: (line, kind) => kind || lines.push(line) });
  expect(lines).toEqual([]);
  const history = historyOf(out);
  expect(stepsOf(out)).toEqual(stepsOf(file("unbroken")));
  for (const [at, { step, loss, rows }] of history.entries()) {
    const since = [...losses].filter(([one]) => one > (history[at - 1]?.step ?? 0) && one <= step);
    expect(loss).toBeCloseTo(sum(since.map(([, one]) => one)) / since.length, 5);
    expect(rows).toBe(20 * step);
  }
  expect(history.at(-1)).toMatchObject({ step: 200, table_rows: result.table_rows, tables: { shop: 10, noise: 5 } });

  const seen = JSON.parse(await run("-c", READER, file("run/tensorboard/rank-0"), file("run/dumps/step-3-rank-0.npz")));
  expect(seen.scalars["eval/click/auc"]).toEqual(aucs);
  const tags = {
    loss: "train/loss",
    dense_lr: "train/dense_lr",
    rows_per_second: "train/rows_per_second",
    table_rows: "tables/rows",
  };
  for (const [key, tag] of Object.entries(tags))
    expect(seen.scalars[tag]).toEqual(history.map((entry) => [entry.step, Math.fround(entry[key])]));
  expect(seen.scalars["table_rows/shop"].at(-1)).toEqual([200, 10]);
  expect(seen.arrays).toMatchObject({ "input/ids": ["uint64", 40], "gradient/hidden.0": ["float32", 20, 16] });
  expect(seen.loss).toBeCloseTo(losses.get(4), 5);
});

test("the summary finds the columns that the clicks were drawn from", async () => {
  const { file } = scratch();
  const result = await train(configFor(file), { out: file("run") });
  const { importance, curves, eval: scores } = summaryOf(file("run"));
  expect(importance[0].columns.map(({ name }) => name)).toEqual(["shop", "price", "noise"]);
  expect(curves).toMatchObject([{ label: "click", rows: 3000 }]);
  expect(scores.tasks.click.auc).toBe(result.eval.auc);
  expect(result.report).toBe(file("run/report.html"));
});

test("resuming a finished run writes its report only if a kill came before that", async () => {
  const { file } = scratch();
  const [config, out] = [configFor(file, { steps: 10 }), file("run")];
  await train(config, { out });
  const { curves } = summaryOf(out);
  expect((await train(config, { out, resume: true })).report).toBeNull();
  rmSync(file("run/summary.json"));
  expect((await train(config, { out, resume: true })).report).toBe(file("run/report.html"));
  expect(summaryOf(out).curves).toEqual(curves);
  expect(stepsOf(out)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
});

test("--overwrite keeps the old run's files until the new one is saved, and nothing of them after", async () => {
  const { file } = scratch();
  const out = file("run");
  await train(configFor(file, { dump_steps: [0] }), { out });
  file("run/tensorboard/rank-1/events.out.tfevents.1.000.recloom", "");
  file("run/tensorboard/rank-0/events.out.tfevents.1.theirs", "");
  const contents = () =>
    readdirSync(out, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => [name, readFileSync(`${parentPath}/${name}`, "latin1")]);
  const before = contents();
  await slowly((failAt) =>
    expect(train(configFor(file), { out, overwrite: true, hooks: failAt(30) })).rejects.toThrow("crash"),
  );
  expect(contents()).toEqual(before);

  await train(configFor(file), { out, overwrite: true, hooks: stopAt(5) });
  expect(stepsOf(out)).toEqual([1, 2, 3, 4, 5]);
  expect(summaryOf(out).step).toBe(5);
  expect(existsSync(file("run/dumps"))).toBe(false);
  expect(readdirSync(file("run/tensorboard"))).toEqual(["rank-0"]);
  expect(readdirSync(file("run/tensorboard/rank-0"))).toEqual([
    "events.out.tfevents.1.theirs",
    expect.stringMatching(/recloom$/),
  ]);
});

test.each(["metrics.jsonl", "summary.json", "report.html"])("somebody else's %s is not replaced", async (name) => {
  const { file } = scratch();
  file(`run/${name}`, '{"mine": 1}\n');
  await expect(train(configFor(file), { out: file("run") })).rejects.toThrow(`${name} is not recloom's`);
  expect(readdirSync(file("run"))).toEqual([name]);
});

test("a history that cannot be written costs one warning, and not the run", async () => {
  const { file } = scratch();
  file("run/tensorboard", "a file in the way");
  const lines = [];
  const log = (line, kind) => kind || lines.push(line);
  const result = await train({ ...configFor(file), checkpoint: { every_steps: 90 } }, { out: file("run"), log });
  expect(result.steps).toBe(200);
  expect(lines).toEqual([expect.stringMatching(/^Warning: the run's metrics or report are incomplete: .*tensorboard/)]);
});

test.skipIf(skipSeaweedfs)(
  "a run in a bucket keeps one event file and its whole history, and can be reported on",
  async () => {
    const server = await newBucket();
    onTestFinished(() => vi.unstubAllEnvs());
    for (const [name, value] of Object.entries(server.env)) vi.stubEnv(name, value);
    const { file } = scratch();
    const [config, out] = [
      { ...configFor(file, { steps: 9 }), checkpoint: { every_steps: 3 } },
      `${server.url}/runs/a`,
    ];
    await train(config, { out, hooks: stopAt(4) });
    expect((await train(config, { out, resume: true })).report).toBe(`${out}/report.html`);
    const storage = await openStorage(out);
    file("copy/metrics.jsonl", await readSmallFile(storage, "metrics.jsonl"));
    expect(stepsOf(file("copy"))).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
    expect(await storage.list("tensorboard/rank-0")).toHaveLength(1);
    await report(out, { out: file("a.html") });
    expect(readFileSync(file("a.html"))).toEqual(await readSmallFile(storage, "report.html"));
  },
);

test("a million steps make under a thousand entries, at round steps", () => {
  const timeline = new Timeline([], { step: 0, rows: 0 }, () => []);
  const now = performance.now();
  for (let step = 1; step <= 1e6; step++)
    timeline.add({ step, rows: 1, loss: step % 2 ? 1 : Number.NaN, dense_lr: 1, sparse_lr: 1 }, now);
  expect(timeline.entries.length).toBeLessThan(1000);
  expect(timeline.entries.slice(-2)).toMatchObject([{ step: 990_000 }, { step: 1e6, rows: 1e6, loss: 1 }]);
});
