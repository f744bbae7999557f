// Version 0.1.0 wrote the fixture: see scripts/write-spelling-fixture.js.
import { cpSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { exportModel, train } from "../../dist/index.js";
import { probabilities, scratch } from "../support/run.js";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/spellings-v1/${name}`, import.meta.url));
const SCORES = JSON.parse(readFileSync(fixture("scores.json"), "utf8")).map((score) => expect.closeTo(score, 6));
const ROWS = readFileSync(fixture("rows.csv"), "utf8")
  .trim()
  .split("\n")
  .slice(1)
  .map((line) => line.split(","))
  .map(([, member, day, version, price]) => ({ member, day, version, price }));
const scoresOf = (model, rows) => probabilities(model, rows, { threads: 1 });

function copyOfRun() {
  const run = scratch().file("run");
  cpSync(fixture("run"), run, { recursive: true });
  return run;
}

test("a released model keeps its scores, and takes booleans, dates and amounts in other spellings", async () => {
  const [run, exportDir] = [copyOfRun(), scratch().file("export")];
  await exportModel({ modelDir: run, exportDir });
  const respelled = ROWS.map(({ member, day, version, price }, row) => ({
    member: row % 3 === 0 ? Number(member === "True") : member === "True",
    day: row % 2 === 0 ? new Date(day) : Date.parse(day),
    version,
    price: `$${price}`,
  }));
  for (const model of [run, exportDir]) {
    expect(await scoresOf(model, fixture("rows.csv"))).toEqual(SCORES);
    expect(await scoresOf(model, respelled)).toEqual(SCORES);
  }
});

test("a warm start from it finds the embeddings of its ids", async () => {
  const out = scratch().file("warm");
  const config = { data: { train: fixture("rows.csv") }, checkpoint: { warm_start: copyOfRun() }, train: { steps: 1 } };
  const { tables } = await train(config, { out, threads: 1 });
  const sizes = Object.fromEntries(tables.map(({ name, rows }) => [name, rows]));
  expect(sizes).toMatchObject({ member: 2, day: 7, version: 3 });
});
