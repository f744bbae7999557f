// A static graph over rows of floats. It is plain data, saved with the model.
import { sum } from "../base/arrays.js";
import { quote } from "../base/words.js";
import type { Ops, Tensor } from "./ops.js";

/** Every node is a matrix with a row for each row of the batch. `inputs` are the numbers of earlier nodes. */
export type GraphNode = { width: number; inputs: number[] } & (
  | { op: "input"; name: string; trainable: boolean }
  | { op: "constant"; value: number }
  | { op: "linear"; name: string; bias: boolean; relu: boolean }
  | { op: "concat" | "add" | "multiply" | "multiplyAdd" | "sum" | "sigmoid" | "softmax" | "mix" }
  | { op: "slice"; from: number }
  | { op: "dots"; dim: number }
  | { op: "dropout"; rate: number }
  /** Adds its second input to the logits, after the loss has been taken. Only the last node can be one. */
  | { op: "offset" }
);

/** The last node holds the logits. */
export type Graph = GraphNode[];

/** A layer's or an input's own name; for any other node, its op and its number. */
export function nodeName(graph: Graph, number: number): string {
  const node = graph[number];
  return "name" in node ? node.name : `${node.op}_${number}`;
}

function requireCount(what: string, value: number, least: number): void {
  if (!Number.isInteger(value) || value < least)
    throw new RangeError(`${what} must be a whole number from ${least}, not ${value}`);
}

export class GraphBuilder implements Ops {
  readonly #nodes: GraphNode[] = [];

  constructor(private readonly dropoutRate = 0) {}

  #add(node: GraphNode): Tensor {
    return { node: this.#nodes.push(node) - 1, width: node.width };
  }

  #sameWidth(op: "add" | "multiply" | "multiplyAdd" | "sigmoid" | "softmax" | "offset", inputs: Tensor[]): Tensor {
    const { width } = inputs[0];
    if (inputs.some((input) => input.width !== width)) {
      throw new RangeError(`${op} needs equal widths, not ${inputs.map((input) => input.width).join(", ")}`);
    }
    return this.#add({ op, width, inputs: inputs.map((input) => input.node) });
  }

  #vectors(op: string, input: Tensor, parts: number): number {
    if (!(Number.isInteger(parts) && parts > 0 && input.width % parts === 0))
      throw new RangeError(`${op} cannot divide ${input.width} columns by ${parts}`);
    return input.width / parts;
  }

  /** A `trainable` input receives a gradient. */
  input(name: string, width: number, trainable: boolean): Tensor {
    return this.#add({ op: "input", name, trainable, width, inputs: [] });
  }

  linear(name: string, input: Tensor, width: number, { bias = true, relu = false } = {}): Tensor {
    requireCount(`the width of ${quote(name)}`, width, 1);
    if (this.#nodes.some((node) => node.op === "linear" && node.name === name))
      throw new RangeError(`two layers are named ${quote(name)}`);
    return this.#add({ op: "linear", name, bias, relu, width, inputs: [input.node] });
  }

  mlp(name: string, input: Tensor, widths: readonly number[]): Tensor {
    if (input.width === 0) return input;
    return widths.reduce(
      (x, width, layer) => this.dropout(this.linear(`${name}.${layer}`, x, width, { relu: true }), this.dropoutRate),
      input,
    );
  }

  bias(name: string, width: number): Tensor {
    return this.linear(name, this.constant(0, 0), width);
  }

  constant(value: number, width: number): Tensor {
    requireCount("a constant's width", width, 0);
    if (!Number.isFinite(value)) throw new RangeError(`a constant must be finite, not ${value}`);
    return this.#add({ op: "constant", value, width, inputs: [] });
  }

  concat(...inputs: Tensor[]): Tensor {
    const parts = inputs.filter((input) => input.width > 0);
    if (parts.length <= 1) return parts[0] ?? this.constant(0, 0);
    const width = sum(parts.map((part) => part.width));
    return this.#add({ op: "concat", width, inputs: parts.map((part) => part.node) });
  }

  slice(input: Tensor, from: number, width: number): Tensor {
    requireCount("a slice's start", from, 0);
    requireCount("a slice's width", width, 0);
    if (from + width > input.width)
      throw new RangeError(`slice cannot take ${width} columns from ${from} on, of ${input.width}`);
    return width === input.width ? input : this.#add({ op: "slice", from, width, inputs: [input.node] });
  }

  add(...inputs: Tensor[]): Tensor {
    return inputs.reduce((total, input) => this.#sameWidth("add", [total, input]));
  }

  multiply(a: Tensor, b: Tensor): Tensor {
    return this.#sameWidth("multiply", [a, b]);
  }

  multiplyAdd(a: Tensor, b: Tensor, addend: Tensor): Tensor {
    return this.#sameWidth("multiplyAdd", [a, b, addend]);
  }

  sigmoid(input: Tensor): Tensor {
    return this.#sameWidth("sigmoid", [input]);
  }

  softmax(input: Tensor): Tensor {
    return this.#sameWidth("softmax", [input]);
  }

  sum(input: Tensor, dim = 1): Tensor {
    const vectors = this.#vectors("sum", input, dim);
    if (vectors === 0) return this.constant(0, dim);
    return dim === 1
      ? this.#add({ op: "sum", width: 1, inputs: [input.node] })
      : this.mix(this.constant(1, vectors), input);
  }

  mix(weights: Tensor, vectors: Tensor): Tensor {
    const width = this.#vectors("mix", vectors, weights.width);
    return this.#add({ op: "mix", width, inputs: [weights.node, vectors.node] });
  }

  dots(input: Tensor, dim: number): Tensor {
    const vectors = this.#vectors("dots", input, dim);
    return this.#add({ op: "dots", dim, width: Math.abs((vectors * (vectors - 1)) / 2), inputs: [input.node] });
  }

  dropout(input: Tensor, rate: number): Tensor {
    if (!(rate >= 0 && rate < 1)) throw new RangeError(`dropout takes a rate from 0 to below 1, not ${rate}`);
    return rate === 0 ? input : this.#add({ op: "dropout", rate, width: input.width, inputs: [input.node] });
  }

  /** The inputs, and the nodes that the logits need. Scores are the logits plus `offset`, which the loss does not see. */
  build(logits: Tensor, offset = 0): Graph {
    const last = offset === 0 ? logits : this.#sameWidth("offset", [logits, this.constant(offset, logits.width)]);
    const needed = new Set([last.node]);
    for (const number of needed) for (const input of this.#nodes[number].inputs) needed.add(input);
    const kept = [...this.#nodes.keys()].filter((number) => needed.has(number) || this.#nodes[number].op === "input");
    if (kept[kept.length - 1] !== last.node || this.#nodes[last.node].inputs.length === 0)
      throw new RangeError("the logits must be computed from something, by a layer for example");
    const renumbered = new Map(kept.map((number, at) => [number, at]));
    return kept.map((number) => {
      const node = this.#nodes[number];
      return { ...node, inputs: node.inputs.map((input) => renumbered.get(input) as number) };
    });
  }
}
