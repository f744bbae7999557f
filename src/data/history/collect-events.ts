// The pass over the training files that turns their rows into the events of a model's histories.
import { asFloats } from "../../base/arrays.js";
import { compareEvents } from "../../native/history/events.js";
import type { Kernels } from "../../native/kernels.js";
import { timeAt } from "../../native/scan/values/times.js";
import { type Assets, closeAssets } from "../assets.js";
import type { DataFile } from "../data-file.js";
import { schemaInputs } from "../dataset.js";
import { blankRecord } from "../fill/blank.js";
import { schemaOfFiles } from "../fill/filled-columns.js";
import { ColumnFiller } from "../fill/filler.js";
import { joinSources } from "../join/join-source.js";
import { RowSource } from "../loader/row-source.js";
import { Records } from "../records.js";
import type { DataSchema } from "../schema/data-schema.js";
import { fixedWords } from "../schema/record-words.js";
import { EventSorter } from "./event-sorter.js";
import type { EventStore } from "./event-store.js";
import type { History } from "./history.js";
import { assetsOf, eventColumns, eventWordsOf, keyWordsOf, storeOf, wordOf } from "./layout.js";

const ROWS_PER_READ = 2 ** 14;

export interface CollectOptions {
  /** The model's: its side tables, and the events of earlier files, of which each user's latest `keep` stay. */
  assets: Assets;
  keep: number;
  badRows: "error" | "skip";
  memoryBytes: number;
  /** For scratch files. Default: the system's temporary folder. */
  folder?: string;
  kernels: Kernels;
  /** Is told now and then how many rows have been read, and may throw to stop the work. */
  onRows?(rows: number): void;
  /** Some of the files' rows, whose events are taken in place of all. */
  sample?: Records;
}

/** Returns a function that gives the sorter the event of the record at `start`, if the record is one. */
function eventTaker(
  schema: DataSchema,
  history: History,
  sorter: EventSorter,
): (records: Int32Array, floats: Float32Array, start: number) => void {
  const valueWords = [...keyWordsOf(schema), ...eventColumns(schema, history).map((name) => wordOf(schema, name))];
  const [user, time, item] = valueWords;
  const label = schema.labels.findIndex(({ name }) => name === history.label);
  const blank = blankRecord(schema);
  return (records, floats, start) => {
    // Rows without a user are not one user's, so they must not see each other.
    if (compareEvents(records, start + user, blank, user, 2) === 0) return;
    if (compareEvents(records, start + item, blank, item, 2) === 0) return;
    if (Number.isNaN(timeAt(records, start + time))) return;
    if (label < 0 || floats[start + label] > 0) sorter.add(records, start, valueWords);
  };
}

/** The assets of the schema's histories, with the events of these files added. An event that is there already stays one. */
export async function collectEvents(
  files: readonly DataFile[],
  schema: DataSchema,
  { assets, keep, badRows, memoryBytes, folder, kernels, onRows, sample }: CollectOptions,
): Promise<Assets> {
  const { histories = [] } = schema;
  const read = schemaOfFiles(schema, files);
  const records = new Records(fixedWords(read));
  const filler = new ColumnFiller(schema, read, joinSources(schema, assets, kernels), kernels);
  // Whole rows are parsed, so that one which training skips is no event. Training itself reports it.
  const source = new RowSource({ inputs: schemaInputs(files, schema, "train"), badRows }, records, kernels, () => {});
  const memoryWords = Math.floor(memoryBytes / 4);
  const sorters = histories.map(
    (history) => new EventSorter({ eventWords: eventWordsOf(schema, history), memoryWords, folder, kernels }),
  );
  const takers = histories.map((history, number) => eventTaker(schema, history, sorters[number]));
  const stores: EventStore[] = [];
  try {
    await source.seek(undefined, 0, 0);
    let rows = 0;
    for (let got = ROWS_PER_READ; got === ROWS_PER_READ; ) {
      records.clear();
      if (!sample) await source.read(ROWS_PER_READ);
      const [from, first] = sample ? [sample, rows] : [records, 0];
      got = Math.min(ROWS_PER_READ, from.rows - first);
      const { records: words, starts } = filler.fill(from.words, from.starts.subarray(first, first + got), "train");
      const floats = asFloats(words);
      for (const take of takers) for (let row = 0; row < got; row++) take(words, floats, starts[row]);
      rows += got;
      onRows?.(rows);
    }
    for (const [number, sorter] of sorters.entries()) {
      sorter.addLatest(storeOf(schema, number, assets), Math.max(keep, histories[number].length));
      stores.push(await sorter.finish(() => onRows?.(rows)));
    }
    return assetsOf(stores);
  } catch (error) {
    closeAssets(assetsOf(stores));
    throw error;
  } finally {
    for (const sorter of sorters) sorter.close();
    await source.close();
  }
}
