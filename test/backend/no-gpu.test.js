// What happens without a GPU. The tests that need an adapter are in test/gpu.
import { mkdirSync, symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { gpuOfRank } from "../../dist/backend/gpu/device/rank-gpu.js";
import { evaluate, train } from "../../dist/index.js";
import { plainConfig } from "../checkpoint/clicks.js";
import { refusal, workspace } from "../checkpoint/support.js";
import { recloom, scratch } from "../support/run.js";

/** Node then looks for the package under a name that none has. */
const HOOK = `export const resolve = (name, context, next) => next(name === "webgpu" ? "not-installed" : name, context);`;
const HIDE_PACKAGE = `import { register } from "node:module"; register("./hook.mjs", import.meta.url);`;

test("without the package, --device gpu says what to install, and so does doctor", async () => {
  const { data, out, file } = workspace(20);
  file("hook.mjs", HOOK);
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(file("hide.mjs", HIDE_PACKAGE))}` };
  const advice = expect.stringMatching(/the package webgpu is not installed; .*run `npm install webgpu`/);
  expect(await recloom(["train", data, "--out", out, "--device", "gpu"], { env })).toMatchObject({
    code: 2,
    stderr: advice,
  });
  expect(await recloom(["doctor"], { env })).toMatchObject({ code: 0, stdout: advice });
});

test.runIf(process.platform === "linux")(
  "without an adapter, it names the driver, and does not fall back",
  async () => {
    const { data, out, file } = workspace(20);
    const env = { VK_DRIVER_FILES: file("no-driver.json"), VK_ICD_FILENAMES: file("no-driver.json") };
    expect(await recloom(["predict", out, data, "--device", "gpu"], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/WebGPU finds no adapter; install the GPU's driver/),
    });
    await expect(evaluate(out, data, { device: "cuda" })).rejects.toMatchObject(refusal(/device.*gpu/));
  },
);

test("a budget for the device is not ignored on the CPU without a word", async () => {
  const { data, out } = workspace(20);
  const lines = [];
  await train(plainConfig(data, { embedding: { device_mb: 100 } }), {
    out,
    threads: 1,
    log: (line) => lines.push(line),
  });
  expect(lines.join()).toMatch(/Warning: embedding.device_mb has no effect without .*device.*gpu/);
});

test("each rank on a machine is given a GPU of its own, by its PCI address", () => {
  const { folder, file } = scratch();
  const selectors = () => [0, 1, 2].map((rank) => gpuOfRank(rank, folder).selection?.DRI_PRIME);
  const addCard = (node, address) => {
    for (const path of [`sys/class/drm/${node}`, `sys/devices/${address}`]) mkdirSync(file(path), { recursive: true });
    file(`dev/dri/${node}`, "");
    symlinkSync(file(`sys/devices/${address}`), file(`sys/class/drm/${node}/device`));
  };
  addCard("renderD128", "0000:c1:00.0");
  // A server's console has no render node.
  addCard("card0", "0000:01:00.0");
  expect(gpuOfRank(1, folder)).toEqual({ gpus: 1 });
  addCard("renderD129", "0000:03:00.0");
  expect(selectors()).toEqual(["pci-0000_03_00_0", "pci-0000_c1_00_0", "pci-0000_03_00_0"]);
  for (const [minor, bus] of ["3d", "17", "2a", "0b"].entries())
    file(`proc/driver/nvidia/gpus/0000:${bus}:00.0/information`, `Bus Type: \t PCIe\nDevice Minor: \t ${minor}\n`);
  // As in a container that was given one of them, and then three.
  file("dev/nvidia0", "");
  expect(gpuOfRank(1, folder)).toEqual({ gpus: 1 });
  for (const minor of [1, 2]) file(`dev/nvidia${minor}`, "");
  expect(gpuOfRank(0, folder)).toMatchObject({
    gpus: 3,
    selection: { MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE: "1" },
  });
  expect(selectors()).toEqual(["pci-0000_17_00_0", "pci-0000_2a_00_0", "pci-0000_3d_00_0"]);
});
