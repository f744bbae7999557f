import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { count, type Log, listOf } from "../base/words.js";
import { deriveSeed, hashId } from "../kernels/hash.js";
import type { Kernels } from "../kernels/kernels.js";
import { type Batch, type Position, START } from "./batch.js";
import { Encoder } from "./encoder.js";
import { shuffle } from "./order.js";
import { Records } from "./records.js";
import { RowSource, type SourceOptions } from "./row-source.js";
import { fixedWords, type Schema } from "./schema.js";

export interface ReadJob extends SourceOptions {
  schema: Schema;
  batchSize: number;
  /** One pass in file order, if absent. */
  order?: {
    seed: number;
    shuffleRows: number;
    shuffleBlocks: boolean;
    epochs: number;
    dropRemainder: boolean;
    from: Position;
    /** Gives only the rows that are held out, or only the others. */
    holdout?: { share: number; isHeld: boolean };
  };
}

const FILE_ORDER = { seed: 0, shuffleRows: 0, shuffleBlocks: false, epochs: 1, dropRemainder: false, from: START };

/** Cuts the data into batches. Blocks are shuffled, and then the rows within each window of `shuffleRows`. */
export class Batcher {
  readonly #order: NonNullable<ReadJob["order"]>;
  readonly #records: Records;
  readonly #source: RowSource;
  readonly #encoder: Encoder;
  /** The latest window; `taken` is filled in for each batch. */
  #window: Position;
  #windowRows = 0;
  /** Records that batches have taken. */
  #head = 0;
  #started = false;
  #exhausted = false;
  #epochBatches = 0;

  constructor(
    private readonly job: ReadJob,
    kernels: Kernels,
    private readonly log: Log,
  ) {
    this.#order = job.order ?? FILE_ORDER;
    this.#window = this.#order.from;
    this.#records = new Records(fixedWords(job.schema));
    this.#source = new RowSource(job, this.#records, kernels, log);
    this.#encoder = new Encoder(job.schema, kernels);
  }

  /** Bad rows passed over, counted in the first epoch only. */
  get skipped(): number {
    return this.#source.skipped;
  }

  /** Fills `batch`, or returns false at the end of the last epoch. */
  async next(batch: Batch): Promise<boolean> {
    const records = this.#records;
    const { batchSize } = this.job;
    if (!this.#started) await this.#startEpoch(this.#order.from);
    for (;;) {
      if (this.#window.epoch >= this.#order.epochs) return false;
      if (records.rows - this.#head < batchSize) this.#dropTaken();
      while (records.rows - this.#head < batchSize && !this.#exhausted) await this.#readWindow(this.#window.window + 1);
      const rows = Math.min(batchSize, records.rows - this.#head);
      if (rows === batchSize || (rows > 0 && !this.#order.dropRemainder)) {
        this.#take(rows, batch);
        return true;
      }
      this.#endEpoch(rows);
      await this.#startEpoch({ ...START, epoch: this.#window.epoch + 1 });
    }
  }

  close(): Promise<void> {
    return this.#source.close();
  }

  #take(rows: number, batch: Batch): void {
    const records = this.#records;
    const end = this.#head + rows;
    this.#encoder.encode(records.words, records.starts.subarray(this.#head, end), batch);
    batch.notes = records.notes.length > 0 ? records.notes.slice(this.#head, end) : undefined;
    batch.position = { ...this.#window, taken: this.#windowRows - (records.rows - end) };
    this.#head = end;
    this.#epochBatches++;
  }

  async #startEpoch(from: Position): Promise<void> {
    const { seed, shuffleRows, shuffleBlocks, epochs, holdout } = this.#order;
    this.#started = true;
    this.#window = from;
    this.#head = this.#records.rows;
    this.#dropTaken();
    this.#exhausted = false;
    this.#epochBatches = from.window + from.taken;
    if (from.epoch >= epochs) return;
    // Data that fits one window is read in order, so how its text falls into blocks makes no difference.
    const mixesBlocks =
      shuffleBlocks && shuffleRows > 0 && sum(this.job.inputs.map(({ file }) => file.rows)) > shuffleRows;
    // A row is held out by its place in the epoch, so every epoch needs the same order of blocks.
    const blockSeed = mixesBlocks ? deriveSeed(seed, holdout ? 0 : from.epoch) : undefined;
    await this.#source.seek(blockSeed, from.blocks, from.blockRows);
    await this.#readWindow(from.window);
    this.#head += from.taken;
  }

  #endEpoch(leftOver: number): void {
    const names = listOf(
      this.job.inputs.map(({ file }) => file.name),
      3,
    );
    if (this.#epochBatches === 0 && leftOver > 0) {
      throw new InputError(
        `${names}: train.drop_remainder would drop all ${count(leftOver, "row")}; lower train.batch_size, or turn it off`,
      );
    }
    if (this.#epochBatches === 0 && this.#order.holdout) {
      const remedy = this.#order.holdout.isHeld ? "no row is held out; raise" : "no row is left to train on; lower";
      throw new InputError(`${names}: ${remedy} train.holdout, or give --eval DATA instead`);
    }
    if (this.#epochBatches === 0)
      throw new InputError(
        `${names}: no usable row among ${count(this.skipped, "bad row")}; mend the rows named above`,
      );
    if (leftOver > 0 && !this.#source.repeating)
      this.log(`Leaving out the last ${count(leftOver, "row")} of each epoch, as train.drop_remainder asks.`);
    this.#source.repeating = true;
  }

  #dropTaken(): void {
    this.#records.drop(this.#head, (start) => this.#encoder.recordLength(this.#records.words, start));
    this.#head = 0;
  }

  #keepSide({ share, isHeld }: { share: number; isHeld: boolean }, first: number, firstPlace: number): void {
    const records = this.#records;
    const seed = deriveSeed(this.#order.seed, "holdout");
    let kept = first;
    for (let row = first, place = firstPlace; row < records.rows; row++, place++) {
      if (hashId(place, place / 2 ** 32, seed) < share * 2 ** 32 === isHeld)
        records.starts[kept++] = records.starts[row];
    }
    records.rows = kept;
  }

  async #readWindow(window: number): Promise<void> {
    const records = this.#records;
    const { seed, shuffleRows, holdout } = this.#order;
    const { epoch } = this.#window;
    const first = records.rows;
    const size = shuffleRows || this.job.batchSize;
    this.#window = { epoch, window, blocks: this.#source.blocks, blockRows: this.#source.blockRows, taken: 0 };
    await this.#source.read(first + size);
    this.#exhausted = records.rows - first < size;
    if (holdout) this.#keepSide(holdout, first, window * size);
    this.#windowRows = records.rows - first;
    if (shuffleRows > 0) shuffle(records.starts.subarray(first, records.rows), deriveSeed(seed, epoch, "rows", window));
  }
}
