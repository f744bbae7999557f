// Runs ops that have no native kernel, and all ops where there is no addon.
import { Scope } from "../../native/dense/constants.js";
import { type Instruction, profileLabel } from "./instruction.js";
import { addSeconds, type Phase, type PhaseContext } from "./phase.js";

/** A node's values. One that is no sequence has a length of 1. */
interface NodeRows {
  width: number;
  length(example: number): number;
  row(example: number, position: number): Float32Array;
}

/** One example runs at a time, so a tile's first rows serve for each. */
function rowsOf({ graph, layout, arena, offsets }: PhaseContext, number: number): NodeRows {
  const { scope, offset, stride } = layout.operand(number);
  const { width, sequence } = graph.nodes[number];
  const firstRow = offsets.rowFinder(sequence);
  const rowAt = (row: number): Float32Array => arena.subarray(offset + row * stride, offset + row * stride + width);
  const length = (example: number): number => firstRow(example + 1) - firstRow(example);
  if (scope === Scope.batch) return { width, length, row: (example, position) => rowAt(firstRow(example) + position) };
  const first = rowAt(0);
  return { width, length, row: sequence ? (_, position) => rowAt(position) : () => first };
}

/** All of an example's positions, one after the other. */
function allPositions({ width, length, row }: NodeRows, example: number): Float32Array {
  const values = new Float32Array(length(example) * width);
  for (let position = 0; position < length(example); position++) values.set(row(example, position), position * width);
  return values;
}

type Reference = (out: Float32Array, example: number, position: number) => void;

/** Gives a function that runs the reference of a node's op: on one row, or if the op sees sequences, on all. */
function referenceOf(context: PhaseContext, number: number): Reference {
  const { op, inputs, inputShapes, attributes } = context.graph.nodes[number];
  const sources = inputs.map((source) => rowsOf(context, source));
  const given = { attributes, shapes: inputShapes, training: context.training };
  return (out, example, position) =>
    op.reference?.(
      out,
      sources.map((source) => (op.sequence ? allPositions(source, example) : source.row(example, position))),
      given,
    );
}

function computer(context: PhaseContext, node: number, result: number): (example: number) => void {
  const reference = referenceOf(context, node);
  const { width, length, row } = rowsOf(context, result);
  if (context.graph.nodes[node].op.sequence) {
    return (example) => {
      const out = new Float32Array(length(example) * width);
      reference(out, example, 0);
      for (let position = 0; position < length(example); position++)
        row(example, position).set(out.subarray(position * width, (position + 1) * width));
    };
  }
  // The result may share memory with an input, so it is computed elsewhere first.
  const scratch = new Float32Array(width);
  return (example) => {
    for (let position = 0; position < length(example); position++) {
      reference(scratch.fill(0), example, position);
      row(example, position).set(scratch);
    }
  };
}

function exampleRunner(context: PhaseContext, instruction: Instruction): (example: number) => void {
  if (instruction.kind === "compute") return computer(context, instruction.node, instruction.result);
  const { width, sequence } = context.graph.nodes[instruction.node];
  // Parameters are summed here only without the addon, and then there is one lane.
  const { offset } = context.layout.gradientSum(instruction.parameter, 0);
  const sums = context.arena.subarray(offset, offset + width);
  const addTerm = (instruction.isOuterProduct ? referenceOf : valueAdder)(context, instruction.node);
  const firstRow = context.offsets.rowFinder(sequence);
  return (example) => {
    if (example === 0 && !instruction.accumulates) sums.fill(0);
    const length = firstRow(example + 1) - firstRow(example);
    for (let position = 0; position < length; position++) addTerm(sums, example, position);
  };
}

function valueAdder(context: PhaseContext, number: number): Reference {
  const { row } = rowsOf(context, number);
  return (sums, example, position) => {
    const values = row(example, position);
    for (let i = 0; i < sums.length; i++) sums[i] += values[i];
  };
}

/** Runs instructions on their ops' references, on this thread, an example at a time. */
export function referencePhase(instructions: readonly Instruction[], context: PhaseContext): Phase {
  const runners = instructions.map((instruction) => exampleRunner(context, instruction));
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
