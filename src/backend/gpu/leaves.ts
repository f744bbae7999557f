import { grown } from "../../base/arrays.js";
import { isOp } from "../../graph/node-list.js";
import { batchMoments } from "../../graph/ops/batch/moments.js";
import { constant, constantValues } from "../../graph/ops/leaves/constant.js";
import { parameter } from "../../graph/ops/leaves/parameter.js";
import type { Sequence } from "../../graph/sequence.js";
import type { Capacity } from "../backend.js";
import type { FlatGraph } from "../flat-graph.js";
import { SequenceOffsets } from "../offsets.js";
import type { View } from "./device/kernel.js";
import type { DeviceMemory } from "./device/memory.js";
import { MOMENT_ROWS } from "./ops/batch-norm.js";
import type { Packing } from "./ops/op-kernel.js";
import type { Parameters } from "./parameters.js";

/**
 * What a pass starts from: parameters, constants, inputs, random keys, and the packing of the sequences. A batch's
 * moments are here too, since a pass that is repeated for a dump has to reuse them.
 */
export class Leaves {
  readonly views = new Map<number, View>();
  readonly #offsets: SequenceOffsets;
  readonly #packings: Packing[];
  #examples = new Int32Array(0);

  constructor(
    private readonly memory: DeviceMemory,
    private readonly graph: FlatGraph,
    parameters: Parameters,
    readonly capacity: Capacity,
  ) {
    const { maxRows, maxSequenceRows = maxRows, maxPositions } = capacity;
    this.#offsets = new SequenceOffsets(graph.nodes, maxSequenceRows, maxPositions);
    this.#packings = this.#offsets.sequences.map(() => ({ offsets: memory.create(), examples: memory.create() }));
    for (const [number, node] of graph.nodes.entries()) {
      if (isOp(node, parameter)) this.views.set(number, parameters.weightsOf(number));
      else if (isOp(node, batchMoments)) this.views.set(number, memory.create(0, MOMENT_ROWS * node.shape[1]));
      else if (isOp(node, constant))
        this.views.set(number, this.#filled(memory.create(), constantValues(node.attributes)));
      else if (node.op.arity === 0) this.views.set(number, memory.create(node.width));
    }
  }

  /** The rows that a node has for this many examples: one for each, or one for each of their positions. */
  height(number: number, rows: number): number {
    const { maxRows } = this.capacity;
    if (rows > maxRows) throw new RangeError(`${rows} rows do not fit a network of ${maxRows}`);
    const { sequence } = this.graph.nodes[number];
    if (sequence) this.#offsets.requireRows(rows);
    return this.#offsets.rowFinder(sequence)(rows);
  }

  maxHeight(number: number): number {
    const { sequence } = this.graph.nodes[number];
    return sequence ? this.#offsets.capacityOf(sequence) : this.capacity.maxRows;
  }

  /** A leaf that has a row for each example or position, with room for this many examples. */
  reserve(number: number, rows: number): View {
    const view = this.views.get(number) as View;
    this.memory.reserve(view, this.height(number, rows) * view.stride);
    return view;
  }

  packingOf(sequence: Sequence | undefined): Packing | undefined {
    return sequence && this.#packings[this.#offsets.numberOf(sequence)];
  }

  writeOffsets(name: string, given: Int32Array): void {
    this.#offsets.write(name, given);
    for (const [number, sequence] of this.#offsets.sequences.entries()) {
      if (sequence.name !== name) continue;
      const firstRow = this.#offsets.rowFinder(sequence);
      const offsets = new Int32Array(given.length).map((_, example) => firstRow(example));
      const positions = offsets[offsets.length - 1];
      this.#examples = grown(this.#examples, positions);
      for (let example = 0, at = 0; at < positions; example++)
        while (at < offsets[example + 1]) this.#examples[at++] = example;
      this.#filled(this.#packings[number].offsets, offsets);
      this.#filled(this.#packings[number].examples, this.#examples.subarray(0, positions));
    }
  }

  #filled(view: View, values: Float32Array | Int32Array): View {
    this.memory.reserve(view, values.length);
    this.memory.gpu.write(view, values);
    return view;
  }
}
