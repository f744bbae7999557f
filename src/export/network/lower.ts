// The graph in the few operations that ONNX and TensorFlow share.
import type { StoredTensor } from "../../artifact/safetensors.js";
import type { Graph, GraphNode } from "../../graph/graph.js";
import type { NetworkWriter } from "./writer.js";

export type DenseWeights = ReadonlyMap<string, StoredTensor>;

class Lowering {
  /** For each node. One without columns has none. */
  readonly values: string[] = [];

  constructor(
    private readonly to: NetworkWriter,
    private readonly graph: Graph,
    private readonly dense: DenseWeights,
  ) {
    for (const node of graph)
      this.values.push(node.op === "input" && node.width > 0 ? to.input(node.name, node.width) : "");
    for (const [number, node] of graph.entries())
      if (node.op !== "input" && node.width > 0) this.values[number] = this.#lower(node);
  }

  #lower(node: Exclude<GraphNode, { op: "input" }>): string {
    const { to } = this;
    const { width } = node;
    const inputs = node.inputs.map((input) => this.values[input]);
    const [a, b, c] = inputs;
    const widthOfA = this.graph[node.inputs[0]]?.width;
    switch (node.op) {
      case "constant":
        return this.#onEveryRow(new Float32Array(width).fill(node.value));
      case "linear": {
        const value = this.#affine(node, a, widthOfA);
        return node.relu ? to.apply("Relu", value) : value;
      }
      case "concat":
        return to.concat(inputs.filter(Boolean));
      case "slice":
        return to.slice(a, node.from, width);
      case "add":
      case "offset":
        return to.apply("Add", a, b);
      case "multiply":
        return to.apply("Mul", a, b);
      case "multiplyAdd":
        return to.apply("Add", to.apply("Mul", a, b), c);
      case "sigmoid":
        return to.apply("Sigmoid", a);
      case "softmax":
        return to.apply("Softmax", a);
      case "dropout":
        return a;
      case "sum":
        return to.reduce("Sum", a);
      case "mix":
        return this.#reshape(
          to.apply("BatchMatMul", this.#reshape(a, 1, widthOfA), this.#reshape(b, widthOfA, width)),
          width,
        );
      case "dots": {
        const count = widthOfA / node.dim;
        const vectors = this.#reshape(a, count, node.dim);
        const all = this.#reshape(to.apply("BatchMatMul", vectors, to.transpose(vectors)), count * count);
        const belowDiagonal = Array.from({ length: count }, (_, i) =>
          Array.from({ length: i }, (_, j) => i * count + j),
        );
        return to.gather(all, belowDiagonal.flat());
      }
    }
  }

  #affine({ name, width, bias }: Extract<GraphNode, { op: "linear" }>, input: string, inputWidth: number): string {
    const { to } = this;
    const weights = (part: string): Float32Array => this.dense.get(`${name}.${part}`)?.data as Float32Array;
    if (inputWidth === 0) return this.#onEveryRow(bias ? weights("bias") : new Float32Array(width));
    const product = to.apply("MatMul", input, to.floats(weights("weight"), [inputWidth, width]));
    return bias ? to.apply("Add", product, to.floats(weights("bias"), [width])) : product;
  }

  #onEveryRow(row: Float32Array): string {
    return this.to.everyRow(this.to.floats(row, [row.length]), [row.length]);
  }

  #reshape(input: string, ...shapeOfRow: number[]): string {
    return this.to.reshape(input, shapeOfRow);
  }
}

/** The network's file: the graph's inputs that have columns, to `logits` and `probabilities`. */
export function encodeNetwork(to: NetworkWriter, graph: Graph, dense: DenseWeights): Uint8Array {
  const logits = new Lowering(to, graph, dense).values[graph.length - 1];
  const { width } = graph[graph.length - 1];
  to.output("probabilities", width, to.apply("Sigmoid", logits));
  to.output("logits", width, logits);
  return to.finish();
}
