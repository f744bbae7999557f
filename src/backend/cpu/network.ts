import type { Graph } from "../../graph/graph.js";
import { Flag, type Operand } from "../../native/dense/plan.js";
import { deriveSeed, randomWord } from "../../native/hash.js";
import type { Kernels } from "../../native/kernels.js";
import { ruleAt, slotStarts, type UpdateStep } from "../../optim/optimizer.js";
import type { OptimizerSettings } from "../../optim/settings.js";
import { copyGiven, type NamedArray, namedArrays } from "./capture.js";
import { compileBackward, compileForward } from "./compile.js";
import { Layout, type Parameter } from "./layout.js";
import { Program } from "./program.js";
import { tilesOf } from "./tiles.js";

export type { NamedArray };

export interface Matrix {
  values: Float32Array;
  stride: number;
}

export interface NetworkOptions {
  maxRows: number;
  /** Without one, the network only runs forward. */
  optimizer?: OptimizerSettings;
  /** Lets training's products round their factors to bf16, where the kernels can. `forward` never does. */
  mixed?: boolean;
  /** Keeps every node's values and gradients for the whole batch, which is slower. */
  keepsAll?: boolean;
}

/** A compiled graph with its weights. Callers fill the inputs in place, run it, and read the outputs. */
export class Network {
  readonly parameters: readonly Parameter[];
  readonly weights: Float32Array;
  /** After `backward`, laid out as `weights`. */
  readonly gradient: Float32Array;
  /** Each optimizer slot in turn, laid out as `weights`. */
  readonly slots: Float32Array;
  readonly logits: Float32Array;
  readonly labels: Float32Array;
  /** What each label's loss is multiplied by, row by row. */
  readonly lossWeights: Float32Array;
  /** While this is set, every run adds its seconds here by layer and pass, as a mean over the threads. */
  secondsByOp: Map<string, number> | undefined;
  readonly #layout: Layout;
  readonly #arena: Float32Array;
  readonly #forward: Program;
  readonly #training: Program;

  constructor(
    readonly graph: Graph,
    private readonly kernels: Kernels,
    private readonly options: NetworkOptions,
  ) {
    const { maxRows, optimizer, keepsAll = false } = options;
    const layout = new Layout(
      graph,
      maxRows,
      tilesOf(maxRows, kernels.threads).lanes,
      optimizer !== undefined,
      keepsAll,
    );
    this.#layout = layout;
    this.#forward = new Program(compileForward(graph, layout, false));
    const training = optimizer ? [...compileForward(graph, layout, true), ...compileBackward(graph, layout)] : [];
    if (options.mixed && kernels.multipliesBf16)
      for (const call of training) call.flags = (call.flags ?? 0) | Flag.mixed;
    this.#training = new Program(training);
    this.#arena = new Float32Array(kernels.createPages(true).allocate(0, layout.size).buffer);
    this.parameters = layout.parameters;
    this.weights = this.#arena.subarray(0, layout.weightCount);
    this.gradient = this.#arena.subarray(layout.laneStart, layout.laneStart + (optimizer ? layout.weightCount : 0));
    this.logits = this.#view(layout.values[graph.length - 1]).values;
    this.labels = this.#view(layout.labels).values;
    this.lossWeights = this.#view(layout.lossWeights).values;
    for (const [number, node] of graph.entries()) {
      const { offset } = layout.values[number];
      if (node.op === "constant") this.#arena.fill(node.value, offset, offset + node.width);
    }
    const starts = optimizer ? slotStarts(optimizer) : [];
    this.slots = new Float32Array(starts.length * layout.weightCount);
    for (const [slot, start] of starts.entries()) this.slots.fill(start, slot * layout.weightCount);
  }

  /** Uniform within 1/sqrt(inputs), from the seed and each parameter's name. */
  initialize(seed: number): void {
    for (const { name, offset, length, fanIn } of this.parameters) {
      const stream = deriveSeed(seed, "dense", name);
      const bound = fanIn > 0 ? 1 / Math.sqrt(fanIn) : 0;
      for (let i = 0; i < length; i++) this.weights[offset + i] = ((randomWord(stream, i) + 0.5) / 2 ** 31 - 1) * bound;
    }
  }

  input(name: string): Matrix {
    return this.#view(this.#layout.values[this.#inputNode(name)]);
  }

  inputGradient(name: string): Matrix {
    return this.#view(this.#layout.gradients[this.#inputNode(name)] as Operand);
  }

  forward(rows: number): void {
    this.#run(this.#forward, rows);
  }

  /** Chooses what the next `backward` drops. `firstRow` is the place of its first row in the global batch. */
  drawDropout(seed: number, step: number, firstRow: number, rows: number): void {
    for (const [node, { offset }] of this.#layout.dropoutKeys) {
      const stream = deriveSeed(seed, "dropout", step, node);
      for (let row = 0; row < rows; row++) this.#arena[offset + row] = randomWord(stream, firstRow + row) >>> 8;
    }
  }

  /** Runs forward and backward, and returns the weighted sum of the losses. */
  backward(rows: number): number {
    const { laneStart, laneSize, weightCount, losses } = this.#layout;
    const count = rows * losses.stride;
    const lanes = this.#run(this.#training, rows);
    if (rows === 0) this.gradient.fill(0); // A lane without rows leaves the last gradient in place.
    this.kernels.sumLanes({ values: this.#arena.subarray(laneStart), length: weightCount, lanes, laneSize });
    let loss = 0;
    for (let i = 0; i < count; i++) loss += this.#arena[losses.offset + i];
    return loss;
  }

  update(at: UpdateStep): void {
    const rule = ruleAt(this.options.optimizer as OptimizerSettings, at);
    if (!rule) return;
    this.kernels.updateDense({ rule, weights: this.weights, gradient: this.gradient, slots: this.slots });
  }

  /**
   * Copies of what the last `backward` of `rows` rows saw and made; call it before `update`. A second network works
   * them out again, so that the run goes on as it would have. The gradient of a layer is that of its sums, before ReLU.
   */
  capture(rows: number): NamedArray[] {
    const copy = new Network(this.graph, this.kernels, { ...this.options, keepsAll: true });
    const [original, copied] = [this, copy].map((network) => ({ arena: network.#arena, layout: network.#layout }));
    copyGiven(this.graph, original, copied, rows);
    copy.backward(rows);
    return namedArrays(this.graph, copied, rows);
  }

  #inputNode(name: string): number {
    return this.graph.findIndex((node) => node.op === "input" && node.name === name);
  }

  #view({ offset, stride }: Operand): Matrix {
    return { values: this.#arena.subarray(offset, offset + this.options.maxRows * stride), stride };
  }

  #run(program: Program, rows: number): number {
    if (rows > this.options.maxRows)
      throw new RangeError(`${rows} rows do not fit a network of ${this.options.maxRows}`);
    const tiles = tilesOf(rows, this.kernels.threads);
    program.run(this.kernels, this.#arena, tiles, this.#layout.laneSize, this.secondsByOp);
    return tiles.lanes;
  }
}
