// MLPerf's synthetic tables, and the scratch file that keeps them. A row's first id is its number, and is not stored.
import { existsSync, fstatSync, statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { writeTogether } from "../../convert/write/draft-file.js";
import { readFully, withFile } from "../../data/formats/npy/npy.js";
import { twisterState } from "../../native/criteo/preparing.js";
import { MAX_LIST } from "../../native/scan/constants.js";
import type { Job } from "./job.js";
import { makeOnce } from "./once.js";

const MAGIC = "recloom multi-hot tables\n";
const VERSION = 1;
const HEADER_BYTES = 2 ** 15;
const PIECE_WORDS = 2 ** 22;
export const MAX_FEATURES = 1024;
/** In all tables together, so that a record's number in the file fits 32 bits. */
export const MAX_ROWS = 2 ** 31 - HEADER_BYTES;

const SPEC = z.object({
  distribution: z.enum(["uniform", "pareto"]),
  rows: z.array(z.int().min(1).max(MAX_ROWS)).min(1).max(MAX_FEATURES),
  sizes: z.array(z.int().min(1).max(MAX_LIST)),
});
export type TableSpec = z.infer<typeof SPEC>;

export function tableWords({ rows, sizes }: TableSpec): number[] {
  return rows.map((count, feature) => count * (sizes[feature] - 1));
}

/** Narrow tables come first, and each starts at a multiple of its row's size, so the file is an array of its rows. */
export function fileLayout(spec: TableSpec): { offsets: number[]; bytes: number } {
  const { sizes } = spec;
  const [words, offsets] = [tableWords(spec), sizes.map(() => 0)];
  let bytes = HEADER_BYTES;
  for (const feature of [...sizes.keys()].sort((a, b) => sizes[a] - sizes[b])) {
    const rowBytes = 4 * (sizes[feature] - 1);
    if (rowBytes === 0) continue;
    offsets[feature] = Math.ceil(bytes / rowBytes) * rowBytes;
    bytes = offsets[feature] + 4 * words[feature];
  }
  return { offsets, bytes };
}

/** Draws every table in the one stream's order. `room` gives the array for a piece, which `done` then receives. */
async function draw(
  spec: TableSpec,
  { kernels, onProgress, signal }: Job,
  room: (feature: number, first: number, length: number) => Int32Array,
  done: (feature: number, first: number, ids: Int32Array) => Promise<void>,
): Promise<void> {
  const [state, words] = [twisterState(0), tableWords(spec)];
  const progress = { task: "Drawing tables", done: 0, total: 4 * sum(words), unit: "byte" as const };
  for (const [feature, limit] of spec.rows.entries()) {
    for (let first = 0; first < words[feature]; first += PIECE_WORDS) {
      signal?.throwIfAborted();
      const ids = room(feature, first, Math.min(PIECE_WORDS, words[feature] - first));
      kernels.drawIds({ state, limit, pareto: spec.distribution === "pareto", ids });
      await done(feature, first, ids);
      progress.done += ids.byteLength;
      onProgress({ ...progress });
    }
  }
}

export async function drawTables(spec: TableSpec, job: Job): Promise<Int32Array[]> {
  const tables = tableWords(spec).map((words) => new Int32Array(words));
  const room = (feature: number, first: number, length: number): Int32Array =>
    tables[feature].subarray(first, first + length);
  await draw(spec, job, room, () => setImmediate());
  return tables;
}

export function readTableSpec(path: string): TableSpec {
  const [header, size] = withFile(path, (file) => {
    const { size } = fstatSync(file);
    const bytes = Buffer.alloc(Math.min(size, HEADER_BYTES));
    readFully(file, bytes, 0, path);
    return [bytes.toString("latin1"), size];
  });
  if (!header.startsWith(MAGIC))
    throw new InputError(`${path} is not a scratch file of multihot; name the file that its --scratch wrote`);
  const damaged = new InputError(`${path} is cut off or damaged; remove it, and run multihot again`);
  let stored: { version?: unknown } | null;
  try {
    stored = JSON.parse(header.slice(MAGIC.length));
  } catch {
    throw damaged;
  }
  if (typeof stored?.version === "number" && stored.version > VERSION)
    throw new InputError(`${path} was written by a later recloom; upgrade, or remove it and run multihot again`);
  const { data: spec } = SPEC.safeParse(stored);
  if (!spec || spec.rows.length !== spec.sizes.length || sum(spec.rows) > MAX_ROWS || fileLayout(spec).bytes !== size)
    throw damaged;
  return spec;
}

/** Whether the file holds these tables. Throws if it holds anything else that may not be replaced. */
export function holdsTables(path: string, spec: TableSpec, { overwrite }: Job): boolean {
  if (!existsSync(path)) return false;
  try {
    const stored = readTableSpec(path);
    if (stored.distribution === spec.distribution && `${stored.rows};${stored.sizes}` === `${spec.rows};${spec.sizes}`)
      return true;
    throw new InputError(`${path} holds the tables of other settings; add --overwrite, or choose another --scratch`);
  } catch (error) {
    if (overwrite && error instanceof InputError && statSync(path).isFile()) return false;
    throw error;
  }
}

async function writeTables(path: string, draft: string, spec: TableSpec, job: Job): Promise<void> {
  const { offsets } = fileLayout(spec);
  const buffers = [new Int32Array(PIECE_WORDS), new Int32Array(PIECE_WORDS)];
  const replaces = existsSync(path);
  await writeTogether(async (create) => {
    const file = await create(path, draft);
    const header = `${MAGIC}${JSON.stringify({ version: VERSION, ...spec })}`.padEnd(HEADER_BYTES - 1);
    let writing = file.write(Buffer.from(`${header}\n`), 0);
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
export function ensureTableFile(path: string, spec: TableSpec, job: Job): Promise<void> {
  const isMade = (): boolean => holdsTables(path, spec, job);
  return makeOnce([{ path, isMade, make: (draft) => writeTables(path, draft, spec, job) }], job);
}
