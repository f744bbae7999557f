// Where an embedding is kept, and where a run stops, change no bit.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { killAndResume } from "../../scripts/kill-and-resume.js";
import { clicks, config, plainConfig } from "../checkpoint/clicks.js";
import { stateOf, workspace } from "../checkpoint/support.js";
import { expectSameState, expectSameTraining, fit, ON_GPU, STEADY, theGpu } from "./support.js";

test.each(["f32", "bf16"])(
  "a budget of a tenth of the %s tables, small pages and a disk change no bit",
  async (precision) => {
    const { data, file } = workspace(1200, { users: 5000 });
    const base = plainConfig(data, ON_GPU, {
      data: { eval: data },
      model: { wide: true, embedding_dim: 16 },
      train: { epochs: 2, batch_size: 30, eval_every: 30, eval_steps: 2 },
      optimizer: { sparse: { name: "lazy_adam" } },
      embedding: { precision, eviction_steps: 45, evict_every_steps: 7 },
      checkpoint: { delta_every_steps: 17 },
    });
    const { counters } = await theGpu();
    const run = async (name, embedding) => {
      const before = counters.bytesReceived;
      const result = await fit(file(name), [base, { embedding }]);
      expect(result.said).not.toMatch(/exceeded/);
      return { ...result, received: counters.bytesReceived - before, state: await stateOf(result.out) };
    };
    const whole = await run("whole", {});
    const total = (key) => whole.tables.reduce((sum, table) => sum + table[key], 0);
    const recordBytes = 4 * (2 * 17 + (precision === "f32" ? 17 : 9));
    const device_mb = (total("rows") * recordBytes) / 2 ** 20 / 10;
    const tenth = await run("tenth", { device_mb });
    expect(tenth.received).toBeGreaterThan(whole.received);
    const onDisk = await run("disk", { device_mb, cache_mode: "ssd", memory_mb: 3 * device_mb });
    expect(onDisk.tables.some((table) => table.disk_bytes > 0)).toBe(true);
    for (const other of [tenth, onDisk]) expect([other.state, other.eval]).toEqual([whole.state, whole.eval]);
  },
);

test("a table that is larger than any buffer", async () => {
  const { data, file } = workspace(5000, { users: 1e6 });
  const base = plainConfig(data, ON_GPU, {
    features: { user: { dim: 24 } },
    model: { type: "widedeep" },
    train: { batch_size: 500 },
    optimizer: { sparse: { name: "lazy_adam" } },
  });
  const whole = await fit(file("whole"), [base]);
  const maxWords = 2048 * 48;
  expect(whole.table_rows * 3 * 24).toBeGreaterThan(3 * maxWords);
  await theGpu(maxWords);
  expect(await stateOf((await fit(file("paged"), [base])).out)).toEqual(await stateOf(whole.out));
});

test("later batches whose embeddings are larger than any buffer", async () => {
  const { data, file } = workspace(1);
  const [rows, tagsInRow, dim, maxWords] = [60, 160, 64, 2048 * 96];
  // After the first batch, which has 20 rows, each row has long lists of its own tags.
  const lines = clicks(rows).split("\n");
  for (let row = 21; row <= rows; row++) {
    const tags = Array.from({ length: tagsInRow }, (_, at) => `t${row}-${at}`);
    lines[row] = lines[row].split(",").with(3, tags.join("|")).join();
  }
  writeFileSync(data, lines.join("\n"));
  expect(20 * tagsInRow * dim).toBeGreaterThan(maxWords);
  const base = plainConfig(data, ON_GPU, {
    data: { eval: data, shuffle_rows: 0 },
    features: { tags: { dim } },
    model: { type: "widedeep" },
    optimizer: { sparse: { name: "sgd", lr: 50 } },
    // The evaluation finds some embeddings on the device, and some on the host.
    embedding: { precision: "bf16", device_mb: 0.01 },
  });
  const whole = await fit(file("whole"), [base]);
  await theGpu(maxWords);
  const split = await fit(file("split"), [base]);
  expect(split.eval).toEqual(whole.eval);
  expect(await stateOf(split.out)).toEqual(await stateOf(whole.out));
});

test("a budget that no batch fits is exceeded, with one warning", async () => {
  const { data, file } = workspace(200);
  const { gpu } = await expectSameTraining(file, [plainConfig(data, STEADY, { embedding: { device_mb: 1e-5 } })]);
  expect(gpu.said.match(/embedding.device_mb = 0.00001 holds 0 embeddings, but one batch needs \d+/g)).toHaveLength(1);
});

test("admission, eviction, caps and the disk tier go as on the CPU", async () => {
  const { data, file } = workspace(800, { users: 300 });
  const embedding = { eviction_steps: 12, max_rows: 60, memory_mb: 0.006, device_mb: 0.003 };
  const { gpu } = await expectSameTraining(file, [config(data, STEADY, { embedding })]);
  for (const key of ["waiting", "evicted", "capped", "disk_bytes"])
    expect(
      gpu.tables.some((table) => table[key] > 0),
      key,
    ).toBe(true);
});

test.each(["f32", "bf16"])("new %s embeddings have the CPU's bits", async (precision) => {
  const { data, file } = workspace(100);
  const still = plainConfig(data, {
    model: { embedding_dim: 5 },
    embedding: { precision },
    optimizer: { sparse: { name: "sgd", lr: 0 } },
  });
  const { cpu, gpu } = await expectSameTraining(file, [still, STEADY]);
  expect((await stateOf(gpu.out)).tables).toEqual((await stateOf(cpu.out)).tables);
});

test("bf16 embeddings are rounded by the CPU's random bits", async () => {
  const { data, file } = workspace(20);
  const oneStep = plainConfig(data, STEADY, {
    model: { embedding_dim: 5, wide: true },
    embedding: { precision: "bf16" },
  });
  const { cpu, gpu } = await expectSameTraining(file, [oneStep], {}, 1e-3);
  const weightsOf = async ({ out }) =>
    Object.values((await stateOf(out)).tables).flatMap((table) =>
      Object.keys(table)
        .sort()
        .flatMap((id) => table[id].weights),
    );
  const [actual, expected] = [await weightsOf(gpu), await weightsOf(cpu)];
  // Other random bits would round a third of them the other way.
  expect(actual.filter((bits, at) => bits !== expected[at]).length).toBeLessThan(expected.length / 50);
});

test("a run moves to the GPU and back, and its saved config names no device", async () => {
  const { data, file } = workspace(600, { users: 300 });
  const base = config(data, STEADY);
  await fit(file("stayed"), [base, { train: { steps: 30 } }]);
  const devices = [];
  for (const train of [{ steps: 10 }, { steps: 20, device: "gpu" }, { steps: 30 }])
    devices.push((await fit(file("moved"), [base, { train }], { resume: true })).device);
  expect(devices).toEqual(["cpu", "gpu", "cpu"]);
  await expectSameState(file("moved"), file("stayed"));
});

test("runs that are killed and resumed end bit-identical to an unbroken one", async () => {
  const more = {
    train: { device: "gpu", epochs: 1, batch_size: 64 },
    embedding: { device_mb: 0.005, eviction_steps: 20, memory_mb: 0.012 },
    checkpoint: { every_steps: 20, delta_every_steps: 5 },
  };
  // It throws on any difference.
  expect((await killAndResume(2, { more })).runs).toBeGreaterThan(1);
});
