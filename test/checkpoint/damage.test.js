import { spawnSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { convert, evaluate, inspect } from "../../dist/index.js";
import { CLI, recloom } from "../support/run.js";
import { config, plainConfig } from "./clicks.js";
import {
  alter,
  cutShort,
  fingerprint,
  fit,
  flipBit,
  forge,
  listed,
  refusal,
  resume,
  savesOnDisk,
  scores,
  stateOf,
  workspace,
} from "./support.js";

const SAVES = { checkpoint: { every_steps: 16, delta_every_steps: 4 } };
const otherClock = (bytes) => bytes.toString().replace('"clock":0', '"clock":1');

/** The run has bases at steps 4 and 16, and deltas at 8, 12, 20 and 24. */
async function stoppedRun() {
  const space = workspace(600);
  await fit(config(space.data, SAVES), space.out, { stopAt: 24 });
  return space;
}

test.for([
  ["model.delta-24/table-0-0.safetensors", cutShort, 20],
  ["model.delta-24/dense.safetensors", flipBit, 20],
  ["model.delta-24/manifest.json", cutShort, 20],
  ["model.delta-20/manifest.json", otherClock, 16],
  ["model.ckpt-16/table-1-0.safetensors", flipBit, 12],
  ["model.ckpt-16/table-0-1.safetensors", undefined, 12],
])("damage to %s is named, refused for scoring, and fallen back from", async ([name, change, sound]) => {
  const { data, out, file } = await stoppedRun();
  await fit(config(data, SAVES), file("unbroken"));
  if (change) alter(join(out, name), change);
  else rmSync(join(out, name));
  const named = refusal(new RegExp(`${name} is .*another step with .checkpoint`));
  await expect(inspect(out, { verify: true })).rejects.toMatchObject(named);
  await expect(scores(out, data)).rejects.toMatchObject(named);
  await expect(evaluate(out, data, { threads: 1 })).rejects.toMatchObject(named);
  await expect(resume({}, out, { checkpoint: 24 })).rejects.toMatchObject(named);
  expect(await scores(out, data, { checkpoint: sound })).toHaveLength(600);

  const { said, rows } = await resume({}, out);
  expect(said.match(/Warning: .*falling back/g)).toEqual([expect.stringContaining(name)]);
  expect(rows).toBe(600 - 20 * sound);
  expect(await stateOf(out)).toEqual(await stateOf(file("unbroken")));
  await inspect(out, { verify: true });
  expect(savesOnDisk(out)).toEqual(listed(out).sort());
});

test("--verify finds damage in a checkpoint that the latest does not need", async () => {
  const { out } = await stoppedRun();
  alter(join(out, "model.delta-8/dense.safetensors"), flipBit);
  expect((await inspect(out)).step).toBe(24);
  const { code, stderr } = await recloom(["inspect", out, "--verify"]);
  expect(code).toBe(2);
  expect(stderr).toMatch(/^recloom: .*model.delta-8\/dense.safetensors is altered.*\n$/);
});

test("with no sound checkpoint, a resume is refused and deletes nothing", async () => {
  const { data, out } = workspace();
  await fit(plainConfig(data), out);
  alter(join(out, "model.ckpt-20/dense.safetensors"), cutShort);
  const before = fingerprint(out);
  await expect(resume({}, out)).rejects.toMatchObject(refusal(/no sound checkpoint.*dense.safetensors/));
  expect(fingerprint(out)).toEqual(before);
});

test("a state file or index that is cut short or lost costs no step", async () => {
  const { out } = await stoppedRun();
  for (const name of ["checkpoint", "model_index.json"]) alter(join(out, name), (bytes) => bytes.subarray(0, 10));
  expect((await resume({}, out, { stopAt: 25 })).rows).toBe(20);
  rmSync(join(out, "checkpoint"));
  expect((await resume({}, out)).rows).toBe(100);
});

test("a newer format is refused, and not fallen back from", async () => {
  const { data, out } = await stoppedRun();
  alter(join(out, "model.delta-24/manifest.json"), (bytes) => bytes.toString().replace('"version":2', '"version":3'));
  const newer = refusal(/format version 3, newer than the 2 .*upgrade/);
  await expect(resume({}, out)).rejects.toMatchObject(newer);
  await expect(scores(out, data)).rejects.toMatchObject(newer);
});

test.for([
  ["dense.name", (manifest) => Object.assign(manifest.dense, { name: "../model.delta-20/dense.safetensors" })],
  [
    "tables.0.files.0.name",
    (manifest) => Object.assign(manifest.tables[0].files[0], { name: "/table-0-0.safetensors" }),
  ],
  ["parent.name", (manifest) => Object.assign(manifest.parent, { name: "../run/model.delta-20" })],
])("a manifest's %s cannot lead out of its folder", async ([key, change]) => {
  const { data, out } = await stoppedRun();
  forge(join(out, "model.delta-24"), change);
  await expect(scores(out, data)).rejects.toMatchObject(refusal(new RegExp(`its ${key} is out of bounds`)));
});

test.for([
  ["too long", "a/".repeat(600), /over the limit of 1,024/],
  ["with a line break", "a\nb", /control character/],
  ["with a null", "a\0b", /control character/],
])("a path %s is refused wherever it is given", async ([, name, message]) => {
  const { folder, data, out, file } = workspace();
  const path = file(name);
  for (const use of [
    () => fit(plainConfig(data), path),
    () => fit(plainConfig(data, { checkpoint: { warm_start: path } }), out),
    () => scores(path, data),
    () => convert(out, path),
  ])
    await expect(use()).rejects.toMatchObject(refusal(message));
  expect(readdirSync(folder)).toEqual(["clicks.csv"]);
});

test("a full disk leaves the earlier checkpoints whole", async () => {
  const { data, out, file } = workspace(2000);
  const settings = plainConfig(data, { checkpoint: { max_to_keep: 1 } });
  await fit(settings, out, { stopAt: 5 });
  const before = fingerprint(out);
  // The limit lets the layers' file through, and stops the first table's.
  const command = [process.execPath, CLI, "train", "--out", out, "--resume", "--quiet", "--threads", "1"];
  const { status, stderr } = spawnSync("bash", ["-c", 'ulimit -f 16; exec "$@"', "bash", ...command], {
    encoding: "utf8",
  });
  expect(stderr).toMatch(/^recloom: cannot write .*table-0-0.safetensors: the disk is full.*\n$/);
  expect(status).toBe(1);
  expect(fingerprint(out)).toEqual(before);
  await resume({}, out);
  await fit(settings, file("unbroken"));
  expect(await stateOf(out)).toEqual(await stateOf(file("unbroken")));
});
