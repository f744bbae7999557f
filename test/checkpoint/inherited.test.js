import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { withPlacement } from "../../dist/embedding/placement.js";
import { recloom } from "../support/run.js";
import { clicks, plainConfig } from "./clicks.js";
import { fit, refusal, resume, scores, workspace } from "./support.js";

test("an interrupted run keeps its train.steps when the call names its data", async () => {
  const { data, out } = workspace();
  await fit(plainConfig(data, { train: { steps: 50 } }), out, { stopAt: 25 });
  expect((await resume({ data: { train: data } }, out)).steps).toBe(50);
});

test("of an ignored column only the type is frozen", async () => {
  const { data, out } = workspace();
  const settings = plainConfig(data, { features: { tags: { type: "ignore", pooling: "mean" } } });
  await fit(settings, out, { stopAt: 5 });
  expect((await resume(settings, out)).steps).toBe(20);
});

test("saved evaluation data that is gone is passed over, but given data is not", async () => {
  const { data, out, file } = workspace();
  const held = file("held.csv", clicks(40));
  await fit(plainConfig(data, { data: { eval: held }, train: { eval_every: 4 } }), out, { stopAt: 5 });
  rmSync(held);
  await expect(resume({ data: { eval: held } }, out)).rejects.toMatchObject(refusal(/held\.csv/));
  const result = await resume({}, out);
  expect(result).toMatchObject({ steps: 20, eval: null });
  expect(result.said).toMatch(/Warning: skipping the saved data.eval.*held\.csv/);
});

test("a stream does not inherit epochs", async () => {
  const { data, out } = workspace();
  await fit(plainConfig(data, { train: { epochs: 2 } }), out);
  const { stdout } = await recloom(["train", "-", "--out", out, "--resume", "--json"], { input: clicks(100) });
  expect(JSON.parse(stdout)).toMatchObject({ steps: 45, rows: 100 });
});

test("a shared placement key wins over a saved table's own, and one without effect is warned of", async () => {
  const { data, out } = workspace();
  const embedding = { memory_mb: 8, tables: { user: { cache_mode: "ssd", memory_mb: 1 }, item: { memory_mb: 1 } } };
  const { said } = await fit(plainConfig(data, { embedding }), out);
  expect(said.match(/\S+(?= has no effect)/g)).toEqual(["embedding.memory_mb", "embedding.tables.item.memory_mb"]);
  const given = { embedding: { cache_mode: "memory", memory_mb: 2 } };
  expect(withPlacement(embedding, given.embedding).tables.user).toEqual({});
  const lines = [];
  await scores(out, data, { config: given, log: (line) => lines.push(line) });
  expect(lines).toContainEqual(expect.stringContaining("embedding.memory_mb has no effect"));
});
