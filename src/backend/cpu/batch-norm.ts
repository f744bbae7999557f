// Batch normalisation: the phase that sums over the global batch, and the moving statistics.
import { isOp } from "../../graph/node-list.js";
import { batchMoments, momentsOf } from "../../graph/ops/batch/moments.js";
import { batchNorm, movingShare } from "../../graph/ops/batch/norm.js";
import { encodeCalls, type RunPlanArgs } from "../../native/dense/plan.js";
import { MOMENT_SUM_ROWS } from "../../native/dense/plan-kernels.js";
import type { DenseUpdate, SumOverRanks } from "../backend.js";
import type { FlatGraph } from "../flat-graph.js";
import { type Instruction, profileLabel } from "./instruction.js";
import type { Layout } from "./layout.js";
import { addSeconds, type Phase, type PhaseContext } from "./phase.js";
import type { Tiles } from "./tiles.js";

/** Adds this rank's terms of a `batchMoments` node to `sums`. `height` is its number of examples or positions. */
type Summing = (sums: Float64Array, tiles: Tiles, height: number) => void;

function sharedValues(
  { graph, layout, arena }: Pick<PhaseContext, "graph" | "layout" | "arena">,
  number: number,
): Float32Array {
  const { offset } = layout.operand(number);
  return arena.subarray(offset, offset + graph.nodes[number].width);
}

/** Each lane sums its tiles in order, and the lanes are added in order. */
function nativeSums(
  inputs: readonly number[],
  { graph, layout, arena, offsets }: PhaseContext,
  runPlan: (args: RunPlanArgs) => void,
): Summing {
  const { width, sequence } = graph.nodes[inputs[0]];
  const { momentSums, laneSize, tilePositions } = layout;
  const operands = [{ ...momentSums, stride: width }, ...inputs.map((number) => layout.operand(number))];
  const calls = encodeCalls([
    { kernel: "momentSums", width, depth: MOMENT_SUM_ROWS, operands, sequence: sequence && offsets.numberOf(sequence) },
  ]);
  const sequences = sequence && { count: offsets.sequences.length, offsets: offsets.values, tilePositions };
  return (sums, { rows, tileRows, lanes, workers }) => {
    runPlan({ arena, calls, rows, tileRows, lanes, workers, laneSize, sequences, seconds: undefined });
    for (let lane = 0; lane < lanes; lane++) {
      const start = arena.byteOffset + (momentSums.offset + lane * laneSize) * arena.BYTES_PER_ELEMENT;
      const own = new Float64Array(arena.buffer, start, 3 * width);
      for (let i = 0; i < own.length; i++) sums[i] += own[i];
    }
  };
}

function referenceSums(inputs: readonly number[], { graph, layout, arena }: PhaseContext): Summing {
  const { width } = graph.nodes[inputs[0]];
  const operands = inputs.map((number) => layout.operand(number));
  return (sums, _, height) => {
    for (let row = 0; row < height; row++) {
      const values = operands.map(({ offset, stride }) => arena.subarray(offset + row * stride).subarray(0, width));
      batchMoments.reference?.(sums, values, { attributes: {}, shapes: [], training: true });
    }
  };
}

/** Computes one `batchMoments` node. Every rank runs it, with or without rows. */
export function momentsPhase(
  instruction: Instruction,
  context: PhaseContext,
  runPlan: ((args: RunPlanArgs) => void) | undefined,
  sumOverRanks: SumOverRanks = (own) => own,
): Phase {
  const { graph, offsets } = context;
  const { inputs } = graph.nodes[instruction.node];
  const { width, sequence } = graph.nodes[inputs[0]];
  const addTerms = runPlan ? nativeSums(inputs, context, runPlan) : referenceSums(inputs, context);
  const heightOf = offsets.rowFinder(sequence);
  const result = sharedValues(context, instruction.node);
  const label = profileLabel(graph, instruction);
  // The number of terms comes last, so that one exchange serves both.
  const sums = new Float64Array(3 * width + 1);
  return (tiles, seconds) => {
    const began = performance.now();
    const height = heightOf(tiles.rows);
    sums.fill(0)[3 * width] = height;
    if (height > 0) addTerms(sums, tiles, height);
    const total = sumOverRanks(sums);
    momentsOf(result, total, total[3 * width]);
    if (seconds) addSeconds(seconds, label, (performance.now() - began) / 1000);
  };
}

/** The means and variances that scoring normalises by. */
export class MovingStatistics {
  readonly #statistics: { moving: Float32Array; batch: Float32Array; before: Float32Array; momentum: number }[] = [];

  constructor(graph: FlatGraph, layout: Layout, arena: Float32Array) {
    for (const node of graph.nodes) {
      if (!isOp(node, batchNorm)) continue;
      const [moments, ...parameters] = node.inputs
        .slice(1)
        .map((number) => sharedValues({ graph, layout, arena }, number));
      for (const [row, moving] of parameters.entries()) {
        const batch = moments.subarray(row * moving.length);
        this.#statistics.push({ moving, batch, before: moving.slice(), momentum: node.attributes.momentum });
      }
    }
  }

  /** Moves them towards the last batch's. They lie among the weights, so what `optimize` does to them is undone. */
  update({ step, statisticsWeight = 1 }: DenseUpdate, optimize: () => void): void {
    for (const { moving, before } of this.#statistics) before.set(moving);
    optimize();
    for (const { moving, batch, before, momentum } of this.#statistics) {
      const share = statisticsWeight * movingShare(momentum, step);
      for (let i = 0; i < moving.length; i++) moving[i] = (1 - share) * before[i] + share * batch[i];
    }
  }
}
