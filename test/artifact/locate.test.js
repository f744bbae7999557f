import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { locate } from "../../dist/artifact/locate.js";
import { exportModel } from "../../dist/index.js";
import { refusal } from "../checkpoint/support.js";
import { scratch } from "../support/run.js";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

test("a path is a run, a checkpoint, an export folder, an export or none of them", async () => {
  const run = fixture("checkpoint-v1/run");
  expect(await locate(run)).toMatchObject({ kind: "run", checkpoints: [{ step: 5 }, { step: 10, type: "delta" }] });
  expect(await locate(`${run}/model.delta-10/`)).toMatchObject({
    kind: "checkpoint",
    name: "model.delta-10",
    storage: { location: run },
  });
  expect(await locate(fixture("export-v1"))).toMatchObject({
    kind: "export folder",
    versions: ["fp16", "fp32", "int8", "redis"],
  });
  expect(await locate(fixture("export-v1/int8"))).toMatchObject({ kind: "export" });
  for (const other of [fixture("checkpoint-v1/next.csv"), fixture("absent"), scratch().folder])
    expect(await locate(other)).toBeUndefined();
});

test("a damaged manifest does not change what a folder is", async () => {
  const { file } = scratch();
  for (const [kind, source] of Object.entries({
    export: "export-v1/fp32",
    checkpoint: "checkpoint-v1/run/model.ckpt-5",
  })) {
    cpSync(fixture(source), file(kind), { recursive: true });
    file(`${kind}/manifest.json`, "{");
    expect((await locate(file(kind))).kind).toBe(kind);
  }
});

test("an export given in the place of a run is named as one", async () => {
  await expect(exportModel({ modelDir: fixture("export-v1"), exportDir: scratch().file("out") })).rejects.toMatchObject(
    refusal(/export-v1 is an export folder, which has no checkpoint; name the `out` folder/),
  );
});
