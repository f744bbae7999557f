// Without an adapter these tests fail, with the message that says what to install.
import { expect, onTestFinished } from "vitest";
import { gpuBackend } from "../../dist/backend/gpu/backend.js";
import { openGpu } from "../../dist/backend/gpu/device/open.js";
import { mergeConfigs } from "../../dist/config/read.js";
import { train } from "../../dist/index.js";
import { resolveOptimizer } from "../../dist/optim/settings.js";
import { stateOf } from "../checkpoint/support.js";
import { expectClose } from "../native/support.js";

export const ON_GPU = { train: { device: "gpu" } };

/** Adam and Adagrad divide a gradient by its own size, which at their usual `eps` turns rounding near 0 into whole steps. */
export const STEADY = { optimizer: { dense: { eps: 1e-4 }, sparse: { eps: 1e-4 } } };

/** The device that `train` uses too. With `maxWords`, it has buffers only that large until the test ends. */
export async function theGpu(maxWords) {
  const gpu = await openGpu(() => {});
  const before = gpu.maxWords;
  gpu.maxWords = maxWords ?? before;
  onTestFinished(() => void Object.assign(gpu, { maxWords: before }));
  return gpu;
}

/** As `compile` of test/graph/support.js. */
export async function compileOnGpu(graph, maxRows, training = {}) {
  const defaults = { optimizer: resolveOptimizer({}, "dense"), seed: 1 };
  const network = gpuBackend(await theGpu()).compile(graph, { maxRows, training: { ...defaults, ...training } });
  onTestFinished(() => network.close());
  return network;
}

/** Relative to the largest of the expected values, so that small gradients are checked as closely as large ones. */
export function expectNear(actual, expected, tolerance, what) {
  const largest = expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  const scaled = (values) => Array.from(values, (value) => value / largest);
  expectClose(scaled(actual), scaled(expected), tolerance, what);
}

/** `train`'s result, with what it logged as `said`. It has no hook, so a GPU runs ahead of the host. */
export async function fit(out, configs, options) {
  const lines = [];
  const result = await train(mergeConfigs(...configs), {
    out,
    threads: 1,
    log: (line) => lines.push(line),
    ...options,
  });
  return { ...result, said: lines.join("\n") };
}

const floatsOf = (bits = []) => new Float32Array(Int32Array.from(bits).buffer);

/** Two runs have the same ids with the same counts, and their weights and optimizer state agree. */
export async function expectSameState(run, reference, tolerance = 1e-4) {
  const [actual, expected] = await Promise.all([stateOf(run), stateOf(reference)]);
  expect(actual.step).toBe(expected.step);
  expect(Object.keys(actual.dense)).toEqual(Object.keys(expected.dense));
  for (const [name, bits] of Object.entries(expected.dense))
    expectClose(floatsOf(actual.dense[name]), floatsOf(bits), tolerance, name);
  for (const [name, entries] of Object.entries(expected.tables)) {
    expect(Object.keys(actual.tables[name]).sort(), name).toEqual(Object.keys(entries).sort());
    for (const [id, { weights, slots, ...counts }] of Object.entries(entries)) {
      const own = actual.tables[name][id];
      expect(own).toMatchObject(counts);
      expectClose(floatsOf(own.weights), floatsOf(weights), tolerance, `${name} ${id}`);
      expectClose(floatsOf(own.slots), floatsOf(slots), tolerance, `the slots of ${name} ${id}`);
    }
  }
}

/** Trains on both devices, compares all that they save, and gives both results. */
export async function expectSameTraining(file, configs, options, tolerance) {
  const cpu = await fit(file("cpu"), configs, options);
  const gpu = await fit(file("gpu"), [...configs, ON_GPU], options);
  expect([cpu.device, gpu.device]).toEqual(["cpu", "gpu"]);
  await expectSameState(gpu.out, cpu.out, tolerance);
  return { cpu, gpu };
}
