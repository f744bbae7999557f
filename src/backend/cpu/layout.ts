// Where a graph's weights, activations and gradients lie in the arena.
import { InputError } from "../../base/errors.js";
import type { Graph } from "../../graph/graph.js";
import { type Operand, Scope } from "../../native/dense/plan.js";
import { gradientLodgings, type Lodging, ownerOf, valueLodgings } from "./sharing.js";
import { TILE_ROWS } from "./tiles.js";

/** Floats in a cache line. */
const LINE = 16;

export interface Parameter {
  name: string;
  /** [inputs, outputs] for weights, [outputs] for a bias. */
  shape: number[];
  fanIn: number;
  /** Among the weights, which open the arena; the same among a lane's gradients. */
  offset: number;
  length: number;
}

export interface Layer {
  weight: Parameter;
  bias?: Parameter;
}

const align = (floats: number): number => Math.ceil(floats / LINE) * LINE;

/** An odd number of cache lines, so that the rows of a tile spread over all cache sets. */
function paddedStride(width: number): number {
  return width < LINE ? width : ((align(width) / LINE) | 1) * LINE;
}

export function fromColumn(operand: Operand, column: number): Operand {
  return { ...operand, offset: operand.offset + column };
}

export class Layout {
  readonly parameters: Parameter[] = [];
  readonly layers = new Map<number, Layer>();
  readonly values: Operand[];
  /** Absent for nodes that no gradient has to reach. */
  readonly gradients: (Operand | undefined)[];
  readonly labels: Operand;
  readonly lossWeights: Operand;
  readonly losses: Operand;
  /** One row that stands for all, as wide as any node. */
  readonly zeros: Operand;
  /** For each dropout node, in training: a key for each row. */
  readonly dropoutKeys = new Map<number, Operand>();
  readonly weightCount: number;
  readonly laneStart: number;
  readonly laneSize: number;
  readonly size: number;
  #end = 0;

  /** With `keepsAll`, every node's values and gradients outlast their tile. */
  constructor(graph: Graph, maxRows: number, lanes: number, training: boolean, keepsAll: boolean) {
    const learns: boolean[] = [];
    for (const node of graph) {
      learns.push(
        training &&
          (node.op === "input" ? node.trainable : node.op === "linear" || node.inputs.some((input) => learns[input])),
      );
    }
    this.#placeLayers(graph);
    this.weightCount = align(this.parameters.reduce((end, { offset, length }) => Math.max(end, offset + length), 0));

    const logits = graph.length - 1;
    const inBatch = (stride: number, rows = maxRows): Operand => ({
      scope: Scope.batch,
      offset: this.#take(rows * stride),
      stride,
    });
    const inTile = (stride: number): Operand => ({
      scope: Scope.worker,
      offset: this.#take(TILE_ROWS * stride),
      stride,
    });
    [this.labels, this.lossWeights, this.losses] = [0, 1, 2].map(() => inBatch(graph[logits].width));
    const forAll = (width: number): Operand => ({ scope: Scope.shared, offset: this.#take(width), stride: 0 });
    this.zeros = forAll(graph.reduce((widest, node) => Math.max(widest, node.width), 0));
    const noLodgings = new Map<number, Lodging>();
    const [lodgedValues, lodgedGradients] = keepsAll
      ? [noLodgings, noLodgings]
      : [valueLodgings(graph), gradientLodgings(graph)];
    const [ownValues, ownGradients]: Operand[][] = [[], []];
    // A row more, so that a view which starts at a later column can still span whole rows.
    const forCaller = (width: number): Operand => inBatch(paddedStride(width), maxRows + 1);
    for (const [number, node] of graph.entries()) {
      if (node.op === "dropout" && training) this.dropoutKeys.set(number, inBatch(1));
      if (node.op === "constant") ownValues[number] = forAll(node.width);
      else if (number === logits || (node.op === "input" && !node.trainable)) ownValues[number] = inBatch(node.width);
      if (node.op !== "input" && !keepsAll) continue;
      const [value, gradient] = [lodgedValues, lodgedGradients].map((lodgings) => ownerOf(lodgings, number).host);
      ownValues[value] ??= forCaller(graph[value].width);
      if (learns[number]) ownGradients[gradient] ??= forCaller(graph[gradient].width);
    }

    this.laneStart = this.#take(training ? this.weightCount : 0);
    const place = (owned: Operand[], lodgings: Map<number, Lodging>, number: number): Operand => {
      const { host, column } = ownerOf(lodgings, number);
      owned[host] ??= inTile(paddedStride(graph[host].width));
      return fromColumn(owned[host], column);
    };
    this.values = graph.map((_, number) => place(ownValues, lodgedValues, number));
    this.gradients = graph.map((_, number) =>
      learns[number] ? place(ownGradients, lodgedGradients, number) : undefined,
    );
    this.laneSize = this.#end - this.laneStart;
    this.size = this.laneStart + lanes * this.laneSize;
    if (this.size >= 2 ** 31) {
      throw new InputError(
        "the model's buffers would take over 8 GiB; lower train.batch_size, the layers' widths or --threads",
      );
    }
  }

  #take(floats: number): number {
    const offset = this.#end;
    this.#end += align(floats);
    return offset;
  }

  #placeLayers(graph: Graph): void {
    const parameter = (name: string, shape: number[], fanIn: number): Parameter => {
      const length = shape.reduce((product, size) => product * size);
      const made = { name, shape, fanIn, offset: this.#take(length), length };
      this.parameters.push(made);
      return made;
    };
    for (const [number, node] of graph.entries()) {
      if (node.op !== "linear") continue;
      const depth = graph[node.inputs[0]].width;
      const weight = parameter(`${node.name}.weight`, [depth, node.width], depth);
      const bias = node.bias ? parameter(`${node.name}.bias`, [node.width], depth) : undefined;
      this.layers.set(number, { weight, bias });
    }
  }
}
