// Draws MLPerf's synthetic tables, and writes the scratch file that keeps them.
import { existsSync, statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { writeTogether } from "../../convert/write/draft-file.js";
import {
  fileLayout,
  readTableSpec,
  type TableSpec,
  tableFileHeader,
  tableWords,
} from "../../data/formats/npy/multi-hot-tables.js";
import { twisterState } from "../../native/criteo/preparing.js";
import type { DayJob } from "./job.js";
import { makeOnce } from "./once.js";

const PIECE_WORDS = 2 ** 22;

/** Draws every table from one random stream, in NumPy's order. `bufferFor` gives the array for a piece, which `done` then receives. */
async function draw(
  spec: TableSpec,
  { kernels, onProgress, signal }: DayJob,
  bufferFor: (feature: number, first: number, length: number) => Int32Array,
  done: (feature: number, first: number, ids: Int32Array) => Promise<void>,
): Promise<void> {
  const [state, words] = [twisterState(0), tableWords(spec)];
  const progress = { task: "Drawing tables", done: 0, total: 4 * sum(words), unit: "byte" as const };
  for (const [feature, limit] of spec.rows.entries()) {
    for (let first = 0; first < words[feature]; first += PIECE_WORDS) {
      signal?.throwIfAborted();
      const ids = bufferFor(feature, first, Math.min(PIECE_WORDS, words[feature] - first));
      kernels.drawIds({ state, limit, pareto: spec.distribution === "pareto", ids });
      await done(feature, first, ids);
      progress.done += ids.byteLength;
      onProgress({ ...progress });
    }
  }
}

export async function drawTables(spec: TableSpec, job: DayJob): Promise<Int32Array[]> {
  const tables = tableWords(spec).map((words) => new Int32Array(words));
  const bufferFor = (feature: number, first: number, length: number): Int32Array =>
    tables[feature].subarray(first, first + length);
  await draw(spec, job, bufferFor, () => setImmediate());
  return tables;
}

/** Whether the file holds these tables. Throws if it holds anything else that may not be replaced. */
export function holdsTables(path: string, spec: TableSpec, { overwrite }: DayJob): boolean {
  if (!existsSync(path)) return false;
  try {
    const stored = readTableSpec(path);
    if (stored.distribution === spec.distribution && `${stored.rows};${stored.sizes}` === `${spec.rows};${spec.sizes}`)
      return true;
    throw new InputError(
      `${path} holds the tables of other settings; add ${option("overwrite")}, or choose another ${option("scratch")}`,
    );
  } catch (error) {
    if (overwrite && error instanceof InputError && statSync(path).isFile()) return false;
    throw error;
  }
}

async function writeTables(path: string, draft: string, spec: TableSpec, job: DayJob): Promise<void> {
  const { offsets } = fileLayout(spec);
  const buffers = [new Int32Array(PIECE_WORDS), new Int32Array(PIECE_WORDS)];
  const replaces = existsSync(path);
  await writeTogether(async (create) => {
    const file = await create(path, draft);
    let writing = file.write(tableFileHeader(spec), 0);
    await draw(
      spec,
      job,
      (_feature, _first, length) => buffers.reverse()[0].subarray(0, length),
      async (feature, first, ids) => {
        await writing;
        writing = file.write(ids, offsets[feature] + 4 * first);
      },
    ).finally(() => writing);
  });
  job.log(`${replaces ? "Replaced" : "Wrote"} the tables in ${path}.`, replaces ? undefined : "progress");
}

/** Writes the scratch file, unless it is there or another rank is writing it. */
export function ensureTableFile(path: string, spec: TableSpec, job: DayJob): Promise<void> {
  const isMade = (): boolean => holdsTables(path, spec, job);
  return makeOnce([{ path, isMade, make: (draft) => writeTables(path, draft, spec, job) }], job);
}
