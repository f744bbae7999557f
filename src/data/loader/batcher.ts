import { InputError } from "../../base/errors.js";
import { count, type Log } from "../../base/words.js";
import type { Kernels } from "../../native/kernels.js";
import { fixedWords, recordMeasure } from "../fields.js";
import { Records } from "../records.js";
import { type Batch, type BatchEncoder, type Position, START } from "./batch.js";
import { type Cut, type Cutter, namesOf, type Order, type ReadJob } from "./read-job.js";
import { RowSource } from "./row-source.js";
import { dealsBlocks, stripeOf } from "./shares.js";
import { StripeCutter } from "./stripes.js";
import { WindowCutter } from "./windows.js";

const FILE_ORDER: Order = {
  seed: 0,
  shuffleRows: 0,
  shuffleBlocks: false,
  epochs: 1,
  dropRemainder: false,
  from: START,
};

/** Makes one rank's batches, epoch after epoch. */
export class Batcher {
  readonly #order: Order;
  readonly #records: Records;
  readonly #source: RowSource;
  readonly #cutter: Cutter;
  #epoch: number | undefined;
  /** Whether the epoch has given a batch, here or before a resume. */
  #hasGiven = false;

  constructor(
    private readonly job: ReadJob,
    private readonly encoder: BatchEncoder,
    kernels: Kernels,
    private readonly log: Log,
  ) {
    const { order = FILE_ORDER, launch = { rank: 0, size: 1 }, batchSize } = job;
    const records = new Records(fixedWords(job.schema));
    this.#order = order;
    this.#records = records;
    this.#source = new RowSource(job, records, kernels, log);
    const recordWords = recordMeasure(job.schema);
    const isInFileOrder = order.shuffleRows === 0 && !order.holdout && !dealsBlocks(job, launch.size);
    this.#cutter =
      launch.size > 1 && isInFileOrder
        ? new StripeCutter(this.#source, records, batchSize, stripeOf(launch, batchSize))
        : new WindowCutter(this.#source, records, { ...job, order, launch }, (start) =>
            recordWords(records.words, start),
          );
  }

  /** Bad rows passed over, counted in the first epoch only. Of those that every rank meets, rank 0 keeps the count. */
  get skipped(): number {
    const meetsAll = this.job.badRows === "skip" && !this.#cutter.isDealt;
    return meetsAll && this.job.launch?.rank ? 0 : this.#source.skipped;
  }

  /** Fills `batch`, or returns false at the end of the last epoch. */
  async next(batch: Batch): Promise<boolean> {
    if (this.#epoch === undefined) await this.#startEpoch(this.#order.from);
    while ((this.#epoch as number) < this.#order.epochs) {
      const cut = await this.#cutter.next();
      const isUsable = cut.isFull || (cut.rows > 0 && !this.#order.dropRemainder);
      // A share without a batch is no fault, unless all are so. An empty batch tells the other ranks.
      if (isUsable || (!this.#hasGiven && this.#cutter.isDealt)) {
        this.#fill(batch, isUsable ? cut : { ...cut, end: cut.first });
        return true;
      }
      this.#endEpoch(cut.rows);
      await this.#startEpoch({ ...START, epoch: cut.position.epoch + 1 });
    }
    return false;
  }

  close(): Promise<void> {
    return this.#source.close();
  }

  #fill(batch: Batch, { first, end, position }: Cut): void {
    const { words, starts, notes } = this.#records;
    const isTraining = this.job.order !== undefined && !this.job.order.holdout?.isHeld;
    this.encoder.encode(words, starts.subarray(first, end), batch, isTraining ? "train" : "evaluate");
    batch.notes = notes.length > 0 ? notes.slice(first, end) : undefined;
    batch.globalRows = batch.rows;
    batch.position = position;
    this.#hasGiven = true;
  }

  async #startEpoch(from: Position): Promise<void> {
    this.#epoch = from.epoch;
    this.#hasGiven = from.window + from.taken > 0 || from.shares !== undefined;
    if (from.epoch < this.#order.epochs) await this.#cutter.start(from);
  }

  #endEpoch(leftOver: number): void {
    const names = namesOf(this.job);
    if (!this.#hasGiven && leftOver > 0) {
      throw new InputError(
        `${names}: train.drop_remainder would drop all ${count(leftOver, "row")}; lower train.batch_size, or turn it off`,
      );
    }
    if (!this.#hasGiven && this.#order.holdout) {
      const remedy = this.#order.holdout.isHeld ? "no row is held out; raise" : "no row is left to train on; lower";
      throw new InputError(`${names}: ${remedy} train.holdout, or give --eval DATA instead`);
    }
    if (!this.#hasGiven)
      throw new InputError(
        `${names}: no usable row among ${count(this.#source.skipped, "bad row")}; mend the rows named above`,
      );
    if (this.#order.dropRemainder && this.#cutter.isDealt && !this.#source.repeating)
      this.log("Leaving out each rank's last, partial batch of each epoch, as train.drop_remainder asks.");
    else if (leftOver > 0 && !this.#source.repeating)
      this.log(`Leaving out the last ${count(leftOver, "row")} of each epoch, as train.drop_remainder asks.`);
    this.#source.repeating = true;
  }
}
