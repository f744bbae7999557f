// From a graph to buffers and programs.
import { InputError } from "../../base/errors.js";
import { count, quote } from "../../base/words.js";
import { ancestors, isOp } from "../../graph/node-list.js";
import { batchMoments } from "../../graph/ops/batch/moments.js";
import { pad, slice } from "../../graph/ops/layout/slice.js";
import { vectorCount } from "../../graph/ops/vector/matmul.js";
import type { SumOverRanks } from "../backend.js";
import { type FlatGraph, isFlatOp } from "../flat-graph.js";
import { fromColumn, type View } from "./device/kernel.js";
import { type DeviceMemory, requireFits } from "./device/memory.js";
import { type FusedGraph, fuse, type Instruction } from "./fuse.js";
import { multiplyInParts } from "./kernels/matmul.js";
import { type DeviceMatrix, sumColumns } from "./kernels/sums.js";
import type { Leaves } from "./leaves.js";
import { joinMoments } from "./ops/batch-norm.js";
import { OP_KERNELS } from "./ops/kernel-list.js";
import type { OpCall } from "./ops/op-kernel.js";

/** Instructions, in the order in which they run. */
export interface Program {
  instructions: readonly Instruction[];
  training: boolean;
}

/** What training runs for the losses, or for one trained output. */
export interface TrainingPrograms {
  /** The nodes that they compute or read. */
  nodes: ReadonlySet<number>;
  forward: Program;
  backward: Program;
  /** What is then summed into the parameters' gradient. */
  terms: FlatGraph["parameterTerms"];
}

/** A graph with a buffer for each result. A buffer takes its memory when a batch first needs it. */
export class CompiledGraph {
  /** While this is set, every run adds its seconds here. */
  seconds: Map<string, number> | undefined;
  readonly #fused: FusedGraph;
  readonly #views: Map<number, View>;

  /** The `kept` nodes can be read after a run. */
  constructor(
    private readonly memory: DeviceMemory,
    private readonly graph: FlatGraph,
    private readonly leaves: Leaves,
    kept: ReadonlySet<number>,
  ) {
    this.#fused = fuse(graph, kept);
    this.#views = new Map(leaves.views);
    for (const [number, node] of graph.nodes.entries()) {
      const instruction = this.#fused.instructions.get(number);
      if (instruction && !this.#views.has(number)) this.#views.set(number, this.#layOut(instruction));
      if (isFlatOp(node, slice)) this.#views.set(number, fromColumn(this.#view(node.inputs[0]), node.attributes.from));
    }
    const lengths = graph.nodes.some(({ sequence }) => sequence) ? "history.length, the sequences' max_length or " : "";
    // A model that trains also has room to score, in batches whose size is no setting.
    const remedy =
      graph.parameterTerms.length > 0
        ? `lower train.batch_size if it is that large, or else ${lengths}this layer's width`
        : "score this model on the CPU";
    for (const [number, { stride }] of this.#views) {
      const what = `${quote(graph.nodes[number].owner)}, in a batch of ${count(leaves.capacity.maxRows, "row")},`;
      requireFits(memory.gpu, leaves.maxHeight(number) * stride, what, remedy);
    }
  }

  #layOut({ node, result, addend, relu, mask }: Instruction): View {
    const { nodes } = this.graph;
    const { op } = nodes[node];
    if (!Object.hasOwn(OP_KERNELS, op.name))
      throw new InputError(`the op ${quote(op.name)} has no kernel for a GPU; run this model on the CPU`);
    // The gradients of many slices add up in one buffer, or each would copy all the others' columns.
    const { instructions, uses } = this.#fused;
    if (
      op === pad &&
      addend !== undefined &&
      instructions.has(addend) &&
      uses[addend] === 1 &&
      !relu &&
      mask === undefined
    )
      return this.#view(addend);
    // Rows start at multiples of four words, for vector loads.
    const { width } = nodes[result];
    return this.memory.create(width < 4 ? width : 4 * Math.ceil(width / 4));
  }

  #view(number: number): View {
    return this.#views.get(number) as View;
  }

  /** A node's values after a run on this many examples. */
  matrix(number: number, rows: number): DeviceMatrix {
    return { view: this.#view(number), rows: this.leaves.height(number, rows), width: this.graph.nodes[number].width };
  }

  /** Computes the nodes that pass `isWanted`. Only training needs a batch's moments. */
  program(isWanted: (number: number) => boolean, training: boolean): Program {
    const instructions = [...this.#fused.instructions.values()].filter(
      ({ result }) => isWanted(result) && (training || !isOp(this.graph.nodes[result], batchMoments)),
    );
    return { instructions, training };
  }

  scoringProgram(wanted: readonly number[]): Program {
    const nodes = ancestors(this.graph.nodes, wanted);
    return this.program((number) => nodes.has(number), false);
  }

  trainingPrograms(output: string | undefined): TrainingPrograms {
    const { graph } = this;
    const { roots, parameters } = graph.trainedBy(output);
    const nodes = ancestors(graph.nodes, roots);
    const [forward, backward] = [false, true].map((isGradient) =>
      this.program((number) => nodes.has(number) && graph.nodes[number].isGradient === isGradient, true),
    );
    const terms = graph.parameterTerms.filter(({ parameter }) => parameters.has(parameter));
    return { nodes, forward, backward, terms };
  }

  run({ instructions, training }: Program, rows: number): void {
    for (const instruction of instructions) this.#runOne(instruction, rows, training);
  }

  /** As `run`, but it waits at each batch normalisation for the other ranks' moments. */
  async runOnRanks({ instructions, training }: Program, rows: number, sum: SumOverRanks): Promise<void> {
    for (const instruction of instructions) {
      const call = this.#runOne(instruction, rows, training);
      if (isOp(call.node, batchMoments)) await joinMoments(call, sum);
    }
  }

  #runOne({ node: number, result, addend, relu, mask }: Instruction, exampleCount: number, training: boolean): OpCall {
    const { memory, graph, leaves } = this;
    const node = graph.nodes[number];
    const rows = leaves.height(isOp(node, batchMoments) ? node.inputs[0] : number, exampleCount);
    const out = this.#view(result);
    memory.reserve(out, rows * out.stride);
    const [added, masking] = [addend, mask].map((other) => (other === undefined ? undefined : this.#view(other)));
    const call = {
      memory,
      node,
      inputs: node.inputs.map((source) => this.#view(source)),
      result: { out, addend: added, relu: relu ? 1 : 0, mask: masking },
      rows,
      exampleCount,
      packing: leaves.packingOf(node.sequence ?? graph.nodes[node.inputs[0]].sequence),
      training,
    };
    if (node.width > 0) this.profiled(graph.labelOf(number), () => OP_KERNELS[node.op.name](call));
    return call;
  }

  /** Sums a term of a parameter's gradient over the examples or positions. */
  sumTerm(term: number, rows: number, out: View, accumulates: boolean): void {
    const { memory, graph, leaves } = this;
    const { inputs, inputShapes, shape, width } = graph.nodes[term];
    const height = leaves.height(term, rows);
    if (this.#views.has(term)) {
      sumColumns(memory, this.#view(term), height, width, { out, accumulates });
      return;
    }
    // An outer product, which is not stored.
    const vectors = vectorCount(inputShapes[0]);
    const [left, right] = inputs.map((source, at) => ({ view: this.#view(source), vectors, transposed: at === 0 }));
    const product = { left, right, height: shape[0], depth: height * vectors, width: shape[1] };
    multiplyInParts(memory, product, { out: { ...out, stride: shape[1] }, accumulates });
  }

  profiled<T>(label: string, work: () => T): T {
    const { seconds, memory } = this;
    memory.gpu.profiled = seconds && { seconds, label };
    try {
      return work();
    } finally {
      memory.gpu.profiled = undefined;
    }
  }
}
