// Version 1 of the saved graph: a list of flat nodes, whose last holds a logit for each binary label.
import { z } from "zod";
import { GraphBuilder } from "./builder.js";
import { checkingGraph, type Graph } from "./graph.js";
import type { InputSource } from "./ops/leaves/input.js";
import { binaryCrossEntropy } from "./ops/losses/binary-cross-entropy.js";
import type { Tensor } from "./tensor.js";

const common = z.object({ width: z.int().min(0), inputs: z.array(z.int().min(0)) });
const withInputs = (count: number): typeof common => common.extend({ inputs: common.shape.inputs.length(count) });

const nodeSchema = z.discriminatedUnion("op", [
  withInputs(0).extend({ op: z.literal("input"), name: z.enum(["dense", "embeddings", "wide"]) }),
  withInputs(0).extend({ op: z.literal("constant"), value: z.number() }),
  withInputs(1).extend({ op: z.literal("linear"), name: z.string(), bias: z.boolean(), relu: z.boolean() }),
  withInputs(1).extend({ op: z.literal("slice"), from: z.number() }),
  withInputs(1).extend({ op: z.literal("dots"), dim: z.number() }),
  withInputs(1).extend({ op: z.literal("dropout"), rate: z.number() }),
  withInputs(1).extend({ op: z.enum(["sum", "sigmoid", "softmax"]) }),
  withInputs(2).extend({ op: z.enum(["add", "offset", "multiply", "mix"]) }),
  withInputs(3).extend({ op: z.literal("multiplyAdd") }),
  common.extend({ op: z.literal("concat") }),
]);

type OldNode = z.infer<typeof nodeSchema>;

function sourceOf({ name, width }: Extract<OldNode, { op: "input" }>, idFeatures: readonly string[]): InputSource {
  if (name === "dense") return { kind: "dense" };
  return {
    kind: "embeddings",
    features: width > 0 ? [...idFeatures] : [],
    part: name === "wide" ? "wide" : "embedding",
  };
}

/** Each old node is one call of the builder, so it keeps its number, and with it its name and its random stream. */
function replay(ops: GraphBuilder, node: OldNode, inputs: Tensor[], idFeatures: readonly string[]): Tensor {
  const [a, b, c] = inputs;
  switch (node.op) {
    case "input":
      return ops.input(node.name, node.width, sourceOf(node, idFeatures));
    case "constant":
      return ops.constant(node.value, node.width);
    case "linear":
      return ops.linear(node.name, a, node.width, node);
    case "slice":
      return ops.slice(a, node.from, node.width);
    case "dots":
      return ops.dots(a, node.dim);
    case "dropout":
      return ops.dropout(a, node.rate);
    case "sum":
    case "sigmoid":
    case "softmax":
      return ops[node.op](a);
    case "add":
    case "offset":
    case "multiply":
    case "mix":
      return ops[node.op](a, b);
    case "multiplyAdd":
      return ops.multiplyAdd(a, b, c);
    case "concat":
      return ops.concat(...inputs);
  }
}

/**
 * Validates a version-1 graph, and adds what it implied: the sigmoid and the binary cross-entropy. `idFeatures` are
 * the names of all the model's id features, in the batch's order.
 */
export function upgradeGraph(json: unknown, idFeatures: readonly string[]): Graph {
  return checkingGraph(() => {
    const nodes = z.array(nodeSchema).min(1).parse(json);
    const ops = new GraphBuilder();
    const tensors: Tensor[] = [];
    for (const [number, node] of nodes.entries()) {
      if (node.inputs.some((source) => source >= number)) throw new RangeError(`node ${number} reads a later node`);
      const inputs = node.inputs.map((source) => tensors[source]);
      const made = replay(ops, node, inputs, idFeatures);
      if (made.width !== node.width)
        throw new RangeError(`node ${number} has width ${node.width}, but ${node.op} gives ${made.width}`);
      tensors.push(made);
    }
    // A last `offset` node corrects for negative sampling, which the loss must not see.
    const last = nodes[nodes.length - 1];
    const scores = tensors[nodes.length - 1];
    const logits = last.op === "offset" ? tensors[last.inputs[0]] : scores;
    const labels = ops.input("labels", logits.width, { kind: "labels" });
    const weights = ops.input("loss_weights", logits.width, { kind: "lossWeights" });
    const predictions = ops.sigmoid(scores);
    const trainingPredictions = logits === scores ? predictions : ops.sigmoid(logits);
    return ops.build({
      outputs: { predictions, scores, training_predictions: trainingPredictions, training_scores: logits },
      losses: { binary: ops.apply(binaryCrossEntropy, [logits, labels, weights], {}) },
    });
  });
}
