import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect } from "vitest";
import { seal } from "../../dist/artifact/manifest.js";
import { CHECKPOINT_FORMAT } from "../../dist/checkpoint/manifest.js";
import { openCheckpoint } from "../../dist/checkpoint/open.js";
import { train } from "../../dist/index.js";
import { probabilities, scratch } from "../support/run.js";
import { clicks } from "./clicks.js";

/** A scratch folder with a data file, and the place for a run. */
export function workspace(rows = 400, options = {}) {
  const { folder, file } = scratch();
  const configFile = (config) => file("config.toml", stringify(config));
  return { folder, file, configFile, data: file("clicks.csv", clicks(rows, options)), out: file("run") };
}

/** `train`'s result, with what it logged as `said`. With `stopAt`, it is stopped after that step. */
export async function fit(config, out, { stopAt, hooks, ...options } = {}) {
  const lines = [];
  const afterStep = ({ step }, run) => (step === stopAt ? run.stop() : undefined);
  const log = (line) => lines.push(line);
  const result = await train(config, { out, threads: 1, log, hooks: { afterStep, ...hooks }, ...options });
  return { ...result, said: lines.join("\n") };
}

export const resume = (config, out, options) => fit(config, out, { resume: true, ...options });
export const scores = (model, data, options) => probabilities(model, data, { threads: 1, ...options });
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
export const refusal = (pattern) => ({ name: "InputError", message: expect.stringMatching(pattern) });

/** The names in a state file, oldest first. */
export function listed(out, stateFile = "checkpoint") {
  const text = readFileSync(join(out, stateFile), "utf8");
  return [...text.matchAll(/^all_model_checkpoint_paths: "(.*)"$/gm)].map((line) => line[1]);
}

export const savesOnDisk = (out) =>
  readdirSync(out)
    .filter((name) => /^model\./.test(name))
    .sort();

/** Every file under a folder, with its time and a hash of its bytes. */
export function fingerprint(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  const hash = (path) => createHash("sha1").update(readFileSync(path)).digest("hex");
  return Object.fromEntries(
    files.map((name) => [name, [statSync(join(folder, name)).mtimeMs, hash(join(folder, name))]]),
  );
}

const bits = (array, from, to) =>
  array && [...new Int32Array(array.buffer, array.byteOffset, array.length).subarray(from, to)];

/** A checkpoint's whole state, with its deltas applied to plain maps and its floats as bits. */
export async function stateOf(path, choice) {
  const checkpoint = await openCheckpoint(path, choice);
  const { step, clock, progress } = checkpoint.manifest;
  const dense = Object.fromEntries([...(await checkpoint.dense())].map(([name, { data }]) => [name, bits(data)]));
  const tables = {};
  for (const { name } of checkpoint.manifest.tables) {
    const entries = {};
    for await (const { kind, ids, ...columns } of checkpoint.pieces(name)) {
      const rows = ids.length / 2;
      for (let row = 0; row < rows; row++) {
        const id = (BigInt(ids[2 * row + 1]) << 32n) | BigInt(ids[2 * row] >>> 0);
        const cells = (array) => bits(array, (row * array?.length) / rows, ((row + 1) * array?.length) / rows);
        if (kind === "removed") delete entries[id];
        else entries[id] = Object.fromEntries(Object.entries(columns).map(([key, array]) => [key, cells(array)]));
      }
    }
    tables[name] = entries;
  }
  return { step, clock, rows: progress?.rows, dense, tables };
}

export function alter(path, change) {
  if (!existsSync(path)) throw new Error(`${path} is not there to alter`);
  writeFileSync(path, change(readFileSync(path)));
}

export const cutShort = (bytes) => bytes.subarray(0, bytes.length >> 1);
export const flipBit = (bytes) => bytes.map((byte, at) => (at === bytes.length - 30 ? byte ^ 1 : byte));

/** Changes a manifest, and gives it the checksum that fits. */
export function forge(folder, change) {
  const { crc32c: _, ...manifest } = readJson(folder, "manifest.json");
  change(manifest);
  writeFileSync(join(folder, "manifest.json"), seal(CHECKPOINT_FORMAT, manifest).bytes);
}

export const RUN_FILES = ["checkpoint", "config.toml", "metrics.jsonl", "report.html", "summary.json", "tensorboard"];
