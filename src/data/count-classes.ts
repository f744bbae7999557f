// Lists the distinct values of a label's column, from which the classes of a multi-class label are taken.

import { asFloats } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Kernels } from "../native/kernels.js";
import { classKey, isMissing, trim } from "../native/scan/cells.js";
import { columnOf } from "./columns.js";
import { type BadRow, cellText, type DataFile, type Input, type ReadContext, type Value } from "./data-file.js";
import { BLOCK_BUFFER_BYTES } from "./formats/bytes.js";
import { headOnly } from "./formats/head.js";
import { loadFormat } from "./formats/registry.js";
import { Records } from "./records.js";

const ROWS_TOGETHER = 1000;

export interface ClassCount {
  /** As the data first spells it. */
  name: string;
  count: number;
}

/** Stops a reader in the middle of its block. */
class TooManyClasses extends Error {}

/**
 * The scanners count the classes that are known, at their full speed. A new class reaches us as a bad row, which is
 * slow, so the scanners are told of it at a later block.
 */
class ClassCounter {
  readonly classes: ClassCount[] = [];
  readonly #byKey = new Map<bigint, ClassCount>();
  readonly #context: ReadContext;
  #slowRows = 0;

  constructor(
    private readonly column: string,
    private readonly limit: number,
    kernels: Kernels,
  ) {
    const blockBuffer = Buffer.allocUnsafe(BLOCK_BUFFER_BYTES);
    this.#context = { kernels, blockBuffer, warn() {}, onFault: (row) => this.#countSlowly(row) };
  }

  async countFile(file: DataFile): Promise<void> {
    const column = columnOf(file, this.column, "the label");
    await this.#learnFirstRows(file, column);
    let input = this.#inputOf(file, column);
    for (let block = 0; block < file.blocks; block++) {
      // Making a new layout costs about as much as one slow row for each class.
      if (this.#slowRows > this.classes.length) input = this.#inputOf(file, column);
      await this.#countBlock(input, block);
    }
  }

  /** A gzip file is a single block, so it must start with the common classes known. */
  async #learnFirstRows(file: DataFile, column: number): Promise<void> {
    const format = await loadFormat(file.format);
    for await (const run of format.values(file, 0, { ...this.#context, onFault() {} })) {
      for (let row = 0; row < run.rows; row++) this.#classOf(run.row(row)[column]);
      return;
    }
  }

  #inputOf(file: DataFile, column: number): Input {
    const { column: name } = this;
    const classes = this.classes.map((known) => known.name);
    const label = { name, optional: true, values: { kind: "class" as const, classes } };
    this.#slowRows = 0;
    const field = { kind: "label" as const, name, role: "the label", label, word: 0, column };
    return { file, fields: [field], fixedWords: 1, isLabelled: true };
  }

  async #countBlock(input: Input, block: number): Promise<void> {
    const reader = (await loadFormat(input.file.format)).read(input, block, this.#context);
    const records = new Records(input.fixedWords);
    try {
      for (let hasMore = true; hasMore; ) {
        records.rows = 0;
        records.used = 0;
        hasMore = await reader.read(records, ROWS_TOGETHER);
        const indices = asFloats(records.words);
        for (const start of records.starts.subarray(0, records.rows))
          if (!Number.isNaN(indices[start])) this.classes[indices[start]].count++;
      }
    } finally {
      await reader.close();
    }
  }

  /** A malformed row is left for training to report. */
  #countSlowly({ field, values }: BadRow): void {
    const known = field && this.#classOf(values[field.column]);
    if (!known) return;
    known.count++;
    this.#slowRows++;
  }

  /** Undefined for a missing value, and for an object or a list. */
  #classOf(value: Value): ClassCount | undefined {
    const items = Array.isArray(value) ? value : [value];
    const name = trim(cellText(value));
    const isObject = typeof items[0] === "object" && !(items[0] instanceof Date);
    if (items.length > 1 || isObject || isMissing(name)) return undefined;
    const key = classKey(name);
    let known = this.#byKey.get(key);
    if (!known) {
      known = { name, count: 0 };
      this.#byKey.set(key, known);
      if (this.classes.push(known) > this.limit) throw new TooManyClasses();
    }
    return known;
  }
}

/**
 * Every class in a column, the most common first, or undefined as soon as there are more than `limit`. Missing values
 * are no class. A pipe can be read only once, so only the rows already taken from it are counted.
 */
export async function countClasses(
  files: readonly DataFile[],
  column: string,
  limit: number,
  kernels: Kernels,
): Promise<ClassCount[] | undefined> {
  const counter = new ClassCounter(column, limit, kernels);
  for (const file of files) {
    try {
      await counter.countFile(headOnly(file));
    } catch (error) {
      if (error instanceof TooManyClasses) return undefined;
      // A pipe's bytes are cut off here by design.
      if (!(file.stream && error instanceof InputError)) throw error;
    }
  }
  return counter.classes.filter(({ count }) => count > 0).sort((a, b) => b.count - a.count);
}
