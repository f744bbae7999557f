import { count, quote } from "../../base/words.js";
import { type Graph, type GraphInput, type GraphParameter, graphInputs, graphParameters } from "../../graph/graph.js";
import { isOp } from "../../graph/node-list.js";
import { initialValues, parameter } from "../../graph/ops/leaves/parameter.js";
import { drawKeys, randomKey } from "../../graph/ops/leaves/random-key.js";
import { ruleAt, slotNames, slotStarts } from "../../optim/optimizer.js";
import type {
  BackwardStep,
  CompileOptions,
  DenseGradient,
  DenseUpdate,
  Executable,
  Matrix,
  NamedArray,
} from "../backend.js";
import { findNode } from "../flat-graph.js";
import { Programs } from "../programs.js";
import { MovingStatistics } from "./batch-norm.js";
import { captureStep } from "./capture.js";
import { CompiledGraph, type CpuKernels, type Program, type TrainingPrograms } from "./compile.js";

/** Does each call's work before it returns, and hands callbacks its own memory. */
export class CpuExecutable implements Executable {
  readonly inputs: readonly GraphInput[];
  readonly parameters: readonly GraphParameter[];
  readonly slots: readonly string[];
  secondsByOp: Map<string, number> | undefined;
  readonly #compiled: CompiledGraph;
  readonly #parameterNodes = new Map<string, number>();
  readonly #randomKeys: { node: number; stream: number }[] = [];
  readonly #weights: Float32Array;
  readonly #moving: MovingStatistics;
  readonly #gradient: DenseGradient;
  /** Each slot in turn, laid out as the weights are. */
  readonly #slotValues: Float32Array;
  readonly #programs: Programs<Program, TrainingPrograms>;

  constructor(
    readonly graph: Graph,
    private readonly kernels: CpuKernels,
    private readonly options: CompileOptions,
  ) {
    const { training } = options;
    const compiled = new CompiledGraph(graph, kernels, options);
    this.#compiled = compiled;
    this.#programs = new Programs(compiled.flat, compiled, training);
    this.#weights = compiled.parameters;
    this.#moving = new MovingStatistics(compiled.flat, compiled.layout, compiled.arena);
    this.inputs = graphInputs(graph);
    this.parameters = graphParameters(graph);
    for (const [number, node] of compiled.flat.nodes.entries()) {
      if (isOp(node, randomKey)) this.#randomKeys.push({ node: number, stream: node.attributes.stream });
      if (!isOp(node, parameter)) continue;
      const name = node.name as string;
      this.#parameterNodes.set(name, number);
      if (training) this.writeParameter(name, initialValues(name, node.attributes, training.seed));
    }
    const all = compiled.gradient;
    this.#gradient = {
      all,
      byParameter: [...this.#parameterNodes.values()].map((node) => compiled.parameterView(node, all)),
    };
    this.slots = training ? slotNames(training.optimizer) : [];
    this.#slotValues = new Float32Array(this.slots.length * this.#weights.length);
    for (const [slot, start] of (training ? slotStarts(training.optimizer) : []).entries())
      this.#slotValues.fill(start, slot * this.#weights.length);
  }

  writeOffsets(sequence: string, offsets: Int32Array): void {
    this.#requireRows(offsets.length - 1);
    this.#compiled.offsets.write(sequence, offsets);
  }

  writeInputs(names: readonly string[], rows: number, fill: (inputs: Matrix[]) => void): void {
    fill(this.#matrices("input", this.#compiled.flat.inputs, names, rows));
  }

  async forward<T>(rows: number, outputs: readonly string[], read: (outputs: Float32Array[]) => T): Promise<T> {
    const compiled = this.#compiled;
    const results = this.#matrices("output", compiled.flat.outputs, outputs, rows);
    compiled.run(this.#programs.forScoring(outputs), rows, this.secondsByOp);
    return read(results.map(({ values }) => values));
  }

  async backward(at: BackwardStep): Promise<number> {
    const compiled = this.#compiled;
    const programs = this.#programs.forLosses();
    this.#drawKeys(programs, at);
    compiled.runBackward(programs, at.rows, this.secondsByOp, at.ids);
    let total = 0;
    for (const loss of compiled.flat.losses) {
      const { values } = compiled.matrix(loss, at.rows);
      for (let i = 0; i < values.length; i++) total += values[i];
    }
    return total;
  }

  async forwardForTraining<T>(output: string, at: BackwardStep, read: (values: Matrix) => T): Promise<T> {
    const compiled = this.#compiled;
    const programs = this.#programs.forForward(output, at.rows);
    this.#drawKeys(programs, at);
    const [values] = this.#matrices("output", compiled.flat.outputs, [output], at.rows);
    compiled.run(programs.forward, at.rows, this.secondsByOp);
    return read(values);
  }

  backwardFrom(output: string, rows: number, fill: (gradient: Matrix) => void): void {
    const compiled = this.#compiled;
    const programs = this.#programs.forBackward(output, rows);
    fill(compiled.matrix(findNode("trained output", compiled.flat.outputGradients, output), rows));
    compiled.runBackward(programs, rows, this.secondsByOp);
  }

  async readInputGradients<T>(names: readonly string[], rows: number, read: (gradients: Matrix[]) => T): Promise<T> {
    return read(this.#matrices("gradient for", this.#compiled.flat.inputGradients, names, rows));
  }

  async squaredGradientNorm(): Promise<number> {
    return this.kernels.sumSquares({ values: this.#gradient.all });
  }

  async editGradient(edit: (gradient: DenseGradient) => void | Promise<void>): Promise<void> {
    await edit(this.#gradient);
  }

  update(at: DenseUpdate): void {
    const rule = ruleAt(this.#programs.requireTraining().optimizer, at);
    const args = rule && { rule, weights: this.#weights, gradient: this.#gradient.all, slots: this.#slotValues };
    this.#moving.update(at, () => args && this.kernels.updateDense(args));
  }

  async readParameter(name: string, slot?: string): Promise<Float32Array> {
    return this.#parameterView(name, slot).slice();
  }

  writeParameter(name: string, values: ArrayLike<number>, slot?: string): void {
    const target = this.#parameterView(name, slot);
    if (values.length !== target.length)
      throw new RangeError(`${quote(name)} has ${count(target.length, "value")}, not ${values.length}`);
    target.set(values);
  }

  async capture(rows: number): Promise<NamedArray[]> {
    return captureStep(this.graph, this.kernels, this.options, this.#compiled, this.#programs.lastPasses(rows));
  }

  /** Draws the random keys from which dropout makes this step's masks. */
  #drawKeys(programs: TrainingPrograms, { rows, step, firstRow }: BackwardStep): void {
    const { seed } = this.#programs.requireTraining();
    this.#requireRows(rows);
    for (const { node, stream } of this.#randomKeys)
      if (programs.nodes.has(node)) drawKeys(this.#compiled.matrix(node, rows).values, stream, seed, step, firstRow);
  }

  #requireRows(rows: number): void {
    if (rows > this.options.maxRows)
      throw new RangeError(`${rows} rows do not fit a network of ${this.options.maxRows}`);
  }

  #matrices(kind: string, nodes: ReadonlyMap<string, number>, names: readonly string[], rows: number): Matrix[] {
    this.#requireRows(rows);
    return names.map((name) => this.#compiled.matrix(findNode(kind, nodes, name), rows));
  }

  #parameterView(name: string, slot: string | undefined): Float32Array {
    const node = findNode("parameter", this.#parameterNodes, name);
    if (slot === undefined) return this.#compiled.parameterView(node, this.#weights);
    if (!this.slots.includes(slot)) throw new RangeError(`the optimizer has no slot ${quote(slot)}`);
    return this.#compiled.parameterView(
      node,
      this.#slotValues.subarray(this.slots.indexOf(slot) * this.#weights.length),
    );
  }
}
