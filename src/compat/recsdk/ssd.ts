// The embeddings that RecSDK's SSD mode keeps outside `slice.data`, in `ssd_sparse_model_rank_RANK/TABLE/`.
// All numbers are little-endian.
//   TABLE.meta.STEP  uint32 length, the table's name, uint64 count, and that many uint64 ids of files
//   ID.meta.STEP     for each key: the int64 key, and the uint32 offset of its record
//   ID.data.STEP     records: a uint64 count, and that many float32, which are the embedding and then each slot
// A delta's files start with `delta-`. A data file may also hold records that no key points to any longer.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { open, readFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { asBytes, sum } from "../../base/arrays.js";
import { errorCode, InputError } from "../../base/errors.js";
import { count, type Log, listOf, quote } from "../../base/words.js";
import { PIECE_BYTES } from "../../embedding/snapshot/piece.js";

const RANK_FOLDER = /^ssd_sparse_model_rank_(\d+)$/;
const ENTRY_BYTES = 12;
const RECORD_HEAD_BYTES = 8;

/** One of RecSDK's saves. */
export interface Save {
  folder: string;
  step: number;
  isDelta: boolean;
}

export interface SsdFile {
  meta: string;
  data: string;
  rows: number;
}

const damaged = (path: string, problem: string): InputError =>
  new InputError(`${path} ${problem}; copy RecSDK's SSD files again`);

/** Nothing for a folder that cannot be read: one above the folder that the user named need not be theirs. */
function pathsIn(folder: string, pattern: RegExp): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => pattern.test(name))
      .sort()
      .map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** As `pathsIn`, but it throws rather than leave out the embeddings of another user's folder, or an unmounted disk. */
function readableFoldersIn(folder: string, pattern: RegExp): string[] {
  return pathsIn(folder, pattern).filter((path) => {
    try {
      readdirSync(path);
      return true;
    } catch (error) {
      const code = errorCode(error);
      if (code === "ENOTDIR") return false;
      throw new InputError(
        `cannot read ${path} (${code}), which may hold embeddings of RecSDK's SSD mode; mount it or make it readable, or else move it away`,
      );
    }
  });
}

export const holdsSsdFolders = (folder: string): boolean =>
  pathsIn(folder, /^ssd_(data|sparse_model_rank_)/).length > 0;

/**
 * Each rank's folders, one on each of its disks. A save does not say where they are. RecSDK's default is the working
 * folder, which usually holds the folder of saves, and its examples use `ssd_data` in that.
 */
export function findSsdFolders(save: string): Map<number, string[]> {
  const saves = dirname(resolve(save));
  const disks = [saves, dirname(saves)].flatMap((folder) => [folder, ...readableFoldersIn(folder, /^ssd_data/)]);
  const ranks = new Map<number, string[]>();
  const seen = new Set<string>();
  for (const folder of disks.flatMap((disk) => readableFoldersIn(disk, RANK_FOLDER))) {
    const real = realpathSync(folder);
    if (seen.has(real)) continue;
    seen.add(real);
    const rank = Number(RANK_FOLDER.exec(basename(folder))?.[1]);
    ranks.set(rank, [...(ranks.get(rank) ?? []), folder]);
  }
  return ranks;
}

async function readFileIds(path: string, table: string): Promise<bigint[]> {
  const bytes = await readFile(path);
  const start = 4 + Buffer.byteLength(table) + 8;
  const isSound =
    bytes.length >= start &&
    bytes.toString("utf8", 4, 4 + bytes.readUInt32LE(0)) === table &&
    8n * bytes.readBigUInt64LE(start - 8) === BigInt(bytes.length - start);
  if (!isSound) throw damaged(path, `is not the list of the files of the table ${quote(table)}`);
  return Array.from({ length: (bytes.length - start) / 8 }, (_, at) => bytes.readBigUInt64LE(start + 8 * at));
}

/** One rank's files of a save, or undefined if it has no list of them. */
async function filesOfRank(folders: string[], table: string, { step, isDelta }: Save): Promise<SsdFile[] | undefined> {
  // Unlike existsSync, this throws where access is denied.
  const find = (name: string): string | undefined =>
    folders.map((one) => join(one, table, name)).find((path) => statSync(path, { throwIfNoEntry: false }));
  const list = find(`${table}.meta.${step}`);
  if (list === undefined) return undefined;
  return (await readFileIds(list, table)).map((id) => {
    const [meta, data] = ["meta", "data"].map((kind) => {
      const name = `${isDelta ? "delta-" : ""}${id}.${kind}.${step}`;
      const path = find(name);
      if (path !== undefined) return path;
      throw new InputError(
        `${list} lists ${name}, which is not there; if it is on another disk, link that disk's ssd_data_path beside the saves as ssd_data_2`,
      );
    });
    const { size } = statSync(meta);
    if (size % ENTRY_BYTES !== 0) throw damaged(meta, `has ${size} bytes, which is no multiple of ${ENTRY_BYTES}`);
    return { meta, data, rows: size / ENTRY_BYTES };
  });
}

/**
 * A meta file has no count, so one that is cut off still reads. RecSDK compacts its files before it saves a base, so
 * records without a key there are a sign of that.
 */
async function warnOfRecordsWithoutKeys({ meta, data, rows }: SsdFile, log: Log): Promise<void> {
  const file = await open(data);
  try {
    const head = Buffer.alloc(RECORD_HEAD_BYTES);
    await file.read(head, 0, head.length, 0);
    const records = Math.floor((await file.stat()).size / (RECORD_HEAD_BYTES + 4 * Number(head.readBigUInt64LE())));
    if (records > rows)
      log(
        `Warning: ${meta} has keys for ${rows} of the ${count(records, "record")} in its data file, and the others are left out; if it was cut off, copy it again.`,
      );
  } finally {
    await file.close();
  }
}

/** The files of all ranks that hold a part of a table in one save. */
export async function findSsdFiles(
  ranks: ReadonlyMap<number, string[]>,
  table: string,
  save: Save,
  log: Log,
): Promise<SsdFile[]> {
  const holders = [...ranks].filter(([, folders]) => folders.some((folder) => existsSync(join(folder, table))));
  if (holders.length === 0) return [];
  const found = new Map<number, SsdFile[]>();
  for (const [rank, folders] of holders) {
    const files = await filesOfRank(folders, table, save);
    if (files) found.set(rank, files);
  }
  // RecSDK saves nothing for a rank whose embeddings all fit in memory so far, so this is no error.
  const numbers = Array.from({ length: Math.min(Math.max(...ranks.keys()), 65_535) + 1 }, (_, rank) => rank);
  const absent = numbers.filter((rank) => !found.has(rank)).map(String);
  const place = dirname(holders[0][1][0]);
  if (absent.length > 0)
    log(
      `Warning: ${place} has no SSD files of step ${save.step} for the table ${quote(table)} from rank ${listOf(absent)}; any embeddings that were on SSD there are left out.`,
    );
  const files = [...found.values()].flat();
  if (!save.isDelta) for (const file of files) await warnOfRecordsWithoutKeys(file, log);
  const rows = sum(files.map((file) => file.rows));
  if (rows > 0)
    log(
      `Table ${quote(table)}, step ${save.step}: ${count(rows, "embedding")} from the SSD files of ${count(found.size, "rank")} in ${place}.`,
      "progress",
    );
  return files;
}

/** Keys with their embeddings and slots. */
export interface Rows {
  /** Low and high words. */
  ids: Int32Array;
  /** `[ids, width]`, as the bits of floats. */
  weights: Int32Array;
  /** `[ids, slots, width]`. */
  slots: Int32Array;
}

/** A file's rows, in the order of their records. With no `slots`, whatever slots the records hold are passed over. */
export async function* readSsdFile({ meta, data, rows }: SsdFile, width: number, slots: number): AsyncGenerator<Rows> {
  const words = (1 + slots) * width;
  const fits = (floats: number): boolean => floats === words || (slots === 0 && floats > 0 && floats % width === 0);
  const entries = await readFile(meta);
  const offsetOf = (entry: number): number => entries.readUInt32LE(ENTRY_BYTES * entry + 8);
  const order = Uint32Array.from({ length: rows }, (_, entry) => entry).sort((a, b) => offsetOf(a) - offsetOf(b));
  const recordBytes = RECORD_HEAD_BYTES + 4 * words;
  const file = await open(data);
  try {
    for (let first = 0, end = 0; first < rows; first = end) {
      const start = offsetOf(order[first]);
      while (end < rows && offsetOf(order[end]) - start < PIECE_BYTES && (end - first) * recordBytes < PIECE_BYTES)
        end++;
      const window = Buffer.allocUnsafe(offsetOf(order[end - 1]) - start + recordBytes);
      const { bytesRead } = await file.read(window, 0, window.length, start);
      const [ids, weights, state] = [2, width, slots * width].map((each) => new Int32Array(each * (end - first)));
      const [idBytes, weightBytes, stateBytes] = [ids, weights, state].map(asBytes);
      for (const [row, entry] of order.subarray(first, end).entries()) {
        const at = offsetOf(entry) - start;
        const [weightsAt, slotsAt] = [at + RECORD_HEAD_BYTES, at + RECORD_HEAD_BYTES + 4 * width];
        const floats = weightsAt <= bytesRead ? Number(window.readBigUInt64LE(at)) : words;
        if (!fits(floats))
          throw damaged(
            data,
            `has a record of ${floats} numbers at byte ${start + at}, but the table has width ${width} and ${count(slots, "slot")}`,
          );
        if (at + recordBytes > bytesRead) throw damaged(data, `ends before its record at byte ${start + at} does`);
        entries.copy(idBytes, 8 * row, ENTRY_BYTES * entry, ENTRY_BYTES * entry + 8);
        window.copy(weightBytes, 4 * width * row, weightsAt, slotsAt);
        window.copy(stateBytes, 4 * slots * width * row, slotsAt, at + recordBytes);
      }
      yield { ids, weights, slots: state };
    }
  } finally {
    await file.close();
  }
}
