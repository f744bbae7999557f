import { expect, onTestFinished, test, vi } from "vitest";
import { globals } from "webgpu";
import { evaluate, inspect } from "../../dist/index.js";
import { plainConfig } from "../checkpoint/clicks.js";
import { refusal, savesOnDisk, stateOf, workspace } from "../checkpoint/support.js";
import { fit, ON_GPU, theGpu } from "./support.js";

/** Each takes the device, and the real answer to its question whether it has run out of memory. */
const FAULTS = {
  "a lost device": [(device, answer) => device.destroy() ?? answer, /the GPU was lost .* lower train.batch_size/],
  "exhausted memory": [
    async () => new globals.GPUOutOfMemoryError("no room"),
    /the GPU is out of memory, .* lower embedding.device_mb or train.batch_size/,
  ],
};

test.each(Object.keys(FAULTS))("%s ends the run with advice, and its last checkpoint resumes", async (name) => {
  const [strike, message] = FAULTS[name];
  const { data, file, out } = workspace(240);
  const base = plainConfig(data, ON_GPU, { embedding: { device_mb: 0.002 }, checkpoint: { every_steps: 4 } });
  const unbroken = await fit(file("unbroken"), [base]);

  let isDue = false;
  const { prototype } = globals.GPUDevice;
  const { popErrorScope } = prototype;
  prototype.popErrorScope = function () {
    const answer = popErrorScope.call(this);
    const strikes = isDue;
    isDue = false;
    return strikes ? strike(this, answer) : answer;
  };
  onTestFinished(() => void Object.assign(prototype, { popErrorScope }));
  const afterSave = () => {
    isDue = true;
  };
  await expect(fit(out, [base], { hooks: { afterSave } })).rejects.toMatchObject({
    name: "RunError",
    message: expect.stringMatching(message),
  });
  expect(savesOnDisk(out)).toEqual(["model.ckpt-4"]);
  await inspect(out, { verify: true });
  await fit(out, [base], { resume: true });
  expect(await stateOf(out)).toEqual(await stateOf(unbroken.out));
});

test("a batch or a model past the adapter's limits is refused before the first step", async () => {
  const { data, out } = workspace(100);
  await theGpu(2 ** 16);
  const refused = (more) => expect(fit(out, [plainConfig(data, ON_GPU, more)])).rejects;
  await refused({ train: { batch_size: 10_000 } }).toMatchObject(
    refusal(
      /".+", in a batch of 10,000 rows, needs a buffer of \d+ KiB, and this GPU's largest is 256 KiB; lower train.batch_size/,
    ),
  );
  await refused({ model: { hidden: [300, 300] } }).toMatchObject(refusal(/network needs.* lower its layers' widths/));
  await fit(out, [plainConfig(data, { model: { hidden: [40] } })]);
  await expect(evaluate(out, data, { device: "gpu" })).rejects.toMatchObject(
    refusal(/"hidden.0", in a batch of 2,048 rows, needs .*; score this model on the CPU/),
  );
});

test("a step is one submission, and makes no buffer or bind group", async () => {
  const { data, out } = workspace(600, { users: 20 });
  const { counters } = await theGpu();
  const made = ["createBuffer", "createBindGroup"].map((name) => vi.spyOn(globals.GPUDevice.prototype, name));
  const seen = [];
  const onProgress = ({ loss }) => {
    if (loss !== undefined) seen.push([counters.submissions, ...made.map(({ mock }) => mock.calls.length)]);
  };
  // The gate scores a run's first batches, each in a submission of its own.
  const more = {
    train: { epochs: 2, clip_norm: 1, loss_scale: 8 },
    model: { dropout: 0.1 },
    export: { gate: { enabled: false } },
  };
  await fit(out, [plainConfig(data, ON_GPU, more)], { onProgress });
  expect(seen[55].map((count, at) => count - seen[35][at])).toEqual([20, 0, 0]);
});
