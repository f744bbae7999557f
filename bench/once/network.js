// An export's network alone, in recloom or in ONNX Runtime: seconds a call at each size, and some logits.
import { createRequire } from "node:module";
import { join } from "node:path";
import { locate } from "../../dist/artifact/locate.js";
import { cpuBackend } from "../../dist/backend/cpu/backend.js";
import { openExport } from "../../dist/export/exported-model.js";
import { graphInputs } from "../../dist/graph/graph.js";
import { loadWeights } from "../../dist/inference/scorer.js";
import { loadKernels } from "../../dist/native/load.js";

const { model, sizes, threads, onnxruntime } = JSON.parse(process.argv[2]);
const { path, description, dense } = await openExport(await locate(model));

function ours() {
  const network = cpuBackend(loadKernels({ threads })).compile(description.graph, { maxRows: Math.max(...sizes) });
  loadWeights(network, dense, path);
  // Pooling writes straight into the network's inputs, as ONNX Runtime reads its own in place.
  return (inputs, rows) => {
    for (const { name, width, data } of inputs) {
      network.writeInputs([name], rows, ([{ values, stride }]) => {
        for (let row = 0; row < rows; row++) values.set(data.subarray(row * width, (row + 1) * width), row * stride);
      });
    }
    return () => network.forward(rows, ["scores"], ([logits]) => logits.slice());
  };
}

async function theirs() {
  const { InferenceSession, Tensor } = createRequire(join(onnxruntime, "package.json"))("onnxruntime-node");
  const options = { intraOpNumThreads: threads, interOpNumThreads: 1, graphOptimizationLevel: "all" };
  const session = await InferenceSession.create(join(path, "model.onnx"), options);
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
  const inputs = graphInputs(description.graph)
    .filter(({ source, width }) => ["dense", "embeddings"].includes(source.kind) && width > 0)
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
