// Keeps one rank's metrics.jsonl and TensorBoard folder equal to its entries.
import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import type { Storage } from "../../storage/storage.js";
import { EVENTS_FOLDER, HISTORY_FILE } from "../files.js";
import { formatHistory, type HistoryEntry } from "./entries.js";
import { eventFileStart, type Scalars, scalarEvent } from "./event-file.js";

const EVENT_FILE = /^events\.out\.tfevents\.[\d.]+\.recloom$/;

const rankFolder = (rank: number): string => `${EVENTS_FOLDER}/rank-${rank}`;

export function historyFileOf(rank: number): string {
  return rank === 0 ? HISTORY_FILE : `${rankFolder(rank)}/${HISTORY_FILE}`;
}

function scalarsOf(entry: HistoryEntry): Scalars {
  const values: [string, number | null | undefined][] = [
    ["train/loss", entry.loss],
    ["train/dense_lr", entry.dense_lr],
    ["train/sparse_lr", entry.sparse_lr],
    ["train/rows_per_second", entry.rows_per_second],
    ["tables/rows", entry.table_rows],
    ["tables/hit_rate", entry.hit_rate],
  ];
  for (const [name, rows] of Object.entries(entry.tables ?? {})) values.push([`table_rows/${name}`, rows]);
  for (const [label, task] of Object.entries(entry.eval?.tasks ?? {}))
    for (const [name, value] of Object.entries(task)) values.push([`eval/${label}/${name}`, value]);
  const isKnown = (pair: (typeof values)[number]): pair is [string, number] => Number.isFinite(pair[1]);
  return { time: entry.time, step: entry.step, values: values.filter(isKnown) };
}

export class HistoryFiles {
  readonly #folder: string;
  #eventFile = "";
  /** The entries that each file holds. Undefined if the file must be written from the start. */
  #inEvents: readonly HistoryEntry[] | undefined;
  #inLines: readonly HistoryEntry[] | undefined;

  constructor(
    private readonly storage: Storage,
    private readonly rank: number,
  ) {
    this.#folder = rankFolder(rank);
  }

  /** Writes the event file alone, and leaves the files of an earlier run as they are. */
  async writeEvents(entries: readonly HistoryEntry[]): Promise<void> {
    const events = (some: readonly HistoryEntry[]): Buffer =>
      Buffer.concat(some.map((entry) => scalarEvent(scalarsOf(entry))));
    const held = this.#inEvents;
    this.#inEvents = undefined;
    if (!(await this.#append(`${this.#folder}/${this.#eventFile}`, held, entries, events))) {
      // TensorBoard only reads what is appended to a file, so a file that is rewritten needs a new name.
      const now = Date.now() / 1000;
      const name = `events.out.tfevents.${now.toFixed(3)}.recloom`;
      const bytes = Buffer.concat([eventFileStart(now), events(entries)]);
      await this.storage.write(`${this.#folder}/${name}`, bytes);
      if (name !== this.#eventFile) await this.removeOwnEvents();
      this.#eventFile = name;
    }
    this.#inEvents = entries;
  }

  /** Writes both files, and replaces those of an earlier run. */
  async writeAll(entries: readonly HistoryEntry[]): Promise<void> {
    await this.writeEvents(entries);
    const file = historyFileOf(this.rank);
    const held = this.#inLines;
    this.#inLines = undefined;
    if (!(await this.#append(file, held, entries, formatHistory))) {
      await this.storage.write(file, formatHistory(entries));
      await this.#removeEvents(this.#folder, this.#eventFile);
    }
    this.#inLines = entries;
  }

  async removeOwnEvents(): Promise<void> {
    if (this.#eventFile !== "") await this.storage.remove(this.#folder, [this.#eventFile]);
  }

  /** Removes the files that an earlier run with more ranks left. */
  async removeRanksFrom(first: number): Promise<void> {
    for (const name of await this.storage.list(EVENTS_FOLDER)) {
      const rank = Number(/^rank-(\d+)$/.exec(name)?.[1]);
      if (!(rank >= first)) continue;
      await this.#removeEvents(rankFolder(rank));
      await this.storage.remove(rankFolder(rank), [HISTORY_FILE]);
    }
  }

  async #removeEvents(folder: string, kept?: string): Promise<void> {
    const names = (await this.storage.list(folder)).filter((name) => EVENT_FILE.test(name) && name !== kept);
    if (names.length > 0) await this.storage.remove(folder, names);
  }

  /** Returns whether appending was enough. An object in a bucket cannot be appended to. */
  async #append(
    file: string,
    held: readonly HistoryEntry[] | undefined,
    entries: readonly HistoryEntry[],
    encode: (entries: readonly HistoryEntry[]) => Buffer,
  ): Promise<boolean> {
    const { localFolder } = this.storage;
    if (!held || held.at(-1) !== entries[held.length - 1]) return false;
    if (held.length === entries.length) return true;
    if (localFolder === undefined) return false;
    await appendFile(join(localFolder, file), encode(entries.slice(held.length)));
    return true;
  }
}
