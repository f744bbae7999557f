import { sum } from "../../base/arrays.js";
import type { Launch } from "../../base/launcher.js";
import { deriveSeed, hashId } from "../../native/hash.js";
import type { Records } from "../records.js";
import { type Position, START, type Stretch } from "./batch.js";
import { shuffle } from "./order.js";
import type { Cut, Cutter, Order, ReadJob } from "./read-job.js";
import type { RowSource } from "./row-source.js";
import { deal, dealsBlocks, stripeOf } from "./shares.js";

type Window = Required<Stretch>;

/** Cuts batches from windows: blocks are shuffled, and then the rows within each window of `shuffleRows`. */
export class WindowCutter implements Cutter {
  isDealt = false;
  #epoch = 0;
  /** The window that was read last, and what is left to read after it. */
  #window: Window = { window: 0, blocks: 0, blockRows: 0, end: 0, rows: [0, 0] };
  #left: Stretch[] = [];
  /** The stretch at whose start the source stands. */
  #sought: Stretch | undefined;
  /** Records that batches have taken. */
  #head = 0;
  readonly #rows: number;

  constructor(
    private readonly source: RowSource,
    private readonly records: Records,
    private readonly job: ReadJob & { order: Order; launch: Launch },
    private readonly recordLength: (start: number) => number,
  ) {
    this.#rows = sum(job.inputs.map(({ file }) => file.rows));
  }

  async start({ epoch, shares, taken, window, blocks, blockRows }: Position): Promise<void> {
    const { launch } = this.job;
    this.#epoch = epoch;
    this.#drop(this.records.rows);
    this.#left = [{ window, blocks, blockRows, end: this.source.blockCount }];
    this.#window = { ...this.#left[0], rows: [0, 0] };
    this.isDealt = shares !== undefined || dealsBlocks(this.job, launch.size);
    if (taken > 0) {
      await this.#readWindow();
      this.#head = taken;
    }
    if (!this.isDealt) return;
    const left = shares?.flat() ?? this.#remaining();
    this.#drop(this.records.rows);
    this.#left =
      shares?.length === launch.size
        ? [...shares[launch.rank]]
        : deal(left, launch, this.#rows / this.source.blockCount);
  }

  async next(): Promise<Cut> {
    const { records, isDealt } = this;
    const [from, to] = stripeOf(this.job.launch, this.job.batchSize);
    const size = isDealt ? Math.max(1, to - from) : this.job.batchSize;
    if (records.rows - this.#head < size) this.#drop(this.#head);
    while (records.rows - this.#head < size && this.#left.length > 0) await this.#readWindow();
    const head = this.#head;
    const rows = Math.min(size, records.rows - head);
    this.#head += rows;
    const [first, end] = (isDealt ? [0, rows] : [from, to]).map((row) => head + Math.min(row, rows));
    return { rows, isFull: rows === size, first, end, position: this.#position() };
  }

  /** Records that are not taken yet all belong to the last window. */
  get #taken(): number {
    return this.#window.rows[1] - (this.records.rows - this.#head);
  }

  #remaining(): Stretch[] {
    const rows: Window["rows"] = [this.#taken, this.#window.rows[1]];
    return rows[0] < rows[1] ? [{ ...this.#window, rows }, ...this.#left] : [...this.#left];
  }

  #position(): Position {
    const { window, blocks, blockRows } = this.#window;
    return this.isDealt
      ? { ...START, epoch: this.#epoch, shares: [this.#remaining()] }
      : { epoch: this.#epoch, window, blocks, blockRows, taken: this.#taken };
  }

  #drop(rows: number): void {
    this.records.drop(rows, this.recordLength);
    this.#head = 0;
  }

  #blockSeed(): number | undefined {
    const { seed, shuffleRows, shuffleBlocks, holdout } = this.job.order;
    // Data that fits one window is read in order, so how its text falls into blocks makes no difference.
    if (!shuffleBlocks || shuffleRows === 0 || this.#rows <= shuffleRows) return undefined;
    // A row is held out by its place in the epoch, so every epoch needs the same order of blocks.
    return deriveSeed(seed, holdout ? 0 : this.#epoch);
  }

  #keepSide({ share, isHeld }: NonNullable<Order["holdout"]>, first: number, firstPlace: number): void {
    const { records } = this;
    const seed = deriveSeed(this.job.order.seed, "holdout");
    let kept = first;
    for (let row = first, place = firstPlace; row < records.rows; row++, place++) {
      if (hashId(place, place / 2 ** 32, seed) < share * 2 ** 32 === isHeld)
        records.starts[kept++] = records.starts[row];
    }
    records.rows = kept;
  }

  async #readWindow(): Promise<void> {
    const { records, source } = this;
    const { seed, shuffleRows, holdout } = this.job.order;
    const stretch = this.#left.shift() as Stretch;
    const { window, end } = stretch;
    if (stretch !== this.#sought) await source.seek(this.#blockSeed(), stretch.blocks, stretch.blockRows, end);
    const [first, size] = [records.rows, shuffleRows || this.job.batchSize];
    await source.read(first + size);
    this.#sought = { window: window + 1, blocks: source.blocks, blockRows: source.blockRows, end };
    if (!stretch.rows && records.rows - first === size) this.#left.unshift(this.#sought);
    if (holdout) this.#keepSide(holdout, first, window * size);
    if (shuffleRows > 0)
      shuffle(records.starts.subarray(first, records.rows), deriveSeed(seed, this.#epoch, "rows", window));
    const [from, to] = stretch.rows ?? [0, records.rows - first];
    records.starts.copyWithin(first, first + from, first + to);
    records.rows = first + to - from;
    this.#window = { ...stretch, rows: [from, to] };
  }
}
