// The steps that turn a batch's parsed columns into its dense values and ids. Each feature adds its own, in order.
import { grown } from "../base/arrays.js";
import type { Batch } from "../data/loader/batch.js";
import { type DataSchema, idColumns, numberColumns } from "../data/schema/data-schema.js";
import { recordFields } from "../data/schema/fields.js";
import { NumberKind, NumberOutput } from "../native/scan/constants.js";
import type { ScanKernels } from "../native/scan/kernels.js";

/** The parsed columns of one batch. */
export interface ColumnValues {
  /** The records themselves, for what is not collated: vectors, and the weights of lists. */
  records: Int32Array;
  starts: Int32Array;
  /** `[rows, number columns]`, NaN where missing. */
  numbers: Float32Array;
  /** Column by column, laid out as a batch's ids are. */
  ids: Int32Array;
  offsets: Int32Array;
  /** The present, in Unix seconds. It is NaN unless rows are predicted, so that training never depends on the clock. */
  now: number;
}

export type EncodingStep = (columns: ColumnValues, batch: Batch) => void;

/** Consecutive outputs of the `encodeNumbers` kernel, which one call writes together. */
interface NumberRun {
  outputs: number[];
  constants: number[];
  firstDense: number;
  firstLookup: number;
  lookups: number;
}

/** Appends the ids of one id column to the batch, as its look-up number `lookup`. */
function copyIds(column: number, lookup: number): EncodingStep {
  return (columns, batch) => {
    const { rows, offsets } = batch;
    const source = columns.offsets;
    const [first, target] = [column * rows, lookup * rows];
    const [from, to, start] = [source[first], source[first + rows], offsets[target]];
    batch.ids = grown(batch.ids, 2 * (start + to - from));
    batch.ids.set(columns.ids.subarray(2 * from, 2 * to), 2 * start);
    for (let row = 1; row <= rows; row++) offsets[target + row] = source[first + row] - from + start;
  };
}

export class EncodingPlan {
  readonly #numberColumns: Map<string, number>;
  readonly #idColumns: Map<string, number>;
  readonly #words: Map<string, number>;
  /** A step is made only at the end, when the width of the batch is known. */
  readonly #steps: ((isInPlace: boolean) => EncodingStep | undefined)[] = [];
  #run: NumberRun | undefined;
  #denseWidth = 0;
  #lookups = 0;
  /** How many of the first look-ups are the first id columns, in their order. */
  #matchingLookups = 0;

  constructor(
    schema: DataSchema,
    readonly kernels: ScanKernels,
    private readonly lookupNames: readonly string[],
  ) {
    this.#numberColumns = new Map(numberColumns(schema).map(({ name }, at) => [name, at]));
    this.#words = new Map(recordFields(schema, "predict").map(({ name, word }) => [name, word]));
    this.#idColumns = new Map(idColumns(schema).map(({ name }, at) => [name, at]));
  }

  /** The column's index among the id columns of `ColumnValues`. */
  idColumn(name: string): number {
    return this.#idColumns.get(name) as number;
  }

  /** Where a column's value lies in a record. */
  wordOf(column: string): number {
    return this.#words.get(column) as number;
  }

  /** The feature's index among a batch's look-ups. */
  lookup(feature: string): number {
    return this.lookupNames.indexOf(feature);
  }

  /** Adds the next look-up. Its step must append a list of ids for each row, and may read the earlier look-ups. */
  addLookup(makeStep: (lookup: number, isInPlace: boolean) => EncodingStep | undefined): void {
    const lookup = this.#lookups++;
    this.#run = undefined;
    this.#steps.push((isInPlace) => makeStep(lookup, isInPlace));
  }

  /** Adds the next `width` dense columns. Its step is told the first of them, and how many a row of the batch has. */
  addDense(width: number, makeStep: (first: number, stride: number) => EncodingStep): void {
    const first = this.#denseWidth;
    this.#denseWidth += width;
    this.#run = undefined;
    this.#steps.push(() => makeStep(first, this.#denseWidth));
  }

  /** Adds a step that completes the earlier ones. */
  addStep(step: EncodingStep): void {
    this.#steps.push(() => step);
  }

  /** Makes the ids of a column, as they are, the next look-up. */
  addColumnIds(name: string): void {
    const column = this.idColumn(name);
    const isMatching = column === this.#lookups && column === this.#matchingLookups;
    if (isMatching) this.#matchingLookups++;
    this.addLookup((lookup, isInPlace) => (isInPlace && isMatching ? undefined : copyIds(column, lookup)));
  }

  /** Makes the next dense column from a number, or the next look-up if `kind` is a kind of bucket. */
  addNumberOutput(name: string, kind: number, missingIsZero: boolean, constants: readonly number[] = []): void {
    this.#run ??= this.#startRun();
    const run = this.#run;
    const first = run.constants.length;
    for (const constant of constants) run.constants.push(constant);
    const output = run.outputs.length;
    run.outputs[output + NumberOutput.kind] = kind;
    run.outputs[output + NumberOutput.number] = this.#numberColumns.get(name) as number;
    run.outputs[output + NumberOutput.readsZero] = Number(missingIsZero);
    run.outputs[output + NumberOutput.firstConstant] = first;
    run.outputs[output + NumberOutput.endConstant] = run.constants.length;
    if (kind < NumberKind.logBucket) this.#denseWidth++;
    else {
      run.lookups++;
      this.#lookups++;
    }
  }

  /**
   * `isInPlace` if the batch starts with the ids of every id column, in order, as it does for any inferred schema.
   * The columns can then be collated straight into the batch, and no step copies them.
   */
  finish(): { steps: EncodingStep[]; isInPlace: boolean } {
    const isInPlace = this.#matchingLookups === this.#idColumns.size;
    return { steps: this.#steps.flatMap((make) => make(isInPlace) ?? []), isInPlace };
  }

  #startRun(): NumberRun {
    const run = { outputs: [], constants: [], firstDense: this.#denseWidth, firstLookup: this.#lookups, lookups: 0 };
    this.#steps.push(() => this.#numberStep(run));
    return run;
  }

  #numberStep(run: NumberRun): EncodingStep {
    const { firstDense, firstLookup, lookups } = run;
    const [numberCount, denseWidth] = [this.#numberColumns.size, this.#denseWidth];
    const outputs = Int32Array.from(run.outputs);
    const constants = new Int32Array(Float64Array.from(run.constants).buffer);
    return ({ numbers }, batch) => {
      const { rows, dense } = batch;
      const offsets = batch.offsets.subarray(firstLookup * rows);
      batch.ids = grown(batch.ids, 2 * (offsets[0] + lookups * rows));
      const { ids } = batch;
      this.kernels.encodeNumbers({
        rows,
        numbers,
        numberCount,
        outputs,
        constants,
        dense,
        denseWidth,
        firstDense,
        offsets,
        ids,
      });
    };
  }
}
