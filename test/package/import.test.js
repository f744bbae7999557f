import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { scratch } from "../support/run.js";

const PROBE = `
const state = () => ({
  listeners: process.eventNames().map((name) => [String(name), process.listenerCount(name)]),
  // zod, a dependency, keeps its settings there.
  globals: Object.getOwnPropertyNames(globalThis).filter((name) => !name.startsWith("__zod")),
  env: { ...process.env },
  addons: process.report.getReport().sharedObjects.filter((path) => path.endsWith(".node")),
  workers: process.report.getReport().workers.length,
  exitCode: process.exitCode,
});
const before = state();
await import(process.argv[1]);
console.log(JSON.stringify([before, state()]));`;

test("importing the library prints nothing, starts nothing, loads no addon and leaves the process as it was", () => {
  const { folder } = scratch();
  const library = new URL("../../dist/index.js", import.meta.url).href;
  const options = { cwd: folder, encoding: "utf8", timeout: 100_000 };
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ["--input-type=module", "-e", PROBE, library],
    options,
  );
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  const [before, after] = JSON.parse(stdout);
  expect(after).toEqual(before);
  expect(readdirSync(folder)).toEqual([]);
});
