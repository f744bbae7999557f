import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import { deriveSeed } from "../kernels/hash.js";
import type { Kernels } from "../kernels/kernels.js";
import { splitRow } from "../kernels/split-row.js";
import type { TextLayout } from "../kernels/text.js";
import { permutation } from "./order.js";
import { Records } from "./records.js";
import { BlockReader, type RowListener } from "./text/block-reader.js";
import { describeFault, type Fault } from "./text/faults.js";
import { blockCount } from "./text/ranges.js";
import type { TextFile } from "./text/text-file.js";

const FAULTS_SHOWN = 3;

export interface Input {
  file: TextFile;
  layout: TextLayout;
  /** Columns whose text goes into each row's note. */
  keep?: number[];
}

export interface SourceOptions {
  inputs: Input[];
  /** `blank` keeps a bad row's place, and notes it. */
  badRows: "error" | "skip" | "blank";
}

/** The rows of all blocks, in an epoch's order of blocks. */
export class RowSource implements RowListener {
  /** Blocks finished, and rows read from the next. */
  blocks = 0;
  blockRows = 0;
  skipped = 0;
  /** Whether bad rows have been reported before, in an earlier pass. */
  repeating = false;
  readonly #reader: BlockReader;
  readonly #firstBlocks = [0];
  readonly #makesNotes: boolean;
  #order = (index: number): number => index;
  #input: Input | undefined;

  constructor(
    private readonly options: SourceOptions,
    private readonly records: Records,
    kernels: Kernels,
    private readonly log: Log,
  ) {
    this.#reader = new BlockReader(kernels, this);
    for (const [at, { file }] of options.inputs.entries())
      this.#firstBlocks.push(this.#firstBlocks[at] + blockCount(file));
    this.#makesNotes = options.badRows === "blank" || options.inputs.some((input) => input.keep?.length);
  }

  get #blockCount(): number {
    return this.#firstBlocks[this.options.inputs.length];
  }

  /** Starts an epoch, after the given blocks and rows. Without a seed, blocks keep the files' order. */
  async seek(seed: number | undefined, blocks: number, blockRows: number): Promise<void> {
    await this.close();
    this.#order = seed === undefined ? (index) => index : permutation(this.#blockCount, deriveSeed(seed, "blocks"));
    this.blocks = blocks;
    this.blockRows = 0;
    const { repeating } = this;
    this.repeating = true;
    while (this.blocks === blocks && this.blockRows < blockRows) {
      await this.#fill(
        new Records(this.options.inputs[0].layout.fixedWords),
        Math.min(4096, blockRows - this.blockRows),
      );
    }
    this.repeating = repeating;
  }

  /** Adds rows until there are `limit`, or the epoch ends. */
  read(limit: number): Promise<void> {
    return this.#fill(this.records, limit);
  }

  async close(): Promise<void> {
    await this.#reader.close();
    this.#input = undefined;
  }

  async #fill(records: Records, limit: number): Promise<void> {
    while (records.rows < limit && this.blocks < this.#blockCount) {
      if (!this.#input) this.#open(this.#order(this.blocks));
      const before = records.rows;
      const hasMore = await this.#reader.read(records, limit);
      this.blockRows += records.rows - before;
      if (hasMore) return;
      await this.close();
      this.blocks++;
      this.blockRows = 0;
    }
  }

  #open(block: number): void {
    const number = this.#firstBlocks.findLastIndex((first) => first <= block);
    this.#input = this.options.inputs[number];
    this.#reader.open(this.#input.file, this.#input.layout, block - this.#firstBlocks[number]);
  }

  onRows(text: Buffer, rowOffsets: Int32Array, firstRow: number): void {
    if (!this.#makesNotes) return;
    const { layout, keep = [] } = this.#input as Input;
    for (const offset of rowOffsets.subarray(firstRow)) {
      const cells = keep.length > 0 ? splitRow(text, offset, layout.delimiter).cells : [];
      this.records.notes.push({ skipped: false, kept: keep.map((column) => cells[column]) });
    }
  }

  onFault(fault: Fault): void {
    if (this.options.badRows === "error") {
      throw new InputError(`${describeFault(fault)}, or pass over such rows with --set data.bad_rows=skip`);
    }
    if (!this.repeating && this.skipped++ < FAULTS_SHOWN) this.log(`Skipping ${describeFault(fault).split("; ")[0]}.`);
    if (this.options.badRows !== "blank") return;
    this.records.appendBlank();
    this.records.notes.push({
      skipped: true,
      kept: (this.#input?.keep ?? []).map((column) => fault.cells[column] ?? ""),
    });
  }
}
