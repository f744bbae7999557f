// Every model, task and optimizer trains ten steps to within 1e-4 of the CPU, in every weight and slot that is saved.
import { expect, test } from "vitest";
import { mergeConfigs } from "../../dist/config/read.js";
import { isRecommender, MODEL_TYPES, modelEntry } from "../../dist/models/catalog.js";
import { OPTIMIZERS } from "../../dist/optim/settings.js";
import { clicks, PLAIN, plainConfig } from "../checkpoint/clicks.js";
import { workspace } from "../checkpoint/support.js";
import { expectClose } from "../native/support.js";
import { csvOf } from "../recommend/support.js";
import { GENRES, workspace as logWorkspace, walks } from "../retrieval/logs.js";
import { scratch } from "../support/run.js";
import { table } from "../train/support.js";
import { expectSameTraining, fit, ON_GPU, STEADY } from "./support.js";

const TEN_STEPS = mergeConfigs(STEADY, { train: { steps: 10, batch_size: 20 }, optimizer: { dense: { lr: 0.01 } } });
const SMALL = {
  embedding_dim: 4,
  bottom: [4],
  hidden: [8],
  expert_hidden: [4],
  sequence_hidden: [4],
  second_hidden: [8],
};
const TWO_LABELS = ["mmoe", "ple", "multitask", "dbmtl"];
const SEQUENCE = { tags: { type: "sequence", separator: "|", max_length: 3, candidate: "item" } };

function configOf(data, model, ...more) {
  const { needsSequence } = modelEntry(model.type);
  const { price, ...others } = PLAIN.features;
  const hasTwoLabels = TWO_LABELS.includes(model.type);
  const features = { ...others, ...(!hasTwoLabels && { price }), ...(needsSequence && SEQUENCE) };
  const label = hasTwoLabels ? ["label", "price"] : "label";
  const groups = model.type === "twotower" && { groups: { item: ["item"] } };
  return [
    { data: { ...PLAIN.data, train: data, label }, features, model: { ...SMALL, ...groups, ...model } },
    TEN_STEPS,
    ...more,
  ];
}

test.each(MODEL_TYPES.filter((type) => !isRecommender(type) && type !== "custom"))("%s", async (type) => {
  const { data, file } = workspace(200, { users: 100 });
  await expectSameTraining(file, configOf(data, { type }));
});

test("a model of one's own, whose hook gets each step's loss in its own turn", async () => {
  const { data, file } = workspace(200, { users: 100 });
  const model = {
    build(ops, { dense, embeddings, outputWidth }) {
      const x = ops.concat(dense, embeddings);
      return ops.linear(
        "logit",
        ops.dropout(ops.multiply(x, ops.softmax(ops.linear("gate", x, x.width))), 0.2),
        outputWidth,
      );
    },
  };
  const seen = [];
  const afterStep = ({ step, loss }, run) => void (seen.push(step, loss) && step === 7 && run.stop());
  const { gpu } = await expectSameTraining(file, configOf(data, { type: "custom" }), { model, hooks: { afterStep } });
  expect(gpu.steps).toBe(7);
  expectClose(seen.slice(14), seen.slice(0, 14), 1e-5);
});

test.each([
  ["members, rates, dropout and batch norm", { members: 2, dropout: 0.2, batch_norm: true, wide: true }, {}],
  ["clipping under a loss scale", { members: 2 }, { train: { clip_norm: 0.05, loss_scale: 1024 } }],
  ["clipping alone", {}, { train: { clip_norm: 0.05 } }],
])("%s", async (_, model, more) => {
  const { data, file } = workspace(200, { users: 100 });
  const features = { by_item: { type: "rate", columns: ["item"] }, tags: { pooling: "mean" }, user: { dim: 3 } };
  await expectSameTraining(file, configOf(data, { type: "dcnv2", ...model }, { features }, more));
});

test("every task at once, with missing labels and weighted ids", async () => {
  const { file } = scratch();
  const cells = (uniform) => {
    const click = Number(uniform() < 0.5);
    const amounts = [1, 2, 3, 4].map(() => (uniform() < 0.1 ? "" : Math.floor(9 * uniform())));
    const bag = [1, 2].map(() => `w${Math.floor(9 * uniform())}:${uniform().toFixed(2)}`).join("|");
    return [click, click * Number(uniform() < 0.5), "abc"[Math.floor(3 * uniform())], ...amounts, bag, uniform()];
  };
  const losses = ["squared", "huber", "poisson", "tweedie"];
  const train = file("tasks.csv", table(`click,buy,kind,${losses},bag,x`, 200, cells));
  const labels = {
    buy: { after: "click" },
    ...Object.fromEntries(losses.map((loss) => [loss, { type: "regression", loss }])),
  };
  const data = { train, label: ["click", "buy", "kind", ...losses] };
  const features = { bag: { type: "ids", separator: "|", weighted: true } };
  await expectSameTraining(file, [{ data, labels, features, model: { type: "mmoe", ...SMALL } }, TEN_STEPS]);
});

test.each(OPTIMIZERS)("%s for embeddings, beside another optimizer for the wide weights", async (name) => {
  const { data, file } = workspace(200, { users: 100 });
  const wide = { name: name === "ftrl" ? "sgd" : "ftrl", l1: 0.001 };
  const optimizer = { sparse: { name, lr: 0.05, weight_decay: 0.01, nesterov: true }, wide };
  await expectSameTraining(file, configOf(data, { type: "widedeep" }, { optimizer }));
});

test.each([
  ["sasrec", true, { dropout: 0.2 }],
  ["dssm", true, { hidden: [8] }],
  ["dssm", false, { hidden: [8] }],
])("the recommender %s, where having times is %s", async (type, hasTimes, model) => {
  const { file, config } = logWorkspace(walks().map(({ time, ...event }) => (hasTimes ? { ...event, time } : event)));
  const data = { join: [{ file: file("genres.csv", csvOf(GENRES)) }] };
  const more = { data, model: { type, ...model }, train: { holdout: 0.2, clip_norm: 5 } };
  const { cpu, gpu } = await expectSameTraining(file, [config, TEN_STEPS, more]);
  expect(gpu.eval.ndcg_at_10).toBeCloseTo(cpu.eval.ndcg_at_10, 3);
});

test("evaluations during training, early stopping and the held-out rows go as on the CPU", async () => {
  const { data, file } = workspace(400, { users: 300 });
  const train = { epochs: 4, holdout: 0.25, learn_holdout: true, early_stopping: 1, eval_every: 3, batch_size: 50 };
  const optimizer = { dense: { lr: 0.02, eps: 1e-4 }, sparse: { lr: 0.5, eps: 1e-4 } };
  const { cpu, gpu } = await expectSameTraining(file, [plainConfig(data, { train, optimizer })]);
  expect(gpu.said).toMatch(/Going back to step.*Learning the held-out rows/s);
  expect(gpu.eval.logloss).toBeCloseTo(cpu.eval.logloss, 5);
});

test("a step that overflows under the loss scale is skipped and counted, and one that diverges saves nothing", async () => {
  const { file } = scratch();
  const rows = table("click,x", 100, (uniform, row) => [row % 2, row === 45 || row === 46 ? 1e12 : uniform()]);
  const config = {
    data: { train: file("rows.csv", rows), shuffle_rows: 0 },
    features: { x: { transform: "none" } },
    model: { hidden: [], bottom: [], cross_layers: 0 },
    train: { epochs: 2, batch_size: 10, loss_scale: 2 ** 95 },
  };
  const { gpu } = await expectSameTraining(file, [config]);
  expect(gpu).toMatchObject({ steps: 20, skipped_steps: 2 });

  const diverging = mergeConfigs(plainConfig(file("clicks.csv", clicks(400))), {
    optimizer: { dense: { name: "sgd", lr: 1e12 } },
    checkpoint: { every_steps: 1 },
  });
  const [onCpu, onGpu] = await Promise.all(
    [{}, ON_GPU].map((more, at) => fit(file(`${at}`), [diverging, more]).catch(String)),
  );
  expect(onGpu).toMatch(/no longer finite at step \d.*lower optimizer.dense.lr/);
  expect(onGpu).toBe(onCpu);
});
