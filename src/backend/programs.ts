import { count, quote } from "../base/words.js";
import type { TrainingOptions } from "./backend.js";
import { type FlatGraph, findNode } from "./flat-graph.js";

/** How a back end makes its programs. */
export interface ProgramCompiler<Scoring, Training> {
  /** Computes these nodes, without dropout. */
  scoringProgram(wanted: readonly number[]): Scoring;
  /** For a trained output, or without one for the losses. */
  trainingPrograms(output: string | undefined): Training;
}

/** An executable's programs, each compiled when it is first asked for, and the passes that they have made. */
export class Programs<Scoring, Training> {
  /** By the names of their outputs. */
  readonly #scoring = new Map<string, Scoring>();
  /** By their trained output, which losses do not have. */
  readonly #training = new Map<string | undefined, Training>();
  /** The rows of each trained output's last forward pass. */
  readonly #trainedRows = new Map<string, number>();

  constructor(
    private readonly graph: FlatGraph,
    private readonly compiler: ProgramCompiler<Scoring, Training>,
    private readonly training: TrainingOptions | undefined,
  ) {}

  requireTraining(): TrainingOptions {
    if (!this.training) throw new Error("this graph was compiled for scoring only");
    return this.training;
  }

  forScoring(outputs: readonly string[]): Scoring {
    const key = outputs.join("\n");
    let program = this.#scoring.get(key);
    if (!program) {
      program = this.compiler.scoringProgram(outputs.map((name) => findNode("output", this.graph.outputs, name)));
      this.#scoring.set(key, program);
    }
    return program;
  }

  forLosses(): Training {
    if (this.graph.outputGradients.size > 0) throw new Error("this graph has trained outputs, and no loss");
    return this.#forTraining(undefined);
  }

  /** For a trained output's forward pass. */
  forForward(output: string, rows: number): Training {
    const programs = this.#forTraining(output);
    this.#trainedRows.set(output, rows);
    return programs;
  }

  /** For the backward pass that follows it. */
  forBackward(output: string, rows: number): Training {
    const programs = this.#forTraining(output);
    if (rows !== this.#trainedRows.get(output))
      throw new RangeError(`${quote(output)} has had no forward pass on ${count(rows, "row")}`);
    return programs;
  }

  /** The rows of each trained output's last pass, or under no name the `rows` of the losses. */
  lastPasses(rows: number): ReadonlyMap<string | undefined, number> {
    return this.#trainedRows.size > 0 ? this.#trainedRows : new Map([[undefined, rows]]);
  }

  #forTraining(output: string | undefined): Training {
    let programs = this.#training.get(output);
    if (!programs) {
      this.requireTraining();
      if (output !== undefined) findNode("trained output", this.graph.outputGradients, output);
      programs = this.compiler.trainingPrograms(output);
      this.#training.set(output, programs);
    }
    return programs;
  }
}
