// One step's arrays, by name, from a network that keeps them all.

import { type Graph, nodeName } from "../../graph/graph.js";
import type { Operand } from "../../native/dense/plan.js";
import type { Layout } from "./layout.js";

export interface NamedArray {
  name: string;
  shape: number[];
  values: Float32Array;
}

interface Memory {
  arena: Float32Array;
  layout: Layout;
}

function rowOf(arena: Float32Array, { offset, stride }: Operand, width: number, row: number): Float32Array {
  return arena.subarray(offset + row * stride, offset + row * stride + width);
}

/** Copies the weights, and all that a caller fills before a step. */
export function copyGiven(graph: Graph, from: Memory, to: Memory, rows: number): void {
  const [sources, targets] = [from, to].map(({ layout: { values, labels, lossWeights, dropoutKeys } }) => [
    ...graph.flatMap(({ op, width }, number) => (op === "input" ? [{ ...values[number], width }] : [])),
    ...[labels, lossWeights, ...dropoutKeys.values()].map((operand) => ({ ...operand, width: operand.stride })),
  ]);
  for (const [at, source] of sources.entries()) {
    for (let row = 0; row < rows; row++)
      rowOf(to.arena, targets[at], source.width, row).set(rowOf(from.arena, source, source.width, row));
  }
  to.arena.set(from.arena.subarray(0, from.layout.weightCount));
}

export function namedArrays(graph: Graph, { arena, layout }: Memory, rows: number): NamedArray[] {
  const { values, gradients, labels, lossWeights, losses, parameters, laneStart } = layout;
  const matrix = (name: string, operand: Operand, width = operand.stride): NamedArray => {
    const packed = new Float32Array(rows * width);
    for (let row = 0; row < rows; row++) packed.set(rowOf(arena, operand, width, row), row * width);
    return { name, shape: [rows, width], values: packed };
  };
  return [
    ...Object.entries({ labels, loss_weights: lossWeights, losses }).map(([name, operand]) => matrix(name, operand)),
    ...graph.flatMap(({ op, width }, number) => {
      if (op === "constant" || width === 0) return [];
      const [name, gradient] = [nodeName(graph, number), gradients[number]];
      const value = matrix(`${op === "input" ? "input" : "activation"}/${name}`, values[number], width);
      return gradient ? [value, matrix(`gradient/${name}`, gradient, width)] : [value];
    }),
    ...parameters.flatMap(({ name, shape, offset, length }) =>
      Object.entries({ weight: offset, weight_gradient: laneStart + offset }).map(([kind, start]) => ({
        name: `${kind}/${name}`,
        shape,
        values: arena.slice(start, start + length),
      })),
    ),
  ];
}
