// Where a graph's weights, activations and gradients lie in the arena.
import { InputError } from "../base/errors.js";
import { type Operand, Scope } from "../kernels/plan.js";
import type { Graph } from "./graph.js";

export const TILE_ROWS = 384;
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
    const inBatch = (stride: number): Operand => ({ scope: Scope.batch, offset: this.#take(maxRows * stride), stride });
    const inLane = (stride: number): Operand => ({ scope: Scope.lane, offset: this.#take(TILE_ROWS * stride), stride });
    [this.labels, this.lossWeights, this.losses] = [0, 1, 2].map(() => inBatch(graph[logits].width));
    const forAll = (width: number): Operand => ({ scope: Scope.shared, offset: this.#take(width), stride: 0 });
    this.zeros = forAll(graph.reduce((widest, node) => Math.max(widest, node.width), 0));
    const exposed = graph.map((node, number) => {
      if (node.op === "constant") return [forAll(node.width)];
      if (node.op === "dropout" && training) this.dropoutKeys.set(number, inBatch(1));
      if (node.op !== "input" && !keepsAll) return number === logits ? [inBatch(node.width)] : [];
      const stride = node.op === "input" && node.trainable ? paddedStride(node.width) : node.width;
      return learns[number] ? [inBatch(stride), inBatch(stride)] : [inBatch(stride)];
    });

    this.laneStart = this.#take(training ? this.weightCount : 0);
    this.values = graph.map((node, number) => exposed[number][0] ?? inLane(paddedStride(node.width)));
    this.gradients = graph.map((node, number) =>
      learns[number] ? (exposed[number][1] ?? inLane(paddedStride(node.width))) : undefined,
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

  /** All that a caller fills before a step. */
  callersOperands(graph: Graph): Operand[] {
    const inputs = this.values.filter((_, number) => graph[number].op === "input");
    return [...inputs, this.labels, this.lossWeights, ...this.dropoutKeys.values()];
  }
}
