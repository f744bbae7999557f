// The columns whose text goes with each scored row. They come from the data, or else from the model's side tables.

import { InputError } from "../base/errors.js";
import { listOf, quote } from "../base/words.js";
import type { Assets } from "../data/assets.js";
import { findColumn } from "../data/column-names.js";
import { columnOf } from "../data/columns.js";
import type { DataFile, Input } from "../data/data-file.js";
import type { Sample } from "../data/infer/sample.js";
import { JoinedCells } from "../data/join/joined-cells.js";
import type { Batch } from "../data/loader/batch.js";
import type { Schema } from "../features/schema.js";
import type { Kernels } from "../native/kernels.js";

interface ScoredData {
  files: readonly DataFile[];
  schema: Schema;
  assets: Assets;
  kernels: Kernels;
}

/** A cross or a part of a time is worked out as ids, so it has no text to give. */
function refuseDerived(name: string, { features }: Schema, purpose: string): void {
  const feature = features.find((feature) => feature.name === name);
  if (!feature || feature.inputs.includes(name)) return;
  throw new InputError(
    `${quote(name)}, ${purpose}, is a feature that the model derives from ${listOf(feature.inputs)}, and not a column; name a column of the data or of a side table`,
  );
}

export class KeptColumns {
  /** What readers keep: the wanted columns that the data has, and then the keys that the others are looked up by. */
  readonly #read: string[];
  readonly #keys: string[] = [];
  /** For each wanted column, its place among the cells that are read and then those that are joined. */
  readonly #places: number[];
  readonly #joined: JoinedCells | undefined;

  /** `purpose` says in a message what the columns are wanted for. */
  constructor(
    readonly names: readonly string[],
    private readonly job: ScoredData,
    private readonly purpose: string,
  ) {
    const { files, schema, assets, kernels } = job;
    const { joins = [] } = schema;
    const isInData = (name: string): boolean => files.every(({ columns }) => findColumn(columns, name) >= 0);
    for (const name of names) if (!isInData(name)) refuseDerived(name, schema, purpose);
    const inTables = joins.flatMap(({ columns }) => columns.map(({ column }) => column));
    const joined = names.filter((name) => !isInData(name) && findColumn(inTables, name) >= 0);
    if (joined.length > 0) {
      const spelled = joined.map((name) => inTables[findColumn(inTables, name)]);
      this.#keys = [...new Set(joins.flatMap(({ keys }) => keys.map(({ column }) => column)))].filter(isInData);
      this.#joined = new JoinedCells(schema, assets, kernels, spelled, purpose);
    }
    this.#read = [...names.filter((name) => !joined.includes(name)), ...this.#keys];
    this.#places = names.map((name) =>
      joined.includes(name) ? this.#read.length + joined.indexOf(name) : this.#read.indexOf(name),
    );
  }

  /** Makes a reader note the cells. */
  keptIn(input: Input): Input {
    return { ...input, keep: this.#read.map((name) => columnOf(input.file, name, this.purpose)) };
  }

  /** The batches, with the cells of the wanted columns in their notes. */
  async *notedIn(batches: AsyncIterable<Batch>): AsyncGenerator<Batch> {
    if (!this.#joined) return yield* batches;
    for await (const batch of batches) {
      const { notes = [] } = batch;
      const cells = this.#complete(notes.map(({ kept }) => kept));
      yield { ...batch, notes: notes.map((note, row) => ({ ...note, kept: cells[row] })) };
    }
  }

  /** Each wanted column's cells, for the rows of a sample of the data. */
  cellsIn({ columns, rowNumbers }: Sample): string[][] {
    const read = this.#read.map((name) => columns[findColumn(this.job.files[0].columns, name)]);
    const rows = this.#complete(rowNumbers.map((_, row) => read.map((cells) => cells[row])));
    return this.names.map((_, at) => rows.map((cells) => cells[at]));
  }

  #complete(rows: readonly string[][]): string[][] {
    const firstKey = this.#read.length - this.#keys.length;
    const joined = this.#joined?.of(
      this.#keys,
      rows.map((cells) => cells.slice(firstKey)),
    );
    return rows.map((cells, row) => this.#places.map((at) => cells[at] ?? joined?.[row][at - cells.length] ?? ""));
  }
}
