import { grown } from "../../base/arrays.js";
import { type Graph, type GraphInput, type GraphParameter, graphInputs, graphParameters } from "../../graph/graph.js";
import { isOp } from "../../graph/node-list.js";
import { batchNorm, movingShare } from "../../graph/ops/batch/norm.js";
import { input } from "../../graph/ops/leaves/input.js";
import { drawKeys, randomKey } from "../../graph/ops/leaves/random-key.js";
import { ruleAt } from "../../optim/optimizer.js";
import type {
  BackwardStep,
  CompileOptions,
  DenseGradient,
  DenseUpdate,
  Executable,
  Matrix,
  NamedArray,
} from "../backend.js";
import { FlatGraph, findNode } from "../flat-graph.js";
import { Programs } from "../programs.js";
import { captureNodes } from "./capture.js";
import { CompiledGraph, type Program, type TrainingPrograms } from "./compile.js";
import type { Gpu } from "./device/gpu.js";
import { fromColumn, type View } from "./device/kernel.js";
import { DeviceMemory } from "./device/memory.js";
import { readRows, scaleRows } from "./kernels/copy.js";
import { type DeviceMatrix, readTotal, sumAll } from "./kernels/sums.js";
import { Leaves } from "./leaves.js";
import { moveStatistic } from "./ops/batch-norm.js";
import { Parameters } from "./parameters.js";

/**
 * On one rank, a pass is recorded at once, and gives nothing to await: any `await` would split the step's submission.
 * On several, it waits for the others at each batch normalisation, and no other call may come before its promise settles.
 */
type Recording = Promise<void> | undefined;

/** Where a trained output lies, and the place for its gradient, which `runBackward` starts from. */
export interface TrainedOutput {
  values: View;
  gradient: View;
}

/**
 * A network on a GPU. The methods of `Executable` copy their arrays to and from the host. The others give the same
 * arrays where they lie on the device, so that a step need not leave it.
 */
export class GpuExecutable implements Executable {
  readonly inputs: readonly GraphInput[];
  readonly parameters: readonly GraphParameter[];
  readonly slots: readonly string[];
  readonly memory: DeviceMemory;
  readonly #flat: FlatGraph;
  readonly #parameters: Parameters;
  readonly #leaves: Leaves;
  readonly #compiled: CompiledGraph;
  readonly #programs: Programs<Program, TrainingPrograms>;
  /** By node, the arrays in which the host fills leaves. */
  readonly #staging = new Map<number, Float32Array>();

  constructor(
    readonly graph: Graph,
    gpu: Gpu,
    options: CompileOptions,
  ) {
    const { training } = options;
    const flat = new FlatGraph(graph, training !== undefined);
    this.#flat = flat;
    this.memory = new DeviceMemory(gpu);
    try {
      this.#parameters = new Parameters(this.memory, flat, training);
      this.#leaves = new Leaves(this.memory, flat, this.#parameters, options);
      this.#compiled = new CompiledGraph(this.memory, flat, this.#leaves, flat.readByCaller());
    } catch (error) {
      this.close();
      throw error;
    }
    this.#programs = new Programs(flat, this.#compiled, training);
    this.inputs = graphInputs(graph);
    this.parameters = graphParameters(graph);
    this.slots = this.#parameters.slots;
  }

  get secondsByOp(): Map<string, number> | undefined {
    return this.#compiled.seconds;
  }

  set secondsByOp(seconds: Map<string, number> | undefined) {
    this.#compiled.seconds = seconds;
  }

  /** Counts the device's time for the kernels of `work` in `secondsByOp`. */
  profiled<T>(label: string, work: () => T): T {
    return this.#compiled.profiled(label, work);
  }

  writeOffsets(sequence: string, offsets: Int32Array): void {
    this.#leaves.writeOffsets(sequence, offsets);
  }

  /** With room for this many examples. */
  input(name: string, rows: number): View {
    return this.#leaves.reserve(findNode("input", this.#flat.inputs, name), rows);
  }

  writeInputs(names: readonly string[], rows: number, fill: (inputs: Matrix[]) => void): void {
    const numbers = names.map((name) => findNode("input", this.#flat.inputs, name));
    this.#writeLeaves(numbers, rows, fill);
  }

  async forward<T>(rows: number, outputs: readonly string[], read: (outputs: Float32Array[]) => T): Promise<T> {
    this.#compiled.run(this.#programs.forScoring(outputs), rows);
    const results = await Promise.all(outputs.map((name) => this.#read(this.#output(name, rows))));
    return read(results.map(({ values }) => values));
  }

  async backward(at: BackwardStep): Promise<number> {
    const programs = this.#programs.forLosses();
    this.#drawKeys(programs, at);
    const forward = this.#run(programs.forward, at.rows);
    if (forward) await forward;
    const backward = this.#runBackward(programs, at.rows);
    if (backward) await backward;
    return this.#sumLosses(at.rows);
  }

  /**
   * After a `backward` whose loss weights were `scale` times too large, gives the loss without that. It tells a model
   * that has diverged from a loss that only the scale has made overflow. Only the nodes after the weights run again.
   */
  unscaledLoss(rows: number, scale: number): Promise<number> {
    const { nodes } = this.#flat;
    const weighted = new Set<number>();
    for (const [number, node] of nodes.entries()) {
      const isWeights = isOp(node, input) && node.attributes.source.kind === "lossWeights";
      if (isWeights) scaleRows(this.memory, this.#compiled.matrix(number, rows), 1 / scale);
      if (isWeights || (!node.isGradient && node.inputs.some((source) => weighted.has(source)))) weighted.add(number);
    }
    this.#compiled.run(
      this.#compiled.program((number) => weighted.has(number), true),
      rows,
    );
    return this.#sumLosses(rows);
  }

  trainedOutput(output: string, rows: number): TrainedOutput {
    const given = findNode("trained output", this.#flat.outputGradients, output);
    return { values: this.#output(output, rows).view, gradient: this.#leaves.reserve(given, rows) };
  }

  runForward(output: string, at: BackwardStep): Recording {
    const programs = this.#programs.forForward(output, at.rows);
    this.#drawKeys(programs, at);
    return this.#run(programs.forward, at.rows);
  }

  runBackward(output: string, rows: number): Recording {
    return this.#runBackward(this.#programs.forBackward(output, rows), rows);
  }

  async forwardForTraining<T>(output: string, at: BackwardStep, read: (values: Matrix) => T): Promise<T> {
    const forward = this.runForward(output, at);
    if (forward) await forward;
    return read(await this.#read(this.#output(output, at.rows)));
  }

  backwardFrom(output: string, rows: number, fill: (gradient: Matrix) => void): Recording {
    const given = findNode("trained output", this.#flat.outputGradients, output);
    this.#writeLeaves([given], rows, ([gradient]) => fill(gradient));
    return this.runBackward(output, rows);
  }

  inputGradient(name: string): View {
    return this.#compiled.matrix(findNode("gradient for", this.#flat.inputGradients, name), 0).view;
  }

  async readInputGradients<T>(names: readonly string[], rows: number, read: (gradients: Matrix[]) => T): Promise<T> {
    const numbers = names.map((name) => findNode("gradient for", this.#flat.inputGradients, name));
    return read(await Promise.all(numbers.map((number) => this.#read(this.#compiled.matrix(number, rows)))));
  }

  get denseGradient(): DeviceMatrix {
    return this.#parameters.gradient;
  }

  async squaredGradientNorm(): Promise<number> {
    // In double precision, which a GPU lacks.
    const { all } = await this.#parameters.readGradient();
    let total = 0;
    for (let i = 0; i < all.length; i++) total += all[i] * all[i];
    return total;
  }

  async editGradient(edit: (gradient: DenseGradient) => void | Promise<void>): Promise<void> {
    const gradient = await this.#parameters.readGradient();
    await edit(gradient);
    this.#parameters.writeGradient(gradient);
  }

  /** A `verdict` on the device can scale the gradients further, or skip the update. */
  update(at: DenseUpdate, verdict?: View): void {
    const rule = ruleAt(this.#programs.requireTraining().optimizer, at);
    this.profiled("dense update", () => {
      if (rule) this.#parameters.update(rule, verdict);
      for (const node of this.#flat.nodes) {
        if (!isOp(node, batchNorm)) continue;
        const [moments, ...statistics] = node.inputs.slice(1).map((number) => this.#leaves.views.get(number) as View);
        const [[width], share] = [
          node.shape,
          (at.statisticsWeight ?? 1) * movingShare(node.attributes.momentum, at.step),
        ];
        for (const [row, moving] of statistics.entries())
          moveStatistic(this.memory, { batch: fromColumn(moments, row * width), moving, width, share, verdict });
      }
    });
  }

  readParameter(name: string, slot?: string): Promise<Float32Array> {
    return this.#parameters.read(name, slot);
  }

  writeParameter(name: string, values: ArrayLike<number>, slot?: string): void {
    this.#parameters.write(name, values, slot);
  }

  async capture(rows: number): Promise<NamedArray[]> {
    const [arrays, { byParameter }, ...weights] = await Promise.all([
      captureNodes(this.memory.gpu, this.#flat, this.#leaves, this.#programs.lastPasses(rows)),
      this.#parameters.readGradient(),
      ...this.parameters.map(({ name }) => this.readParameter(name)),
    ]);
    const ofParameters = this.parameters.flatMap(({ name, shape }, at) => [
      { name: `weight/${name}`, shape: [...shape], values: weights[at] },
      { name: `weight_gradient/${name}`, shape: [...shape], values: byParameter[at].slice() },
    ]);
    return [...arrays, ...ofParameters];
  }

  close(): void {
    this.memory.release();
  }

  #writeLeaves(numbers: readonly number[], rows: number, fill: (leaves: Matrix[]) => void): void {
    const matrices = numbers.map((number) => {
      const stride = this.#flat.nodes[number].width;
      const length = this.#leaves.height(number, rows) * stride;
      const staging = grown(this.#staging.get(number) ?? new Float32Array(0), length);
      this.#staging.set(number, staging);
      return { values: staging.subarray(0, length), stride };
    });
    fill(matrices);
    for (const [at, number] of numbers.entries())
      this.memory.gpu.write(this.#leaves.reserve(number, rows), matrices[at].values);
  }

  #sumLosses(rows: number): Promise<number> {
    const losses = this.#flat.losses.map((number) => this.#compiled.matrix(number, rows));
    return readTotal(this.memory, sumAll(this.memory, losses));
  }

  #output(name: string, rows: number): DeviceMatrix {
    return this.#compiled.matrix(findNode("output", this.#flat.outputs, name), rows);
  }

  async #read({ view, rows, width }: DeviceMatrix): Promise<Matrix> {
    return { values: await readRows(this.memory, view, rows, width), stride: width };
  }

  /** Draws the random keys from which dropout makes this step's masks. */
  #drawKeys(programs: TrainingPrograms, { rows, step, firstRow }: BackwardStep): void {
    const { seed } = this.#programs.requireTraining();
    for (const number of programs.nodes) {
      const node = this.#flat.nodes[number];
      if (isOp(node, randomKey))
        this.#writeLeaves([number], rows, ([{ values }]) =>
          drawKeys(values, node.attributes.stream, seed, step, firstRow),
        );
    }
  }

  #run(program: Program, rows: number): Recording {
    const { sumOverRanks } = this.#programs.requireTraining();
    if (sumOverRanks) return this.#compiled.runOnRanks(program, rows, sumOverRanks);
    this.#compiled.run(program, rows);
    return undefined;
  }

  #runBackward(programs: TrainingPrograms, rows: number): Recording {
    const backward = this.#run(programs.backward, rows);
    if (backward) return backward.then(() => this.#sumTerms(programs, rows));
    this.#sumTerms(programs, rows);
    return undefined;
  }

  #sumTerms({ terms }: TrainingPrograms, rows: number): void {
    const started = new Set<number>();
    for (const { parameter, term } of terms) {
      this.profiled(this.#flat.weightLabelOf(parameter), () =>
        this.#compiled.sumTerm(term, rows, this.#parameters.gradientOf(parameter), started.has(parameter)),
      );
      started.add(parameter);
    }
  }
}
