// Runs ops that have no native kernel, and all ops where there is no addon.
import { Scope } from "../../native/dense/constants.js";
import { type Instruction, profileLabel } from "./instruction.js";
import { addSeconds, type Phase, type PhaseContext } from "./phase.js";

/** Gives a node's values for an example. One example runs at a time, so a tile's first row serves for each. */
function rowReader({ graph, layout, arena }: PhaseContext, number: number): (row: number) => Float32Array {
  const { scope, offset, stride } = layout.operand(number);
  const { width } = graph.nodes[number];
  const first = arena.subarray(offset, offset + width);
  return scope === Scope.batch
    ? (row) => arena.subarray(offset + row * stride, offset + row * stride + width)
    : () => first;
}

/** Gives a function that runs the reference of a node's op on an example. */
function referenceOf(context: PhaseContext, number: number): (out: Float32Array, row: number) => void {
  const { op, inputs, inputShapes, attributes } = context.graph.nodes[number];
  const readers = inputs.map((source) => rowReader(context, source));
  const given = { attributes, shapes: inputShapes, training: context.training };
  return (out, row) =>
    op.reference?.(
      out,
      readers.map((read) => read(row)),
      given,
    );
}

function rowRunner(context: PhaseContext, instruction: Instruction): (row: number) => void {
  const { width } = context.graph.nodes[instruction.node];
  if (instruction.kind === "compute") {
    const [reference, result] = [referenceOf(context, instruction.node), rowReader(context, instruction.result)];
    // The result may share memory with an input, so it is computed elsewhere first.
    const scratch = new Float32Array(width);
    return (row) => {
      reference(scratch.fill(0), row);
      result(row).set(scratch);
    };
  }
  // Parameters are summed here only without the addon, and then there is one lane.
  const { offset } = context.layout.gradientSum(instruction.parameter, 0);
  const sums = context.arena.subarray(offset, offset + width);
  const addTerm = instruction.isOuterProduct
    ? referenceOf(context, instruction.node)
    : valueAdder(context, instruction.node);
  return (row) => {
    if (row === 0 && !instruction.accumulates) sums.fill(0);
    addTerm(sums, row);
  };
}

function valueAdder(context: PhaseContext, number: number): (sums: Float32Array, row: number) => void {
  const read = rowReader(context, number);
  return (sums, row) => {
    const values = read(row);
    for (let i = 0; i < sums.length; i++) sums[i] += values[i];
  };
}

/** Runs instructions on their ops' references, on this thread, an example at a time. */
export function referencePhase(instructions: readonly Instruction[], context: PhaseContext): Phase {
  const runners = instructions.map((instruction) => rowRunner(context, instruction));
  const labels = instructions.map((instruction) => profileLabel(context.graph, instruction));
  return ({ rows }, totals) => {
    for (let row = 0; row < rows; row++) {
      for (const [index, run] of runners.entries()) {
        const began = totals ? performance.now() : 0;
        run(row);
        if (totals) addSeconds(totals, labels[index], (performance.now() - began) / 1000);
      }
    }
  };
}
