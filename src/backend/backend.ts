// What runs a graph. A back end owns all of the network's memory, which need not be the host's.
import { InputError } from "../base/errors.js";
import type { Graph, GraphInput, GraphParameter } from "../graph/graph.js";
import type { BatchIds } from "../native/dense/plan.js";
import type { UpdateStep } from "../optim/optimizer.js";
import type { OptimizerSettings } from "../optim/settings.js";

/** Gives each number's sum over the ranks. All of them call it at the same points of a step. */
export type SumOverRanks = (own: Float64Array) => Float64Array;

/** A feature that a batch has ids for. `dim` is its width in an input of embeddings. */
export interface Lookup {
  name: string;
  dim: number;
  weighted?: boolean;
}

export interface TrainingOptions {
  optimizer: OptimizerSettings;
  /** Decides the parameters' first values, and what dropout drops. */
  seed: number;
  /** Lets training round the factors of matmuls to bf16, where the back end can. `forward` never does. */
  mixed?: boolean;
  /** Makes batch normalisation see the global batch. Default: there is one rank. */
  sumOverRanks?: SumOverRanks;
  /** In the batch's order. `BackwardStep.ids` needs them. */
  lookups?: readonly Lookup[];
}

/** What a network has room for. */
export interface Capacity {
  /** The most examples in one call. */
  maxRows: number;
  /** The most examples in a call that runs on sequences, if that is fewer. */
  maxSequenceRows?: number;
  /** The most positions of a sequence in one call, if not all examples can have their longest at once. */
  maxPositions?: number;
}

/** A graph cannot be compiled with so much room. */
export class CapacityError extends InputError {}

export interface CompileOptions extends Capacity {
  /** Without it, the graph only runs forward, and its parameters are 0 until they are written. */
  training?: TrainingOptions;
}

export const DEVICES = ["cpu", "gpu"] as const;
export type DeviceName = (typeof DEVICES)[number];

export interface Backend {
  compile(graph: Graph, options: CompileOptions): Executable;
}

/** A row for each example, or for each position of a sequence: row r starts at `values[r * stride]`. */
export interface Matrix {
  values: Float32Array;
  stride: number;
}

/** Which examples a training step runs on. */
export interface BackwardStep {
  rows: number;
  step: number;
  /** The place of the first example in the global batch, so that dropout does not depend on the number of ranks. */
  firstRow: number;
  /**
   * The ids that the embedding inputs were pooled from. A back end may then move those inputs' gradients among the
   * examples that have the same id, which leaves each embedding's total as it is.
   */
  ids?: BatchIds;
}

/** The gradient of all parameters, summed over the batch. */
export interface DenseGradient {
  /** Laid out alike on every rank. It may have zeros between parameters. */
  all: Float32Array;
  /** Views of `all`, in the order of `Executable.parameters`. */
  byParameter: readonly Float32Array[];
}

export interface NamedArray {
  name: string;
  shape: number[];
  values: Float32Array;
}

export interface DenseUpdate extends UpdateStep {
  /** How much the batch counts in batch normalisation's moving statistics. Default 1. */
  statisticsWeight?: number;
}

/**
 * A compiled graph with its parameters and optimizer state.
 *
 * Calls take effect in the order in which they are made, whether or not earlier ones were awaited. Those that give
 * data return a promise, because a device may have to finish first. An array that a callback receives is valid only
 * until the callback ends: on the CPU it is the network's own memory, and on a device a staging buffer.
 */
export interface Executable {
  readonly graph: Graph;
  readonly inputs: readonly GraphInput[];
  readonly parameters: readonly GraphParameter[];
  /** The names of the optimizer's values for each parameter, such as `momentum`. */
  readonly slots: readonly string[];
  /** While this is set, every run adds its seconds here by layer and pass. */
  secondsByOp: Map<string, number> | undefined;

  /**
   * Gives the lengths of a sequence, before its inputs are written. `offsets` is `[rows + 1]`, and an example's length is
   * the difference from its offset to the next.
   */
  writeOffsets(sequence: string, offsets: Int32Array): void;
  /** `fill` writes the first `rows` examples of the named inputs. Only an embedding input's stride can exceed its width. */
  writeInputs(names: readonly string[], rows: number, fill: (inputs: Matrix[]) => void): void;
  /** Computes the named outputs and nothing else, without dropout. Each is `[rows, width]`, without gaps. */
  forward<T>(rows: number, outputs: readonly string[], read: (outputs: Float32Array[]) => T): Promise<T>;

  /** Computes the losses and their gradients, and gives the sum of the losses. */
  backward(at: BackwardStep): Promise<number>;
  /**
   * For a graph with trained outputs, these two take the place of `backward`. Each output has its own number of rows.
   * This one computes an output with dropout, and keeps what its backward pass needs. The values have no gaps.
   */
  forwardForTraining<T>(output: string, at: BackwardStep, read: (values: Matrix) => T): Promise<T>;
  /**
   * From the gradient that `fill` writes, sets the gradients of the parameters and inputs that the output depends on,
   * and leaves the others. Until then, the output's inputs must stay as they are, and `forward` must not run.
   * If it has to wait for other ranks, it gives a promise, which must settle before any other call.
   */
  backwardFrom(output: string, rows: number, fill: (gradient: Matrix) => void): void | Promise<void>;
  /** After a backward pass, the gradients of the named embedding or history inputs. */
  readInputGradients<T>(names: readonly string[], rows: number, read: (gradients: Matrix[]) => T): Promise<T>;
  /** Of the parameters' gradient. It is finite if every value is. */
  squaredGradientNorm(): Promise<number>;
  /** Lets `edit` change the parameters' gradient, as summing it over ranks does. Await it before `update`. */
  editGradient(edit: (gradient: DenseGradient) => void | Promise<void>): Promise<void>;
  /** Takes one step of the optimizer, and moves batch normalisation's statistics towards the last batch's. */
  update(at: DenseUpdate): void;

  /** A copy of a parameter, or of one of its slots. */
  readParameter(name: string, slot?: string): Promise<Float32Array>;
  writeParameter(name: string, values: ArrayLike<number>, slot?: string): void;
  /**
   * Copies of the inputs, activations, parameters and gradients of the last `backward`; call it before `update`.
   * A layer's gradient is that of its sums, before ReLU. Trained outputs each have the rows of their last pass.
   */
  capture(rows: number): Promise<NamedArray[]>;
  /** Frees memory that the garbage collector does not know of. */
  close?(): void;
}
