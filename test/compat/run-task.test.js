import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readConfig } from "../../dist/compat/config-file.js";
import { runTask } from "../../dist/compat/recsdk/run-task.js";
import { onRanks } from "../cluster/support.js";
import { refusal, saved } from "../data/support.js";
import { CLI, recloom, scratch, sets, sharedPath } from "../support/run.js";

const SMALL = { model: { hidden: [16] }, optimizer: { dense: { lr: 0.01 }, sparse: { lr: 0.01 } } };

function demo({ steps = 10, evalSteps = 2 } = {}) {
  const { file } = scratch();
  const lines = [];
  const run = (mode, options) => {
    const keys = `mode = "${mode}"\nsaved_path = '${file("saved")}'\ntrain_steps = ${steps}\nbatch_number = ${1.5 * steps}\neval_steps = ${evalSteps}`;
    const log = (line) => lines.push(line);
    return runTask(file("demo.toml", `[model]\n${keys}`), {
      env: { BATCH_SIZE: "256" },
      overrides: SMALL,
      threads: 1,
      log,
      ...options,
    });
  };
  return { file, run, lines };
}

test("the demo trains, goes on from its model, predicts with it, and starts afresh", { tags: ["slow"] }, async () => {
  const { file, run, lines } = demo({ steps: 40, evalSteps: 8 });
  const first = await run("train_and_evaluate");
  expect(first).toMatchObject({ synthetic: true, steps: 40, rows: 40 * 256, eval: { rows: 8 * 256 } });
  expect(Object.values(first.eval.tasks).map(({ auc }) => auc > 0.6)).toEqual([true, true]);

  const more = await run("load_and_train");
  expect(more).toMatchObject({ steps: 80, rows: 40 * 256 });

  const predicted = await run("predict");
  expect(predicted).toMatchObject({ steps: 80, rows: 8 * 256, eval: { auc: more.eval.auc } });
  const [header, ...rows] = readFileSync(predicted.predictions, "utf8").trim().split("\n");
  expect([header, rows.length]).toEqual(["label_0,label_1", 8 * 256]);

  file("saved/notes.txt", "mine");
  expect(await run("train_and_evaluate")).toMatchObject({ steps: 40, eval: { auc: first.eval.auc } });
  expect(lines.join()).toContain("Starting afresh");
  expect([existsSync(more.checkpoint), readFileSync(file("saved/notes.txt"), "utf8")]).toEqual([false, "mine"]);
  expect(existsSync((await readConfig(file("saved/config.toml"))).data.train[0])).toBe(false);
});

test("a stopped task is resumed to the same model", { tags: ["slow"] }, async () => {
  const { run } = demo();
  const whole = await run("train_and_evaluate");
  await run("train_and_evaluate", {
    hooks: { afterStep: ({ step }, control) => (step === 7 ? control.stop() : undefined) },
  });
  expect(await run("train_and_evaluate", { resume: true })).toMatchObject({
    rows: 3 * 256,
    eval: { auc: whole.eval.auc },
  });
});

test("two ranks train what one does at twice the batch, and predict with it", { tags: ["slow"] }, async (context) => {
  const { file, run } = demo();
  const alone = await run("train_and_evaluate", { overrides: { ...SMALL, data: { shuffle_rows: 0 } } });
  const path = file("demo.toml");
  const small = sets("model.hidden=[16]", "optimizer.dense.lr=0.01", "optimizer.sparse.lr=0.01", "data.shuffle_rows=0");
  const onTwo = async () => {
    const { stdout } = await onRanks(context, 2, [CLI, "run", "-p", path, "--json", ...small], { BATCH_SIZE: "128" });
    return JSON.parse(stdout);
  };
  const trained = await onTwo();
  expect(trained).toMatchObject({
    ranks: 2,
    rows: alone.rows,
    eval: { logloss: expect.closeTo(alone.eval.logloss, 3) },
  });
  file("demo.toml", readFileSync(path, "utf8").replace("train_and_evaluate", "predict"));
  const { predictions, eval: evaluation } = await onTwo();
  expect(evaluation.auc).toBeCloseTo(trained.eval.auc, 5);
  expect(readFileSync(predictions, "utf8").trim().split("\n")).toHaveLength(1 + alone.eval.rows);
});

test("starting afresh leaves another tool's model as it is", async () => {
  const { file, run } = demo();
  const state = 'model_checkpoint_path: "model-0-200"\n';
  file("saved/checkpoint", state);
  expect(await refusal(run("train_and_evaluate"))).toContain("is not recloom's");
  expect(readFileSync(file("saved/checkpoint"), "utf8")).toBe(state);
});

test.each(["load_and_train", "predict"])("%s needs a model", async (mode) => {
  expect(await refusal(demo().run(mode))).toContain("holds no checkpoint; run the mode train_and_evaluate first");
});

test.each([
  ['[model]\nmode = "predit"', 'line 2, column 1: model.mode is "predit"; did you mean "predict"?'],
  [
    '[model]\nmode = "predict"\ntrain_step = 1',
    'line 3, column 1: unknown key model.train_step; did you mean "train_steps"?',
  ],
  ["\n[model]\ntrain_steps = 1", "line 2, column 1: model.mode is missing"],
  ["[model]\ntop_stack_dnn5_shape = 2", "line 2, column 1: model.top_stack_dnn5_shape is 2; expected 1"],
  ["[model]\nemb_dim = 8", "set DLRM_CRITEO_DATA_PATH"],
  [
    '[model]\nmode = "train_and_evaluate"\nbatch_number = 1_000_000',
    "over the limit of 67,108,864 rows; lower model.batch_number",
  ],
  ["[train]\nsteps = 1", "not a task file; use it with train"],
  ["[model\n", "line 1"],
])("the task %j is refused", async (text, message) => {
  expect(await refusal(runTask(saved(text, "task.toml"), { env: {}, out: scratch().file("run") }))).toContain(message);
});

test("the command runs RecSDK's demo.toml from its folder", async (context) => {
  const { folder, file } = scratch();
  file(
    "demo.toml",
    readFileSync(sharedPath(context, "formats/recsdk/demo.toml"), "utf8").replace("num_server = 1", "num_server = 4"),
  );
  const env = { BATCH_SIZE: "8", INTERVAL: "150" };
  const { code, stdout, stderr } = await recloom(["run", "--json", "--threads", "1", ...sets("model.hidden=[8]")], {
    cwd: folder,
    env,
  });
  expect([code, JSON.parse(stdout)]).toMatchObject([
    0,
    { mode: "train_and_evaluate", steps: 200, rows: 1600, out: "saved_model" },
  ]);
  expect(stderr).toContain("BATCH_SIZE=8: train.batch_size = 8.");
  expect(stderr).toContain("local_rank_size times num_server is 4, but this run has 1 rank");
  expect(stderr).toMatch(
    /no effect here: model.distribution.interface, .*cm_chief_ip.*mxrec.log_level, mxrec.use_ranktable\./,
  );
  expect(existsSync(file("saved_model/interval_150/numpy_150/pred_0.npy"))).toBe(true);
});

test("RecSDK's dlrm.toml trains with the sizes and rates that it lists", async (context) => {
  const { folder, file } = scratch();
  const records = readFileSync(sharedPath(context, "formats/tfrecord/dlrm.tfrecord"));
  for (const part of ["train", "test"]) file(`${part}/0.tfrecord`, records);
  const text = readFileSync(sharedPath(context, "formats/recsdk/dlrm.toml"), "utf8");
  const path = file(
    "dlrm.toml",
    text
      .replace("test_epoch = 1", "test_epoch = 2")
      .replaceAll(/= (1024|512|128)$/gm, (all, size, at) =>
        /(shape|dim) $/.test(text.slice(0, at)) ? `= ${size / 32}` : all,
      ),
  );
  const lines = [];
  const env = { DLRM_CRITEO_DATA_PATH: folder, BATCH_SIZE: "512" };
  const result = await runTask(path, { env, out: file("run"), threads: 1, log: (line) => lines.push(line) });
  expect(result).toMatchObject({ synthetic: false, steps: 4, eval: { rows: 4096 } });
  expect(await readConfig(file("run/config.toml"))).toMatchObject({
    model: { type: "dlrm", embedding_dim: 4, bottom: [16, 256, 4], hidden: [32, 32, 16, 256] },
    train: { epochs: 1, steps: 10_000, eval_every: 10_000, eval_steps: 1360, loss_scale: 1024 },
    optimizer: { dense: { name: "sgd", lr: 28.443 }, sparse: { lr: 33.71193, max_lr: 10, weight_decay: 0.0001 } },
    schedule: { warmup_steps: 297_000, decay_start_step: 5_326_020, decay_steps: 2_999_376 },
    embedding: { max_rows: 1e7 },
  });
  expect(lines.join("\n")).toMatch(/no effect here: .*model.l1_regularizer, model.prefetch_num.*tuned for/s);
});
