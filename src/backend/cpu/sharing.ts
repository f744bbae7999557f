// Which nodes need no buffer of their own, because their columns can lie within another node's.
import type { Graph } from "../../graph/graph.js";

/** A node lies in the buffer of `host`, from `column` on. */
export interface Lodging {
  host: number;
  column: number;
}

/** Each input of a concat, with its first column there. */
export function partsOf(graph: Graph, inputs: number[]): [number, number][] {
  let end = 0;
  return inputs.map((input) => {
    end += graph[input].width;
    return [input, end - graph[input].width];
  });
}

/** A slice is read where it lies, and a part of a concat is written straight into its place. */
export function valueLodgings(graph: Graph): Map<number, Lodging> {
  const lodgings = new Map<number, Lodging>();
  // The logits keep a buffer of their own, without gaps between its rows; so does an input that is not trainable.
  for (const [number, node] of graph.slice(0, -1).entries()) {
    if (node.op === "slice") lodgings.set(number, { host: node.inputs[0], column: node.from });
    if (node.op !== "concat") continue;
    for (const [input, column] of partsOf(graph, node.inputs)) {
      const part = graph[input];
      if (part.op !== "constant" && (part.op !== "input" || part.trainable) && !lodgings.has(input))
        lodgings.set(input, { host: number, column });
    }
  }
  return lodgings;
}

/**
 * A concat, or a sum, hands its gradient on unchanged. Where it is a node's last reader, and so the first to write that
 * node's gradient, the node takes over the buffer, and its other readers add to that.
 */
export function gradientLodgings(graph: Graph): Map<number, Lodging> {
  const lodgings = new Map<number, Lodging>();
  for (const [number, { op, inputs }] of graph.entries()) {
    for (const input of inputs) lodgings.delete(input);
    const isSum = op === "add" || op === "multiplyAdd";
    const heirs = op === "concat" ? partsOf(graph, inputs) : isSum ? [[inputs[inputs.length - 1], 0]] : [];
    for (const [input, column] of heirs)
      if (inputs.indexOf(input) === inputs.lastIndexOf(input)) lodgings.set(input, { host: number, column });
  }
  return lodgings;
}

/** The node that owns the buffer in the end. */
export function ownerOf(lodgings: ReadonlyMap<number, Lodging>, number: number): Lodging {
  const lodging = lodgings.get(number);
  if (!lodging) return { host: number, column: 0 };
  const { host, column } = ownerOf(lodgings, lodging.host);
  return { host, column: column + lodging.column };
}
