// A column that joins a resumed run.
import { cpSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { exportModel, inspect } from "../../dist/index.js";
import { randomNumbers } from "../checkpoint/clicks.js";
import { fit, listed, resume, scores, stateOf } from "../checkpoint/support.js";
import { csvOf } from "../joins/support.js";
import { expectClose } from "../native/support.js";
import { scratch } from "../support/run.js";

/** The label follows a little from `site`, and mostly from `color` and `size`, which the first day lacks. */
function day(rows, seed, columns) {
  const random = randomNumbers(seed);
  const made = Array.from({ length: rows }, () => {
    const [site, color, size] = [Math.floor(4 * random()), Math.floor(6 * random()), random()];
    const click = Number(random() < 1 / (1 + Math.exp(3.5 - 0.3 * site - 3 * (color % 2) - 3 * size)));
    const row = { click, site: `s${site}`, user: `u${Math.floor(20 * random())}`, age: (50 * random()).toFixed(1) };
    const later = { color: `c${color}`, size: size.toFixed(3) };
    return { ...row, ...Object.fromEntries(columns.map((name) => [name, later[name]])) };
  });
  return csvOf(made);
}

const FROZEN = { dense: { lr: 0 }, sparse: { lr: 0 }, wide: { lr: 0 } };
const custom = {
  build: (ops, { dense, embeddings }) => ops.linear("out", ops.mlp("mlp", ops.concat(dense, embeddings), [8]), 1),
};

function days() {
  const { file } = scratch();
  const [first, third] = [file("day-1.csv", day(512, 1, [])), file("day-3.csv", day(4096, 3, ["color", "size"]))];
  const start = (model, options) =>
    fit({ data: { train: first }, model, train: { epochs: 1, batch_size: 32 } }, file("run"), options);
  return { file, first, third, start, out: file("run") };
}

test.each([
  ["lr", { type: "lr" }],
  ["dcnv2", { type: "dcnv2", hidden: [8], bottom: [8], embedding_dim: 4, wide: true }],
  [
    "a model with members",
    { type: "dcn", hidden: [8], embedding_dim: 4, wide: true, deep_features: ["site"], members: 3 },
  ],
])("%s scores as before with the new columns, and then learns them", async (_, model) => {
  const { file, third, start, out } = days();
  await start(model);
  const before = await scores(out, third);
  cpSync(out, file("frozen"), { recursive: true });
  const { said } = await resume({ data: { train: third }, optimizer: FROZEN }, file("frozen"), { stopAt: 3 });
  expect(said).toMatch(/New to the model.*\n {2}id: color\n.*size/);
  expect(said).not.toMatch(/Warning.*(color|size)/);
  expectClose(await scores(file("frozen"), third), before, 1e-6);
  const result = await resume({ data: { train: third, eval: file("test.csv", day(1024, 4, ["color", "size"])) } }, out);
  expect(result.eval.auc).toBeGreaterThan(0.8);
});

test("a model of one's own that is stopped grows to the same bits, grows again, and still reads its old files", async () => {
  const { file, first, start, out } = days();
  await start({ embedding_dim: 4 }, { model: custom });
  cpSync(out, file("whole"), { recursive: true });
  const config = {
    data: { train: file("day-2.csv", day(256, 2, ["color", "size"])) },
    features: { size: { type: "ignore" }, pair: { columns: ["site", "color"] } },
    checkpoint: { delta_every_steps: 2 },
  };
  await resume(config, file("whole"));
  await resume(config, out, { stopAt: 21 });
  expect(listed(out).slice(1, 3)).toEqual(["model.ckpt-18", "model.delta-20"]);
  await resume(config, out);
  expect(await stateOf(out)).toEqual(await stateOf(file("whole")));

  const users = file(
    "users.csv",
    csvOf(Array.from({ length: 20 }, (_, at) => ({ user: `u${at}`, plan: `p${at % 3}` }))),
  );
  const fifth = { train: file("day-5.csv", day(128, 5, ["color", "size"])), eval: first, join: [{ file: users }] };
  await resume({ data: fifth }, out);
  file("users.csv", csvOf(Array.from({ length: 20 }, (_, at) => ({ user: `u${at}`, plan: "p1", visits: at + 0.5 }))));
  await resume({ data: { train: file("day-6.csv", day(128, 6, [])) } }, out);
  const { inputs } = await inspect(out);
  expect(inputs.features.map(({ name }) => name).slice(3)).toEqual(["color", "pair", "plan", "visits"]);
  expect(inputs.optional_columns).toEqual(["plan", "visits"]);
});

test("a new list of the items' ids shares their table, and changes no score", async () => {
  const { file } = scratch();
  const rows = Array.from({ length: 128 }, (_, at) => ({ click: at % 2, item: `i${at % 16}` }));
  const later = rows.map((row, at) => ({ ...row, seen: [`i${at % 7}`, `i${at % 13}`].slice(at % 2) }));
  const [first, second] = [rows, later].map((day, at) => file(`day-${at}.csv`, csvOf(day)));
  const model = { type: "widedeep", hidden: [8], embedding_dim: 4 };
  await fit({ data: { train: first, item: "item" }, model, train: { epochs: 1, batch_size: 32 } }, file("run"));
  const before = await scores(file("run"), second);
  const { tables, said } = await resume({ data: { train: second }, optimizer: FROZEN }, file("run"));
  expect(said).toMatch(/sequence.*: seen/);
  expect(tables.map(({ name }) => name)).toEqual(["item"]);
  expectClose(await scores(file("run"), second), before, 1e-6);
});

test("a run of the first release takes a new column", async () => {
  const { file } = scratch();
  const fixture = (name) => fileURLToPath(new URL(`../fixtures/released/${name}`, import.meta.url));
  for (const name of ["run", "plain"]) cpSync(fixture("chosen"), file(name), { recursive: true });
  // New ids get embeddings even where nothing is learned, so the same rows are read without the column.
  await resume({ data: { train: fixture("next.csv") }, optimizer: FROZEN }, file("plain"));
  const before = await scores(file("plain"), fixture("test.csv"));
  const withColor = (name) => {
    const lines = readFileSync(fixture(name), "utf8").trimEnd().split("\n");
    return file(name, lines.map((line, at) => `${line},${at === 0 ? "color" : `c${at % 3}`}\n`).join(""));
  };
  const data = { train: withColor("next.csv"), eval: fixture("test.csv") };
  const { tables } = await resume({ data, optimizer: FROZEN }, file("run"));
  expect(tables.at(-1).name).toBe("color");
  await exportModel({ modelDir: file("run"), exportDir: file("exported") });
  expectClose(await scores(file("exported"), withColor("test.csv")), before, 1e-6);
});
