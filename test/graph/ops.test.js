import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { networkFiles } from "../../dist/export/network/network-files.js";
import { GraphBuilder } from "../../dist/graph/builder.js";
import { OPS } from "../../dist/graph/op-list.js";
import { softmaxCrossEntropy } from "../../dist/graph/ops/losses/softmax-cross-entropy.js";
import { tweedie } from "../../dist/graph/ops/losses/tweedie.js";
import { backEnds, expectClose, nameOf, range } from "../native/support.js";
import { python } from "../support/python.js";
import { scratch } from "../support/run.js";
import { graphOfCase, MAX_LENGTH, OP_CASES, OUTPUT_CASES, TORCH, torchExamples } from "./op-cases.js";
import { backwardOf, compile, DENSE, EMBEDDINGS, outputOf } from "./support.js";

test("every op has a case, but dropout, whose random numbers are not PyTorch's, and batch normalisation", () => {
  const covered = Object.values(OP_CASES).flatMap((build) => graphOfCase(build).nodes.map(({ op }) => op));
  expect(OPS.map(({ name }) => name).filter((name) => !covered.includes(name))).toEqual([
    "batchMoments",
    "batchNorm",
    "dropout",
    "randomKey",
    "positionKeys",
  ]);
});

test.each(Object.entries(OP_CASES))("%s gives PyTorch's result and gradients", async (name, build) => {
  const [graph, examples, expected] = [graphOfCase(build), torchExamples(), TORCH.cases[name]];
  for (const kernels of backEnds) {
    const network = compile(graph, kernels, examples.length);
    for (const { name } of network.parameters) network.writeParameter(name, TORCH.parameters[name]);
    expectClose(await outputOf(network, examples, "predictions"), expected.result, 2e-6, nameOf(kernels));
    const { gradients } = await backwardOf(network, examples);
    for (const [of, values] of Object.entries(gradients))
      expectClose(values, expected.gradients[of] ?? Array(values.length).fill(0), 1e-5, `${of}, ${nameOf(kernels)}`);
  }
});

const RUN_BOTH = `
import json, sys, numpy, onnx, onnxruntime
from lean_tensorflow import tf
inputs, *folders = sys.argv[1:]
given = {name: numpy.float32(values).reshape(${TORCH.rows}, -1) for name, values in json.loads(inputs).items()}
results = []
for folder in folders:
    onnx.checker.check_model(folder + "/model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder + "/model.onnx")
    feeds = {value.name: given[value.name] for value in session.get_inputs()}
    [first] = session.run(["probabilities"], feeds)
    model = tf.saved_model.load(folder)
    second = model.signatures["serving_default"](**feeds)["probabilities"].numpy()
    results.append([first.ravel().tolist(), second.ravel().tolist()])
print(json.dumps(results))
`;

test("exported ops give PyTorch's results in ONNX Runtime and TensorFlow", { tags: ["slow"] }, async (context) => {
  const run = python(context);
  const dense = new Map(
    Object.entries(TORCH.parameters).map(([name, data]) => [name, { data: Float32Array.from(data) }]),
  );
  const tasks = [{ kind: "binary", name: "label", weight: 1 }];
  const folders = [];
  for (const build of Object.values(OUTPUT_CASES)) {
    const { file, folder } = scratch();
    const model = { graph: graphOfCase(build), tasks };
    for (const [name, parts] of networkFiles(model, dense, { modes: ["serve"] }))
      writeFileSync(file(name), Buffer.concat(parts));
    folders.push(folder);
  }
  const { x, y } = TORCH.inputs;
  // The padding is not zeros, so that a form which fails to mask it shows.
  const s = TORCH.sequences.flatMap((values) => range(6 * MAX_LENGTH).map((at) => values[at] ?? 1.5));
  const inputs = { x, y, s, s_lengths: TORCH.sequences.map((values) => values.length / 6) };
  const results = JSON.parse(await run("-c", RUN_BOTH, JSON.stringify(inputs), ...folders));
  for (const [index, name] of Object.keys(OUTPUT_CASES).entries())
    for (const result of results[index]) expectClose(result, TORCH.cases[name].result, 2e-6, name);
});

test("dropout drops its share by seed, step and place in the global batch, in training only", async () => {
  const g = new GraphBuilder();
  const dropped = g.dropout(g.input("x", 50, EMBEDDINGS), 0.2);
  const graph = g.build({ outputs: { dropped }, losses: { dropped } });
  const examples = range(200).map(() => ({ x: Array(50).fill(1) }));
  const masks = [];
  for (const kernels of backEnds) {
    const network = compile(graph, kernels, examples.length);
    const maskOf = async (some, at) => (await backwardOf(network, some, at)).gradients.x;
    const { loss, gradients } = await backwardOf(network, examples);
    masks.push(gradients.x);
    // The gradient is the mask, and the loss is the mask's sum only if the forward pass used the same one.
    expect(loss).toBeCloseTo(gradients.x.reduce((total, value) => total + value));
    expect(await maskOf(examples.slice(150), { firstRow: 150 })).toEqual(gradients.x.slice(150 * 50));
    expect(await maskOf(examples, { step: 1 })).not.toEqual(gradients.x);
    expect(new Set(await outputOf(network, examples, "dropped"))).toEqual(new Set([1]));
  }
  expect(masks[0].filter((value) => value === 0).length / masks[0].length).toBeCloseTo(0.2, 1);
  expect(Math.max(...masks[0])).toBeCloseTo(1.25, 5);
  for (const mask of masks) expectClose(mask, masks[0], 1e-6);
});

async function lossesOf(op, attributes, width, examples, kernels) {
  const g = new GraphBuilder();
  const inputs = [g.input("x", width, EMBEDDINGS), g.input("label", 1, DENSE), g.constant(1, 1)];
  const loss = g.apply(op, inputs, attributes);
  return outputOf(
    compile(g.build({ outputs: { loss }, losses: { loss } }), kernels, examples.length),
    examples,
    "loss",
  );
}

test.each(backEnds)("a class that does not exist has a loss of NaN on $name, $threads threads", async (kernels) => {
  const examples = [1, -1, 2, 0.5, 1e12, Number.NaN].map((label) => ({ x: [0, 0], label: [label] }));
  expectClose(
    await lossesOf(softmaxCrossEntropy, {}, 2, examples, kernels),
    [Math.LN2, ...Array(5).fill(Number.NaN)],
    1e-6,
  );
});

test.each(backEnds)("Tweedie's loss of 0 stays finite at a tiny mean on $name, $threads threads", async (kernels) => {
  expectClose(await lossesOf(tweedie, { power: 1.9 }, 1, [{ x: [-2000], label: [0] }], kernels), [0], 1e-30);
});
