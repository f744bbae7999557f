// An export's network alone, in recloom or in ONNX Runtime: seconds a call at each size, and some logits.
import { createRequire } from "node:module";
import { join } from "node:path";
import { Network } from "../../dist/backend/cpu/network.js";
import { Bundle } from "../../dist/export/bundle.js";
import { loadWeights } from "../../dist/inference/scorer.js";
import { loadKernels } from "../../dist/native/load.js";

const { model, sizes, threads, onnxruntime } = JSON.parse(process.argv[2]);
const kernels = loadKernels({ threads: onnxruntime ? 1 : threads });
const bundle = await Bundle.open(model, kernels);

function ours() {
  const network = new Network(bundle.graph, kernels, { maxRows: Math.max(...sizes) });
  loadWeights(network, bundle.dense, model);
  // Pooling writes straight into the network's inputs, as ONNX Runtime reads its own in place.
  return (inputs, rows) => {
    for (const { name, width, data } of inputs) {
      const { values, stride } = network.input(name);
      for (let row = 0; row < rows; row++) values.set(data.subarray(row * width, (row + 1) * width), row * stride);
    }
    return async () => {
      network.forward(rows);
      return network.logits.slice(0, rows);
    };
  };
}

async function theirs() {
  const { InferenceSession, Tensor } = createRequire(join(onnxruntime, "package.json"))("onnxruntime-node");
  const options = { intraOpNumThreads: threads, interOpNumThreads: 1, graphOptimizationLevel: "all" };
  const session = await InferenceSession.create(join(bundle.path, "model.onnx"), options);
  return (inputs, rows) => {
    const feeds = Object.fromEntries(inputs.map(({ name, width, data }) => [name, new Tensor(data, [rows, width])]));
    return async () => (await session.run(feeds, ["logits"])).logits.data;
  };
}

async function secondsEach(call, milliseconds) {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() < start + milliseconds; calls++) await call();
  return (performance.now() - start) / 1000 / calls;
}

const prepare = onnxruntime ? await theirs() : ours();
const results = [];
for (const rows of sizes) {
  const inputs = bundle.graph
    .filter(({ op, width }) => op === "input" && width > 0)
    .map(({ name, width }) => ({
      name,
      width,
      data: Float32Array.from({ length: rows * width }, (_, at) => Math.sin(at) / 10),
    }));
  const call = prepare(inputs, rows);
  await secondsEach(call, 100);
  results.push({ seconds: await secondsEach(call, 300), last: (await call())[rows - 1] });
}
console.log(JSON.stringify(results));
