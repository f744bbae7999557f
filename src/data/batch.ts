/** How far reading has come. With the files and the seed, it determines every later batch. */
export interface Position {
  epoch: number;
  /** The current shuffle window: its number, the blocks wholly before it, and the next block's rows before it. */
  window: number;
  blocks: number;
  blockRows: number;
  /** Rows of the window that batches have taken. */
  taken: number;
  /** Where ranks were dealt blocks of their own: what each has left of the epoch. The four keys above are then 0. */
  shares?: Stretch[][];
}

/** A part of an epoch: the windows from the one that starts here, up to block `end` of the epoch's order. */
export interface Stretch extends Pick<Position, "window" | "blocks" | "blockRows"> {
  end: number;
  /** Narrows it to these rows of its first window, once shuffled: from the first to before the second. */
  rows?: [number, number];
}

export const START: Position = { epoch: 0, window: 0, blocks: 0, blockRows: 0, taken: 0 };

/** What `predict` has to know of a row beside its features. */
export interface RowNote {
  /** A bad row, kept as a blank so that the output lines up with the input. */
  skipped: boolean;
  kept: string[];
}

/** Columns in typed arrays, which may be longer than the rows need. */
export interface Batch {
  rows: number;
  /** The rows of all ranks, and those of the ranks before this one. */
  globalRows: number;
  firstRow: number;
  /** Row by row. A missing label is NaN. */
  labels: Float32Array;
  dense: Float32Array;
  /** Low and high words, feature by feature: row r of feature f starts at id `offsets[f * rows + r]`. */
  ids: Int32Array;
  offsets: Int32Array;
  /** Each row's time in unsigned seconds, if the data has a timestamp. */
  times: Int32Array;
  /** Each row's weight, and its group's id as two words, if the schema names such columns. */
  weights: Float32Array;
  groups: Int32Array;
  notes?: RowNote[];
  /** Where reading goes on after this batch. */
  position: Position;
}

/** A job's batches, in order. */
export interface Batches {
  /** Bad rows passed over so far. */
  readonly skipped: number;
  /** The next batch, if it is ready. */
  peek(): Batch | undefined;
  /** The next batch, or "end". It may give "idle" if there is none after `patience` milliseconds. */
  take(patience: number): Promise<Batch | "end" | "idle">;
  /** Whether the last batch has been taken, as far as can be told within `patience` milliseconds. */
  isEnding(patience: number): Promise<boolean>;
  /** Hands a batch's arrays back, to be filled again. */
  recycle(batch: Batch): void;
  close(): void;
}

export function emptyBatch(): Batch {
  const [labels, dense] = [new Float32Array(0), new Float32Array(0)];
  return {
    rows: 0,
    globalRows: 0,
    firstRow: 0,
    labels,
    dense,
    ids: new Int32Array(0),
    offsets: new Int32Array(0),
    times: new Int32Array(0),
    weights: new Float32Array(0),
    groups: new Int32Array(0),
    position: START,
  };
}

export function buffersOf({ labels, dense, ids, offsets, times, weights, groups }: Batch): ArrayBuffer[] {
  return [labels, dense, ids, offsets, times, weights, groups].map((array) => array.buffer as ArrayBuffer);
}
