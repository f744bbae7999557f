// A static graph over rows of floats. It is plain data, saved with the model.
import { sum } from "../base/arrays.js";

/** Every node is a matrix with a row for each row of the batch. `inputs` are the numbers of earlier nodes. */
export type GraphNode = { width: number; inputs: number[] } & (
  | { op: "input"; name: string; trainable: boolean }
  | { op: "linear"; name: string; bias: boolean; relu: boolean }
  | { op: "concat" | "add" | "multiplyAdd" | "sum" }
  | { op: "dots"; dim: number }
);

/** The last node holds the logits. */
export type Graph = GraphNode[];

export interface Tensor {
  readonly node: number;
  readonly width: number;
}

export class GraphBuilder {
  readonly #nodes: GraphNode[] = [];

  #add(node: GraphNode): Tensor {
    return { node: this.#nodes.push(node) - 1, width: node.width };
  }

  #sameWidth(op: "add" | "multiplyAdd", inputs: Tensor[]): Tensor {
    const { width } = inputs[0];
    if (inputs.some((input) => input.width !== width)) {
      throw new RangeError(`${op} needs equal widths, not ${inputs.map((input) => input.width).join(", ")}`);
    }
    return this.#add({ op, width, inputs: inputs.map((input) => input.node) });
  }

  /** A `trainable` input receives a gradient. */
  input(name: string, width: number, trainable: boolean): Tensor {
    return this.#add({ op: "input", name, trainable, width, inputs: [] });
  }

  linear(name: string, input: Tensor, width: number, { bias = true, relu = false } = {}): Tensor {
    return this.#add({ op: "linear", name, bias, relu, width, inputs: [input.node] });
  }

  /** Linear layers with ReLU, named `name.0`, `name.1`... An input without columns stays as it is. */
  mlp(name: string, input: Tensor, widths: readonly number[]): Tensor {
    if (input.width === 0) return input;
    return widths.reduce((x, width, layer) => this.linear(`${name}.${layer}`, x, width, { relu: true }), input);
  }

  concat(...inputs: Tensor[]): Tensor {
    const parts = inputs.filter((input) => input.width > 0);
    if (parts.length === 1) return parts[0];
    const width = sum(parts.map((part) => part.width));
    return this.#add({ op: "concat", width, inputs: parts.map((part) => part.node) });
  }

  add(a: Tensor, b: Tensor): Tensor {
    return this.#sameWidth("add", [a, b]);
  }

  /** a * b + addend, element by element. */
  multiplyAdd(a: Tensor, b: Tensor, addend: Tensor): Tensor {
    return this.#sameWidth("multiplyAdd", [a, b, addend]);
  }

  /** The sum of a row's columns. */
  sum(input: Tensor): Tensor {
    return this.#add({ op: "sum", width: 1, inputs: [input.node] });
  }

  /** Reads a row as vectors of `dim` values, and gives the dot product of each pair. */
  dots(input: Tensor, dim: number): Tensor {
    const vectors = input.width / dim;
    if (!Number.isInteger(vectors))
      throw new RangeError(`dots cannot cut ${input.width} columns into vectors of ${dim}`);
    return this.#add({ op: "dots", dim, width: (vectors * (vectors - 1)) / 2, inputs: [input.node] });
  }

  build(logits: Tensor): Graph {
    return this.#nodes.slice(0, logits.node + 1);
  }
}
