// The graph in the few operations that ONNX and TensorFlow share.
import type { StoredTensor } from "../../artifact/safetensors.js";
import type { Graph, GraphNode } from "../../graph/graph.js";

export type Primitive =
  "MatMul" | "BatchMatMul" | "Add" | "Mul" | "Relu" | "Sigmoid" | "Softmax" | "Reshape" | "Expand" | "Shape";

/** Writes operations in one format. Tensors go by name. */
export interface Dialect {
  /** Both have any number of rows. */
  input(name: string, width: number): string;
  output(name: string, width: number, value: string): void;
  floats(values: Float32Array, shape: readonly number[]): string;
  integers(values: readonly number[]): string;
  apply(primitive: Primitive, ...inputs: string[]): string;
  concat(inputs: string[], of: "columns" | "integers"): string;
  gather(input: string, indices: readonly number[], of: "columns" | "integers"): string;
  slice(input: string, from: number, width: number): string;
  /** Swaps the last two of three axes. */
  transpose(input: string): string;
  finish(): Uint8Array;
}

export type DenseWeights = ReadonlyMap<string, StoredTensor>;

class Lowering {
  /** For each node. One without columns has none. */
  readonly values: string[] = [];
  #rowCount: string | undefined;

  constructor(
    private readonly to: Dialect,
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
        return to.concat(inputs.filter(Boolean), "columns");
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
        return to.apply("MatMul", a, to.floats(new Float32Array(widthOfA).fill(1), [widthOfA, 1]));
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
        return to.gather(all, belowDiagonal.flat(), "columns");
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
    const { to } = this;
    const anInput = this.values[this.graph.findIndex(({ op, width }) => op === "input" && width > 0)];
    this.#rowCount ??= to.gather(to.apply("Shape", anInput), [0], "integers");
    const shape = to.concat([this.#rowCount, to.integers([row.length])], "integers");
    return to.apply("Expand", to.floats(row, [1, row.length]), shape);
  }

  #reshape(input: string, ...shapeOfRow: number[]): string {
    return this.to.apply("Reshape", input, this.to.integers([-1, ...shapeOfRow]));
  }
}

/** The network's file: the graph's inputs that have columns, to `logits` and `probabilities`. */
export function encodeNetwork(to: Dialect, graph: Graph, dense: DenseWeights): Uint8Array {
  const logits = new Lowering(to, graph, dense).values[graph.length - 1];
  const { width } = graph[graph.length - 1];
  to.output("probabilities", width, to.apply("Sigmoid", logits));
  to.output("logits", width, logits);
  return to.finish();
}
