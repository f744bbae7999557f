import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { evaluate, InputError, RunError, readConfig, synth, train } from "../../dist/index.js";
import { probabilities, scratch } from "../support/run.js";

async function clicks(rows = 1000) {
  const { file } = scratch();
  const data = file("clicks.csv");
  await synth(data, { rows });
  const config = (more = {}) => ({
    model: { hidden: [8], embedding_dim: 4 },
    ...more,
    data: { train: data, ...more.data },
    train: { batch_size: 64, ...(more.train?.steps === undefined && { epochs: 1 }), ...more.train },
  });
  return { file, data, config };
}

test.each([
  [{}, 16, 1000],
  [{ epochs: 3 }, 48, 3000],
  [{ steps: 5 }, 5, 320],
  [{ steps: 40 }, 40, 2512],
  [{ steps: 40, epochs: 2 }, 32, 2000],
  [{ epochs: 2, drop_remainder: true }, 30, 1920],
])("with %j, 1,000 rows in batches of 64 take %i steps over %i rows", async (settings, steps, rows) => {
  const { file, config } = await clicks();
  expect(await train(config({ train: settings }), { out: file("run") })).toMatchObject({
    steps,
    rows,
    ranks: 1,
    eval: null,
  });
});

test.each(["dlrm", "dcnv2", "widedeep"])(
  "%s: the same seed gives the same bits, and another seed others",
  async (type) => {
    const { file, data, config } = await clicks();
    const run = async (out, seed) => {
      await train(config({ model: { type, hidden: [8] }, train: { seed, batch_size: 200 } }), {
        out: file(out),
        threads: 3,
      });
      return probabilities(file(out), data);
    };
    const first = await run("a", 1);
    expect(await run("b", 1)).toEqual(first);
    expect(await run("c", 2)).not.toEqual(first);
  },
);

test("the run's config.toml trains the same model again", async () => {
  const { file, data, config } = await clicks();
  await train(config({ model: { type: "widedeep" } }), { out: file("a") });
  await train(await readConfig(file("a/config.toml")), { out: file("b") });
  expect(await probabilities(file("b"), data)).toEqual(await probabilities(file("a"), data));
  expect(readFileSync(file("b/config.toml"), "utf8")).toBe(readFileSync(file("a/config.toml"), "utf8"));
});

test("periodic evaluation runs when due, changes nothing, and the last scores every row as `evaluate` does", async () => {
  const { file, data, config } = await clicks();
  const other = file("other.csv");
  await synth(other, { rows: 2049, seed: 2 });
  const seen = [];
  const hooks = { afterEval: (event) => void seen.push([event.step, event.eval.rows]) };
  const result = await train(config({ data: { eval: other }, train: { eval_every: 8, eval_steps: 2 } }), {
    out: file("a"),
    hooks,
  });
  const plain = await train(config(), { out: file("b") });
  expect(seen).toEqual([
    [8, 128],
    [16, 2049],
  ]);
  expect(result.table_rows).toBe(plain.table_rows);
  expect(await probabilities(file("a"), data)).toEqual(await probabilities(file("b"), data));
  expect(await evaluate(file("a"), other)).toEqual(result.eval);
});

test("log loss is that of the predicted probabilities", async () => {
  const { file, data, config } = await clicks();
  const result = await train(config({ data: { eval: data } }), { out: file("run") });
  const labels = readFileSync(data, "utf8")
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line[0] === "1");
  const losses = (await probabilities(file("run"), data)).map((p, row) => -Math.log(labels[row] ? p : 1 - p));
  expect(result.eval.logloss).toBeCloseTo(losses.reduce((a, b) => a + b) / 1000, 7);
});

test("table_rows counts each distinct id once, with its wide weight", async () => {
  const { file } = scratch();
  const data = file("a.csv", "label,a,b\n1,x,x\n0,y,x\n1,x,z\n0,w,z\n");
  const rows = async (out, features) =>
    (
      await train(
        { data: { train: data }, model: { type: "widedeep" }, train: { epochs: 1 }, features },
        { out: file(out) },
      )
    ).table_rows;
  expect(await rows("apart")).toBe(5);
  expect(await rows("shared", { a: { table: "t" }, b: { table: "t" } })).toBe(4);
});

test("several labels are learnt together", async () => {
  const { file } = scratch();
  const lines = Array.from({ length: 2000 }, (_, row) => `${row % 2},${Number(row % 3 === 0)},k${row % 6}`);
  const data = file("a.csv", `one,two,kind\n${lines.join("\n")}`);
  const { eval: result } = await train(
    { data: { train: data, eval: data, label: ["one", "two"] }, train: { epochs: 4, batch_size: 64 } },
    { out: file("run") },
  );
  expect([result.tasks.one.auc, result.tasks.two.auc]).toEqual([1, 1]);
});

test.each([1, 16])(
  "a run of %i steps that diverges names the step and the cause, and replaces no model",
  async (steps) => {
    const { file, data, config } = await clicks();
    await train(config(), { out: file("run") });
    const before = [readdirSync(file("run")), await probabilities(file("run"), data)];
    const wild = config({ optimizer: { dense: { name: "sgd", lr: 1e30 } }, train: { steps } });
    const error = await train(wild, { out: file("run"), overwrite: true }).catch((caught) => caught);
    expect(error).toBeInstanceOf(RunError);
    expect(error.message).toMatch(/no longer finite at step \d+.*optimizer\.dense\.lr/);
    expect([readdirSync(file("run")), await probabilities(file("run"), data)]).toEqual(before);
  },
);

test("a huge unscaled number is named as the cause", async () => {
  const { file } = scratch();
  const data = file("a.csv", `label,x\n${"1,3e38\n0,-3e38\n".repeat(200)}`);
  const failing = train(
    { data: { train: data }, train: { epochs: 1 }, features: { x: { transform: "none" } } },
    { out: file("run") },
  );
  await expect(failing).rejects.toThrow(/unscaled; give its feature transform/);
  expect(existsSync(file("run"))).toBe(false);
});

test.each([
  [{ model: { type: "dlrm", bottom: [7] } }, /widths 16 and 7/],
  [{ train: { eval_every: 2 } }, /nothing to evaluate on; set `data.eval` or train.holdout/],
  [{ train: { batch_size: 2000, drop_remainder: true } }, /would drop all 1,000 rows/],
  [{ embedding: { eviction_threshold: 5 } }, /data\.timestamp/],
  [{ embedding: { tables: { usr: { max_rows: 5 } } } }, /did you mean "user"/],
  [{ embedding: { cache_mode: "ssd", memory_mb: 0.001 } }, /set it to [\d.]+ or more/],
])("%j is refused, and leaves no folder", async (settings, message) => {
  const { file, config } = await clicks();
  const error = await train(config(settings), { out: file("run") }).catch((caught) => caught);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
  expect(existsSync(file("run"))).toBe(false);
});

test("the disk tier gives the predictions that memory gives, bit for bit", async () => {
  const { file, data, config } = await clicks(20_000);
  const run = async (out, embedding) => {
    const { tables } = await train(config({ embedding: { access_threshold: 2, ...embedding }, train: { epochs: 2 } }), {
      out: file(out),
    });
    return { onDisk: tables.some((table) => table.disk_bytes > 0), scores: await probabilities(file(out), data) };
  };
  const [memory, disk] = [await run("a"), await run("b", { cache_mode: "ssd", memory_mb: 0.03 })];
  expect([memory.onDisk, disk.onDisk]).toEqual([false, true]);
  expect(disk.scores).toEqual(memory.scores);
  expect(readdirSync(file("b"))).not.toContain("ssd");
});

test("a file that is not recloom's is never replaced", async () => {
  const { file, config } = await clicks();
  const mine = file("run/config.toml", "# mine\n");
  await expect(train(config(), { out: file("run"), overwrite: true })).rejects.toThrow(/config\.toml is not recloom's/);
  expect(readFileSync(mine, "utf8")).toBe("# mine\n");
});

test("a bad row in the evaluation data does not cost the training", async () => {
  const { file, data, config } = await clicks();
  const bad = file("bad.csv", `${readFileSync(data, "utf8")}2,u1,i1,s1,tv,,1,1\n`);
  const failing = train(config({ data: { eval: bad } }), { out: file("run") });
  await expect(failing).rejects.toThrow(/bad\.csv, line 1002, column 1.*saved at step 16/);
  const resumed = await train(config({ data: { eval: data } }), { out: file("run"), resume: true });
  expect(resumed).toMatchObject({ steps: 16, rows: 0, eval: { rows: 1000 } });
});

test("a header in words trains the model that its snake case does", async () => {
  const { file } = scratch();
  const scores = async (name, header) => {
    const data = file(`${name}.csv`, `${header}\n1,a\n0,b\n`);
    await train({ data: { train: data }, train: { epochs: 1 } }, { out: file(name) });
    return probabilities(file(name), data);
  };
  expect(await scores("words", "Label,User Id")).toEqual(await scores("snake", "label,user_id"));
});
