import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { train } from "../../dist/index.js";
import { recloom, scratch, sets, start } from "../support/run.js";

const ROWS = 'note,click,user\n"a, ""b""",1,u1\n=1+1,0,u2\n-5,1,u1\n-x_y,0,u3\n';

async function trained() {
  const { file, folder } = scratch();
  const [data, run] = [file("a.csv", ROWS), file("run")];
  await train(
    { data: { train: data }, train: { epochs: 1 }, features: { note: { type: "ignore" } } },
    { out: run, threads: 1 },
  );
  return { file, folder, data, run };
}

const cellsOf = (csv) =>
  csv
    .trimEnd()
    .split("\n")
    .map((line) => line.replace(/0\.\d{9}$/, "P"));

test("demo says that its data is synthetic, and comes near the best possible AUC", { tags: ["slow"] }, async () => {
  const { folder } = scratch();
  const { code, stdout, stderr } = await recloom(["demo", "--json", "--threads", "1"], { cwd: folder });
  const result = JSON.parse(stdout);
  expect([code, result.synthetic, readdirSync(folder)]).toEqual([0, true, []]);
  expect(stderr).toMatch(/synthetic/);
  expect(result.eval.auc).toBeLessThan(result.best_possible_auc);
  expect(result.eval.auc).toBeGreaterThan(result.best_possible_auc - 0.05);
  const { ndcg_at_10, popularity } = result.recommending.eval;
  expect(ndcg_at_10).toBeGreaterThan(1.2 * popularity.ndcg_at_10);
});

test("synth writes the same rows to a pipe and a gzip file, and replaces no file unasked", async () => {
  const out = scratch().file("a.csv.gz");
  const { stdout } = await recloom(["synth", "--rows", "5000"]);
  await recloom(["synth", "--rows", "5000", "--out", out]);
  expect(stdout.trimEnd().split("\n")).toHaveLength(5001);
  expect(await recloom(["synth", "--out", out])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--overwrite/),
  });
  expect(gunzipSync(readFileSync(out)).toString()).toBe(stdout);
});

test("train prints one JSON object, is quiet when asked, and refuses a folder that holds a run", async () => {
  const { file } = scratch();
  const args = ["train", "-", "--label", "click", "--out", file("run"), "--json", "--quiet"];
  const { stdout, stderr } = await recloom(args, { input: ROWS });
  expect(stderr).toBe("");
  expect(Object.keys(JSON.parse(stdout))).toEqual(
    expect.arrayContaining([
      "steps",
      "rows",
      "seconds",
      "samples_per_second",
      "kernels",
      "ranks",
      "table_rows",
      "eval",
    ]),
  );
  expect(await recloom(args, { input: ROWS })).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/--resume.*--overwrite/),
  });
  expect((await recloom([...args, "--overwrite"], { input: ROWS })).code).toBe(0);
});

test("predict keeps columns as text, in order, and needs no label", async () => {
  const { file, data, run } = await trained();
  const kept = await recloom(["predict", run, data, "--keep", "note", "--keep", "click"]);
  expect(cellsOf(kept.stdout)).toEqual(["note,click_input,click", '"a, ""b""",1,P', "'=1+1,0,P", "-5,1,P", "-x_y,0,P"]);
  expect(kept.stderr).toMatch(/1 value that a spreadsheet would run/);
  const unlabelled = await recloom(["predict", run, file("b.csv", "USER\nu1\nu2\nu1\nu3\n")]);
  expect(unlabelled.stdout).toBe((await recloom(["predict", run, data])).stdout);
});

test("predict leaves a blank for a skipped row, and after an error no half file", { tags: ["slow"] }, async () => {
  const { file, folder, run } = await trained();
  const data = file("b.csv", "note,user\na,u1\nb,u2,extra\nc,u3\n");
  const skipping = await recloom(["predict", run, data, "--keep", "note", ...sets("data.bad_rows=skip")]);
  expect(cellsOf(skipping.stdout)).toEqual(["note,click", "a,P", "b,", "c,P"]);
  expect(skipping.stderr).toMatch(/Skipped 1 bad row/);
  const out = file("out.csv", "earlier");
  expect(await recloom(["predict", run, data, "--out", out])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/b\.csv, line 3/),
  });
  expect([readFileSync(out, "utf8"), readdirSync(folder).sort()]).toEqual([
    "earlier",
    ["a.csv", "b.csv", "out.csv", "run"],
  ]);
});

test("a reader that closes the pipe early is no failure", async () => {
  const { file, run } = await trained();
  const child = start(["predict", run, file("long.csv", `user\n${"u1\n".repeat(200_000)}`)]);
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await child.done).toMatchObject({ code: 0, stderr: "" });
});

test("AUC with one class present is undefined", async () => {
  const { file, run } = await trained();
  const data = file("b.csv", "click,user\n1,u1\n1,u2\n");
  expect((await recloom(["eval", run, data])).stdout).toMatch(/AUC undefined/);
  expect(JSON.parse((await recloom(["eval", run, data, "--json"])).stdout)).toMatchObject({
    rows: 2,
    auc: null,
    tasks: { click: { auc: null } },
  });
});

test("inspect describes a run's tables, and prints a config for data that trains", async () => {
  const { file, data, run } = await trained();
  const report = JSON.parse((await recloom(["inspect", run, "--verify", "--json"])).stdout);
  expect(report).toMatchObject({
    kind: "run",
    format_version: 2,
    step: 1,
    verified_files: 3,
    tables: [{ name: "user", rows: 3, waiting: 0 }],
  });
  const { stdout } = await recloom(["inspect", data]);
  const config = file("a.toml", stdout.slice(stdout.indexOf("# ")));
  expect((await recloom(["train", data, "-c", config, "--out", file("again")])).code).toBe(0);
});

test("inspect names each label's task, and the metric that the best step was chosen by", {
  tags: ["slow"],
}, async () => {
  const { file } = scratch();
  const rows = Array.from({ length: 90 }, (_, i) => `u${i % 9},${1000 * (i % 9)},${["pop", "rock", "jazz"][i % 3]}\n`);
  const data = file("a.csv", `user,spend,genre\n${rows.join("")}`);
  const { stdout } = await recloom(["inspect", data, "--label", "spend", "--label", "genre"]);
  expect(stdout).toMatch(/^Label spend: regression.*\nLabel genre: multi-class, one of 3/m);
  const training = ["train", data, "--label", "spend", "--eval", data, "--out", file("run")];
  await recloom([...training, ...sets("train.epochs=3", "train.eval_every=1")]);
  const shown = /^Label spend: regression.*\nBest evaluation: RMSE ([\d.]+), at step (\d)/m;
  const [, rmse, step] = shown.exec((await recloom(["inspect", file("run")])).stdout);
  const { tasks } = JSON.parse((await recloom(["eval", file("run"), data, "--checkpoint", step, "--json"])).stdout);
  expect(Number(rmse)).toBeCloseTo(tasks.spend.rmse, 0);
});

test.each([
  [() => ["train", "--out", "new"], /no training data/],
  [(at) => ["train", at.data, "--lable", "x"], /unknown option/],
  [(at) => ["train", at.data, "--model", "dcn2"], /did you mean "dcnv2"/],
  [(at) => ["train", at.data, "--threads", "0"], /threads must be/],
  [(at) => ["train", at.data, "--out", at.data], /a\.csv/],
  [(at) => ["eval", at.folder, at.data], /holds no model/],
  [(at) => ["eval", at.run, at.data, ...sets("model.type=dlrm")], /fixed when a model is trained/],
  [(at) => ["predict", at.run, at.data, "--out", at.data], /also the input/],
  [(at) => ["predict", at.run, at.data, "--keep", "nope"], /no column is named "nope"/],
])("wrong call %# exits with 2 and no stack trace", async (argsOf, message) => {
  const at = await trained();
  const { code, stdout, stderr } = await recloom(argsOf(at), { cwd: at.folder });
  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/\n\s+at /);
});
