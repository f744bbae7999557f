// Labelled rows that a finished model is studied on.
import { grown } from "../base/arrays.js";
import { type Batch, emptyBatch } from "../data/batch.js";
import { denseColumns, denseCount, type Schema, tableUses } from "../data/schema.js";

export interface Sample {
  batches: readonly Batch[];
  /** The logits, row by row. All ranks call it together. */
  score(batch: Batch): Float32Array | Promise<Float32Array>;
}

export interface RowPlace {
  batch: Batch;
  row: number;
}

/** An input column, with all that the model makes of it: its places among the numbers, and among the id features. */
export interface Column {
  name: string;
  dense: number[];
  features: number[];
}

export function columnsOf(schema: Schema): Column[] {
  const uses = tableUses(schema);
  const sources = uses.map((use) => ("of" in use ? String(use.of) : use.name));
  const dense = denseColumns(schema).map(({ name }) => name);
  const placesOf = (name: string, among: string[]): number[] => among.flatMap((one, at) => (one === name ? [at] : []));
  return [...new Set([...dense, ...sources])].map((name) => ({
    name,
    dense: placesOf(name, dense),
    features: placesOf(name, sources),
  }));
}

/** Makes a batch of the rows at `places`, in `into`. With `swap`, that column comes from other rows. */
export function assemble(
  schema: Schema,
  places: readonly RowPlace[],
  into: Batch = emptyBatch(),
  swap?: { column: Column; places: readonly RowPlace[] },
): Batch {
  const [rows, tasks, numbers] = [places.length, schema.labels.length, denseCount(schema)];
  const features = tableUses(schema).length;
  into.rows = rows;
  into.labels = grown(into.labels, rows * tasks);
  into.dense = grown(into.dense, rows * numbers);
  into.offsets = grown(into.offsets, rows * features + 1);
  for (let at = 0; at < rows; at++) {
    const { batch, row } = places[at];
    for (let task = 0; task < tasks; task++) into.labels[at * tasks + task] = batch.labels[row * tasks + task];
    for (let number = 0; number < numbers; number++) {
      const from = swap?.column.dense.includes(number) ? swap.places[at] : places[at];
      into.dense[at * numbers + number] = from.batch.dense[from.row * numbers + number];
    }
  }
  let end = 0;
  for (let feature = 0; feature < features; feature++) {
    const from = swap?.column.features.includes(feature) ? swap.places : places;
    for (let at = 0; at < rows; at++) {
      const { batch, row } = from[at];
      const first = batch.offsets[feature * batch.rows + row];
      const words = 2 * (batch.offsets[feature * batch.rows + row + 1] - first);
      if (2 * end + words > into.ids.length) into.ids = grown(into.ids, 2 * end + words);
      for (let word = 0; word < words; word++) into.ids[2 * end + word] = batch.ids[2 * first + word];
      end += words / 2;
      into.offsets[feature * rows + at + 1] = end;
    }
  }
  return into;
}
