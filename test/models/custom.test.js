// A model of the user's own: its groups of features, its settings, and shared parameters.
import { describe, expect, test } from "vitest";
import { InputError, predict, train } from "../../dist/index.js";
import { fit, SITES, siteTable } from "../tasks/support.js";

const ONE_STEP = { train: { steps: 1 }, data: { label: "y" } };
const visits = siteTable(
  "y,item,age,price",
  (site, uniform, row) => [row % 2, `i${row % 5}`, row % 7 ? 20 + 50 * uniform() : "", site + uniform()],
  { rows: 200 },
);

const refusal = async (model, definition) => {
  const error = await fit(visits, { ...ONE_STEP, model }, { model: definition }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return error.message;
};

describe("groups", () => {
  const fromGroups = (...names) => ({
    build(ops, inputs) {
      const parts = names.map(inputs.group).flatMap(({ dense, embeddings }) => [dense, embeddings]);
      return ops.linear("out", ops.concat(...parts), inputs.outputWidth);
    },
  });

  test("a group holds its features' numbers, missing flags and embeddings", async () => {
    const seen = [];
    const build = (ops, inputs) => {
      for (const { dense, embeddings, names, dims } of ["user", "item"].map(inputs.group))
        seen.push([dense.width, embeddings.width, names, dims]);
      return fromGroups("user", "item").build(ops, inputs);
    };
    const model = { embedding_dim: 4, groups: { user: ["age"], item: ["Price", "item", "site"] } };
    await fit(visits, { ...ONE_STEP, model, features: { item: { dim: 2 } } }, { model: { build } });
    expect(seen.slice(0, 2)).toEqual([
      [2, 0, [], []],
      [1, 6, ["site", "item"], [4, 2]],
    ]);
  });

  test("a model learns from its group's features, and from no others", async () => {
    const text = siteTable("y,noise", (site, uniform) => [site, `n${Math.floor(4 * uniform())}`], { rows: 1024 });
    const bySite = async (feature) => {
      const config = { data: { label: "y" }, model: { groups: { only: [feature] } } };
      const { out } = await fit(text, config, { model: fromGroups("only") });
      const rows = Array.from({ length: SITES }, (_, site) => ({ site: `s${site}`, noise: "n0" }));
      for await (const { values } of predict(out, rows)) return [...values.get("y")];
    };
    expect((await bySite("site")).map((value) => Math.round(value) + 0)).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
    expect(new Set(await bySite("noise")).size).toBe(1);
  });

  test.each([
    ["that is not listed", { user: ["age"] }, ["user", "item"], /asks for the group "item".*model\.groups\.item/],
    ["that is never asked for", { user: ["age"], item: ["item"] }, ["user"], /never asks for model\.groups\.item/],
    ["with an unknown feature", { user: ["agee"] }, ["user"], /model\.groups\.user names "agee".*did you mean "age"/],
  ])("a group %s is refused", async (_, groups, asked, message) => {
    expect(await refusal({ groups }, fromGroups(...asked))).toMatch(message);
  });

  test("a model of the catalog warns that it has no use for groups", async () => {
    const { said } = await fit(visits, { ...ONE_STEP, model: { type: "dlrm", groups: { user: ["age"] } } });
    expect(said).toContain("model.groups has no effect on dlrm");
  });
});

describe("settings", () => {
  const withSettings = (settings, seen = []) => ({
    settings,
    build(ops, { embeddings, outputWidth }, given) {
      seen.push(given);
      return ops.linear("out", embeddings, outputWidth);
    },
  });

  test("the config changes their defaults, but not once the run has begun", async () => {
    const seen = [];
    const definition = withSettings({ heads: 2, widths: [8], gated: false }, seen);
    const model = { hidden: [3], settings: { heads: 4 } };
    const { out } = await fit(visits, { ...ONE_STEP, model }, { model: definition });
    expect(seen[0]).toMatchObject({ heads: 4, widths: [8], gated: false, hidden: [3] });
    await expect(train({ model: { settings: { heads: 5 } } }, { out, resume: true })).rejects.toThrow(
      /cannot resume: model\.settings/,
    );
  });

  test.each([
    ["a misspelt one", { heads: 2 }, { head: 4 }, /model\.settings\.head is no setting.*did you mean "heads"/],
    ["one of a model without any", undefined, { heads: 4 }, /declare it in the definition's `settings`/],
    ["one of another type", { widths: [8] }, { widths: 8 }, /model\.settings\.widths is 8; .* type list/],
    ["one that would hide a key of [model]", { hidden: [8] }, undefined, /"hidden", which model\.hidden already is/],
  ])("%s is refused", async (_, declared, settings, message) => {
    expect(await refusal({ settings }, withSettings(declared))).toMatch(message);
  });
});

test("a shared parameter is one value, whose gradient is the sum over its uses", async () => {
  // The output is w * w + w, where w starts at 1. With the label at 0, the loss is half the output's square.
  const build = (ops) => {
    const w = ops.parameter("w", [1, 1], { constant: 1 });
    const once = ops.matmul(ops.constant(1, 1), w);
    return ops.add(ops.matmul(once, w, { transposed: true }), once);
  };
  const config = {
    labels: { y: { mean: 0, deviation: 1 } },
    train: { steps: 1, batch_size: 64 },
    optimizer: { dense: { name: "sgd", lr: 0.01 } },
    schedule: {},
  };
  const { bySite } = await fit(
    siteTable("y", () => 0, { rows: 64 }),
    config,
    { model: { build } },
  );
  const w = 1 - 0.01 * 2 * 3;
  expect((await bySite()).values.get("y")[0]).toBeCloseTo(w * w + w, 5);
});

test.each(["w/momentum", "__metadata__"])(
  "a parameter may not be named %s, as checkpoints use that name",
  async (name) => {
    const build = (ops, { embeddings }) => ops.matmul(embeddings, ops.parameter(name, [embeddings.width, 1]));
    await expect(fit(visits, ONE_STEP, { model: { build } })).rejects.toThrow(`cannot be named "${name}"`);
  },
);
