// Every release must open this run. Never regenerate it: a new format version gets a fixture of its own.
import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { inspect } from "../../dist/index.js";
import { scratch } from "../support/run.js";
import { readJson, resume, scores } from "./support.js";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/checkpoint-v1/${name}`, import.meta.url));
const expected = readJson(fixture("expected.json"));

function expectClose(actual, wanted, tolerance) {
  expect(actual).toHaveLength(wanted.length);
  expect(Math.max(...actual.map((value, row) => Math.abs(value - wanted[row])))).toBeLessThan(tolerance);
}

test("a version-1 run verifies, and predicts as it did from its base and its delta", async () => {
  const report = await inspect(fixture("run"), { verify: true });
  expect(report).toMatchObject({ format_version: 1, step: 10, verified_files: expected.files });
  expect(report.checkpoints.map(({ name }) => name)).toEqual(["model.ckpt-5", "model.delta-10"]);
  for (const checkpoint of [5, 10])
    expectClose(
      await scores(fixture("run"), fixture("next.csv"), { checkpoint }),
      expected[`step_${checkpoint}`],
      1e-6,
    );
});

test("a version-1 run resumes to where the unbroken run went", async () => {
  const out = scratch().file("run");
  cpSync(fixture("run"), out, { recursive: true });
  const { steps, tables } = await resume({ data: { train: fixture("next.csv") } }, out);
  expect(steps).toBe(12);
  expect(tables.map(({ rows, waiting, evicted }) => [rows, waiting, evicted])).toEqual(expected.tables_at_step_12);
  expectClose(await scores(out, fixture("next.csv")), expected.step_12, 1e-5);
});
