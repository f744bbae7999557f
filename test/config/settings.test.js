import { expect, test } from "vitest";
import { configOf } from "../../dist/cli/flags/config.js";
import { parseSetting } from "../../dist/cli/flags/set.js";
import { mergeConfigs } from "../../dist/config/read.js";
import { refusal, saved } from "../data/support.js";

test.each([
  ["train.batch_size=1_024", { train: { batch_size: 1024 } }],
  ["train.drop_remainder=true", { train: { drop_remainder: true } }],
  ["optimizer.dense.lr=1e-3", { optimizer: { dense: { lr: 0.001 } } }],
  ["model.hidden=[8, 4]", { model: { hidden: [8, 4] } }],
  ["model.type=dlrm", { model: { type: "dlrm" } }],
  ["model.type = dlrm", { model: { type: "dlrm" } }],
  ['model={type="dlrm"}', { model: { type: "dlrm" } }],
  ["data.train=logs/day=1/*.csv", { data: { train: "logs/day=1/*.csv" } }],
  ["data.train=2024-05-31", { data: { train: "2024-05-31" } }],
  ["data.label=2024", { data: { label: "2024" } }],
  ["data.positive=>50K", { data: { positive: ">50K" } }],
  ["features.tags.separator= ", { features: { tags: { separator: " " } } }],
  ['features."a.b=c".type=id', { features: { "a.b=c": { type: "id" } } }],
])("--set %s", (setting, expected) => {
  expect(parseSetting(setting)).toEqual(expected);
});

test.each([
  ["train.epochs", /expected key=value/],
  ["train.epoch=2", /unknown key train.epoch; did you mean "epochs"/],
  ["train.epochs=two", /train.epochs is "two"; expected number/],
  ["train.epochs=1.5", /expected whole number/],
  ["train.epochs=1\nseed=2", /train.epochs is/],
  ["data.label=", /not empty/],
  ["__proto__.x=1", /unknown key __proto__/],
])("--set %j is refused", async (setting, message) => {
  expect(await refusal(() => parseSetting(setting))).toMatch(message);
});

test("named flags beat --set, a later --set an earlier one, and both the file", async () => {
  const config = saved('[train]\nseed = 1\nepochs = 1\n[model]\ntype = "dlrm"\nhidden = [8, 4]', "config.toml");
  const set = ["train.seed=2", "train.seed=0", "model.type=dcnv2", "model.hidden=[2]"];
  expect(await configOf({ config, set }, { model: { type: "widedeep" }, train: { epochs: undefined } })).toEqual({
    train: { seed: 0, epochs: 1 },
    model: { type: "widedeep", hidden: [2] },
  });
});

test.each(["__proto__", "constructor"])("settings of a feature named %s merge like any others", (name) => {
  const { features } = mergeConfigs(
    ...["type=id", "dim=2"].map((setting) => parseSetting(`features.${name}.${setting}`)),
  );
  expect(Object.entries(features)).toEqual([[name, { type: "id", dim: 2 }]]);
});
