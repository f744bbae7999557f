import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { applyPreset } from "../../dist/compat/recsdk/apply-preset.js";
import { train } from "../../dist/index.js";
import { refusal } from "../data/support.js";
import { scratch, sharedPath } from "../support/run.js";

async function apply(name, options = {}) {
  const lines = [];
  const config = await applyPreset(name, { env: {}, log: (line) => lines.push(line), ...options });
  return { ...config, said: lines.join("\n") };
}

const ranks = (size) => ({ OMPI_COMM_WORLD_RANK: "1", OMPI_COMM_WORLD_SIZE: String(size) });
const LAYERS = { base_rates: [], embedding_dim: 128, bottom: [512, 256, 128], hidden: [1024, 1024, 512, 256] };

test("the presets have RecSDK's settings", async () => {
  const sgd = { dense: { name: "sgd", lr: 28.443 }, sparse: { name: "sgd", lr: 33.71193, max_lr: 10 } };
  const cross = { ...LAYERS, type: "dcnv2", cross_layers: 3, cross_rank: 512 };
  const schedule = { warmup_steps: 18_562, decay_start_step: 332_876, decay_steps: 187_461 };
  const train = { batch_size: 8192, epochs: 3 };
  expect(await apply("dlrm")).toMatchObject({ model: { ...LAYERS, type: "dlrm" }, train, optimizer: sgd, schedule });
  expect(await apply("dcnv2")).toMatchObject({ model: cross, train, optimizer: sgd, schedule });
  const adagrad = { name: "adagrad", lr: 0.004 };
  expect(await apply("dcnv2-multihot")).toEqual({
    model: cross,
    train: { ...train, epochs: 1 },
    optimizer: { dense: adagrad, sparse: adagrad },
    said: "",
  });
  expect(await apply("widedeep")).toMatchObject({
    model: { embedding_dim: 8, hidden: [256, 128, 64] },
    train: { batch_size: 4096, epochs: 1 },
    optimizer: { dense: { name: "adam", lr: 0.001 }, sparse: { name: "lazy_adam", lr: 0.001 } },
    schedule: { warmup_steps: 37_125 },
  });
  expect((await apply("mmoe")).model).toEqual({
    type: "mmoe",
    base_rates: [],
    experts: 8,
    expert_hidden: [16],
    hidden: [8],
  });
  expect(await refusal(apply("dlmr"))).toContain('did you mean "dlrm"?');
});

test("a batch is counted a rank, and the schedule follows the final global batch", async () => {
  const tuned = await apply("dlrm", { env: { ...ranks(8), BATCH_SIZE: "6912" } });
  expect(tuned.train.batch_size).toBe(55_296);
  expect(tuned.schedule).toEqual({ warmup_steps: 2750, decay_start_step: 49_315, decay_steps: 27_772 });
  expect(tuned.said).not.toContain("Warning");
  const small = await apply("dlrm", {
    env: { ...ranks(2), WARM_STEPS: "1_050" },
    overrides: { train: { batch_size: 100 } },
  });
  expect(small.schedule).toMatchObject({ warmup_steps: 10, decay_steps: 15_356_805 });
  expect(small.said).toContain("tuned for a global batch of 55,296");
  expect((await apply("dlrm", { env: ranks(2) })).train.batch_size).toBe(16_384);
});

test("flags beat the environment, that the config, and that the preset; only what took effect is printed", async () => {
  const { train, optimizer, said } = await apply("dlrm", {
    config: { train: { batch_size: 1, loss_scale: 1 }, optimizer: { dense: { lr: 1 }, sparse: { lr: 1 } } },
    env: { BATCH_SIZE: "2", DENSE_LR: "2", LOSS_SCALE: "" },
    overrides: { train: { batch_size: 3 } },
  });
  expect([train, optimizer.dense.lr, optimizer.sparse.lr]).toEqual([{ batch_size: 3, loss_scale: 1, epochs: 3 }, 2, 1]);
  expect(said).toBe("DENSE_LR=2: optimizer.dense.lr = 2.");
});

test("what hangs on a stated value follows it", async () => {
  const overrides = { model: { embedding_dim: 4 }, train: { steps: 5 } };
  const { model, train, optimizer, said } = await apply("dlrm", { overrides, env: { OPTIMIZER: "LazyAdam" } });
  expect([model.bottom, train.epochs]).toEqual([[512, 256, 4], undefined]);
  expect(optimizer).toEqual({ dense: { name: "lazy_adam" }, sparse: { name: "lazy_adam" } });
  expect(said).toContain("within a warm-up of 18562 steps");
});

const FAAE = { access_threshold: 1000, eviction_threshold: 180 };

test.each([
  [{ CACHE_MODE: "DDR" }, {}, { cache_mode: "memory" }],
  // 2.1M rows of 128 floats and a key.
  [{ CACHE_MODE: "SSD" }, {}, { cache_mode: "ssd", memory_mb: 1058 }],
  [
    { CACHE_MODE: "ssd", USE_DYNAMIC_EXPANSION: "0" },
    { embedding: { memory_mb: 5 } },
    { cache_mode: "ssd", memory_mb: 5, max_rows: 26.1e6 },
  ],
  [{ CACHE_MODE: "HBM" }, { train: { device: "gpu" } }, { cache_mode: "memory", device_mb: 12_085 }],
  [{ CACHE_MODE: "SSD" }, { train: { device: "gpu" } }, { cache_mode: "ssd", memory_mb: 1058, device_mb: 51 }],
  [{ USE_DYNAMIC_EXPANSION: "1" }, { embedding: { max_rows: 5 } }, undefined],
  [{ USE_FAAE: "1" }, {}, { ...FAAE, eviction_clock: "wall" }],
  [
    { USE_FAAE: "1" },
    { data: { timestamp: "t" }, embedding: { access_threshold: 2 } },
    { ...FAAE, access_threshold: 2 },
  ],
  [{ USE_FAAE: "0" }, { embedding: FAAE }, undefined],
  [
    { USE_DP: "1", HUGE_TLB_ENABLE: "0", USE_MODIFY_GRAPH: "1", RANK_ID: "0", TRAIN_RANK_SIZE: "1" },
    {},
    { replicate: true, huge_pages: false },
  ],
])("%j over %j sets the tables", async (env, config, expected) => {
  const { embedding, said } = await apply("dlrm", { env, config });
  expect(embedding).toEqual(expected);
  for (const [name, value] of Object.entries(env)) expect(said).toContain(`${name}=${value}: `);
});

test("the variables of training set their keys", async () => {
  const { train } = await apply("mmoe", { env: { LOSS_SCALE: "1024", USE_ADACONS: "1", INTERVAL: "50" } });
  expect(train).toMatchObject({
    loss_scale: 1024,
    aggregation: "adacons",
    eval_every: 50,
    dump_predictions: "interval_50",
  });
});

test.each(
  Object.entries({
    BATCH_SIZE: "0",
    DENSE_LR: "0,1",
    SPARSE_LR: "-1",
    LOSS_SCALE: "0",
    OPTIMIZER: "rmsprop",
    CACHE_MODE: "NVME",
    WARM_STEPS: "1.5",
    INTERVAL: "0x10",
    USE_FAAE: "2",
    USE_MODIFY_GRAPH: "on",
    RANK_ID: "1",
    TRAIN_RANK_SIZE: "8",
    DLRM_CRITEO_DATA_PATH: "no/such/folder",
  }),
)("%s=%s is refused by name", async (name, value) => {
  expect(await refusal(apply("dlrm", { env: { [name]: value } }))).toContain(`variable ${name} is "${value}"; `);
});

const SMALL = { BATCH_SIZE: "64", WARM_STEPS: "128", DECAY_START_STEPS: "2048", DECAY_STEPS: "4096" };
const SGD = { DENSE_LR: "0.1", SPARSE_LR: "1" };
const mean = (values) => values.reduce((total, value) => total + value) / values.length;

async function trainPreset(name, data, { env, overrides, ...options }) {
  const config = await applyPreset(name, { env: { ...SMALL, ...env }, config: { data: { train: data } }, overrides });
  const losses = [];
  const hooks = { afterStep: ({ loss }) => void losses.push(loss) };
  return { losses, ...(await train(config, { out: scratch().file("run"), threads: 1, hooks, ...options })) };
}

test.for([
  ["dlrm", "dlrm", SGD],
  ["dcnv2", "dlrm", SGD],
  ["dcnv2-multihot", "multihot", { DENSE_LR: "0.0005" }],
  ["widedeep", "widedeep", {}],
  ["mmoe", "mmoe", { DENSE_LR: "0.01" }],
])("the loss of %s falls on %s.tfrecord, with all fields in one table", async ([name, layout, env], context) => {
  const data = sharedPath(context, `formats/tfrecord/${layout}.tfrecord`);
  // At their own rank, the cross layers have ten million weights.
  const model = name.startsWith("dcnv2") ? { cross_rank: 16, hidden: [256, 64] } : {};
  const { losses, tables } = await trainPreset(name, data, { env, overrides: { model, train: { steps: 32 } } });
  expect(mean(losses.slice(-8))).toBeLessThan(mean(losses.slice(0, 3)) - 0.05);
  expect(tables.map((table) => table.name)).toEqual(["sparse_embeddings"]);
});

const TINY = {
  model: { embedding_dim: 4, bottom: [8, 4], hidden: [8] },
  data: { shuffle_rows: 0 },
  train: { steps: 8 },
};

test("a preset trains the same model on Criteo's text and on its npy files", async (context) => {
  const [text, npy] = ["text/rows.tsv", "npy/day_0_sparse.npy"].map((name) => sharedPath(context, `formats/${name}`));
  const one = await trainPreset("dlrm", text, { env: SGD, overrides: TINY });
  const other = await trainPreset("dlrm", npy, { env: SGD, overrides: TINY });
  expect(one.tables).toHaveLength(26);
  expect(other.losses).toEqual(one.losses.map((loss) => expect.closeTo(loss, 4)));
});

test("a preset's run on DLRM_CRITEO_DATA_PATH is resumed to the same losses", { tags: ["slow"] }, async (context) => {
  const records = readFileSync(sharedPath(context, "formats/tfrecord/dlrm.tfrecord"));
  const { file } = scratch();
  for (const part of ["train", "test"]) file(`day (1)/${part}/0.tfrecord`, records);
  const env = { ...SGD, DLRM_CRITEO_DATA_PATH: file("day (1)"), USE_MULTI_LOOKUP: "1" };
  const to = (steps, out) =>
    trainPreset("dcnv2", undefined, { env, overrides: { ...TINY, train: { steps } }, out: file(out), resume: true });
  const [whole, first, rest] = [await to(8, "whole"), await to(3, "parts"), await to(8, "parts")];
  expect([...first.losses, ...rest.losses]).toEqual(whole.losses);
  expect(rest.eval).toMatchObject({ rows: 2048, auc: whole.eval.auc });
  expect(readFileSync(file("parts/config.toml"), "utf8")).toContain('[features.second_look_up]\ncolumn = "C1"');
});
