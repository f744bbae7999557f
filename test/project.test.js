import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import * as library from "../dist/index.js";
import { configDoc } from "../scripts/write-config-doc.js";
import { scratch } from "./support/run.js";

test("docs/config.md is what the schema gives", () => {
  expect(readFileSync(new URL("../docs/config.md", import.meta.url), "utf8")).toBe(configDoc());
});

test("the public names are these, and each one is a promise to keep", () => {
  const names =
    "EmbeddingTable InputError RunError applyPreset convert criteoNpy demo evaluate inspect multihot predict readConfig report runTask synth train";
  expect(Object.keys(library).sort()).toEqual(names.split(" "));
});

test("the check of imports finds a wrong direction and a cycle", () => {
  const { file, folder } = scratch();
  file("base/a.ts", 'import type { B } from "../train/b.js";');
  file("train/b.ts", 'const a = await import("../base/a.js");');
  const script = fileURLToPath(new URL("../scripts/check-imports.js", import.meta.url));
  const { status, stderr } = spawnSync(process.execPath, [script, folder], { encoding: "utf8" });
  expect(status).toBe(1);
  expect(stderr).toMatch(/base\/a\.ts imports train\/b\.ts, from a later layer\ncycle: /);
});
