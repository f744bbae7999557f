// Contiguous ids depend on every day, so ranks share the work through a folder. Each does its own days and columns
// first, and then whatever is still missing; so ranks may run together or one after another, and need no messages.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { mkdir, open, readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { sum } from "../../base/arrays.js";
import { placeColumns, sliceColumns } from "../../convert/write/day.js";
import { CRITEO_IDS } from "../../data/formats/criteo-columns.js";
import { numberColumn } from "./contiguous.js";
import type { DayJob } from "./job.js";
import { makeOnce } from "./once.js";
import { appendWords, readWords, wordPieces, wordsIn } from "./word-files.js";

const PIECE_ROWS = 2 ** 14;
/** A row's label and dense values. */
const REST = "rest";

export interface RawDay {
  day: number;
  /** The words of a row, which end with its ids. */
  width: number;
  read(): AsyncIterable<Int32Array>;
}

async function makeFolder(path: string, draft: string, fill: (folder: string) => Promise<void>): Promise<void> {
  await mkdir(draft);
  await fill(draft);
  for (const name of await readdir(draft)) {
    const file = await open(join(draft, name), "r+");
    await file.datasync().finally(() => file.close());
  }
  await rename(draft, path);
}

export class SharedNumbering {
  readonly folder: string;

  constructor(
    output: string,
    recipe: object,
    private readonly days: readonly RawDay[],
    private readonly threshold: number,
    private readonly job: DayJob,
  ) {
    const key = createHash("sha256").update(JSON.stringify(recipe)).digest("hex").slice(0, 12);
    this.folder = join(output, `.criteo-npy-${key}`);
  }

  #dayPath({ day }: RawDay, name: string): string {
    return join(this.folder, `day_${day}`, name);
  }

  /** Makes a folder for each item, once among all ranks. */
  #share(items: [name: string, number: number, fill: (folder: string) => Promise<void>][]): Promise<void> {
    const { rank, size } = this.job;
    const turn = (number: number): number => (number + size - rank) % size;
    const folders = items
      .toSorted((a, b) => turn(a[1]) - turn(b[1]))
      .map(([name, , fill]) => {
        const path = join(this.folder, name);
        return { path, make: (draft: string) => makeFolder(path, draft, fill) };
      });
    return makeOnce(folders, this.job);
  }

  async #split({ width, read }: RawDay, folder: string): Promise<void> {
    const firstId = width - CRITEO_IDS.length;
    for (const name of [REST, ...CRITEO_IDS]) writeFileSync(join(folder, name), "");
    for await (const rows of read()) {
      appendWords(join(folder, REST), sliceColumns(rows, width, 0, firstId));
      for (const [at, name] of CRITEO_IDS.entries())
        appendWords(join(folder, name), sliceColumns(rows, width, firstId + at, 1));
    }
  }

  async #number(name: string, folder: string): Promise<void> {
    const { memoryBytes, signal } = this.job;
    const sources = this.days.map((day) => this.#dayPath(day, name));
    const target = join(folder, "ids");
    const size = await numberColumn({ sources, target, threshold: this.threshold, memoryBytes, signal });
    writeFileSync(join(folder, "size"), String(size));
    const rows = wordsIn(target);
    const [done, total] = [(CRITEO_IDS.indexOf(name) + 1) * rows, CRITEO_IDS.length * rows];
    if (this.job.size === 1)
      this.job.onProgress({ task: "Numbering ids", done: 4 * done, total: 4 * total, unit: "byte" });
    else this.job.log(`Numbered the ids of ${name}.`, "progress");
  }

  /** Splits the days by column, and numbers each column. Returns how many embeddings each feature's table needs. */
  async prepare(): Promise<number[]> {
    await this.#share(this.days.map((day) => [`day_${day.day}`, day.day, (folder) => this.#split(day, folder)]));
    await this.#share(CRITEO_IDS.map((name, at) => [name, at, (folder) => this.#number(name, folder)]));
    return CRITEO_IDS.map((name) => Number(readFileSync(join(this.folder, name, "size"), "utf8")));
  }

  /** A day's rows with their new ids. */
  async *read(day: RawDay): AsyncGenerator<Int32Array> {
    const { width } = day;
    const firstId = width - CRITEO_IDS.length;
    const counts = this.days.map((one) => wordsIn(this.#dayPath(one, CRITEO_IDS[0])));
    const number = this.days.indexOf(day);
    const before = sum(counts.slice(0, number));
    let done = 0;
    for await (const rest of wordPieces(this.#dayPath(day, REST), PIECE_ROWS * firstId, this.job.signal)) {
      const ids = new Int32Array(rest.length / firstId);
      const rows = new Int32Array(ids.length * width);
      placeColumns(rest, rows, width, 0, firstId);
      for (const [at, name] of CRITEO_IDS.entries())
        placeColumns(readWords(join(this.folder, name, "ids"), before + done, ids), rows, width, firstId + at, 1);
      done += ids.length;
      this.job.onProgress({ task: `Writing day ${day.day}`, done, total: counts[number], unit: "row" });
      yield rows;
    }
  }
}
