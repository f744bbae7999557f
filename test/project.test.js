import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import * as library from "../dist/index.js";
import { scratch } from "./support/run.js";

test("the public names are these, and each one is a promise to keep", () => {
  const classes = "EmbeddingTable InputError PredictError Predictor RowsUnavailableError RunError";
  const functions = "applyPreset convert criteoNpy demo doctor evaluate exportModel inspect multihot predict";
  const names = `${classes} ${functions} readConfig report runTask serve synth train`;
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
