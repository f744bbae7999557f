// Encoded rows from all over the files, at a cost that does not grow with the data. Some blocks are picked, evenly
// spaced, and in each a run of rows is read now and then. Every row has the same chance, however the data is sorted.
import { sum } from "../../base/arrays.js";
import { deriveSeed, randomWord } from "../../native/hash.js";
import type { Kernels } from "../../native/kernels.js";
import type { DataFile, Input, ReadContext } from "../data-file.js";
import { BLOCK_BUFFER_BYTES, withPrefetch } from "../formats/bytes.js";
import { loadFormat } from "../formats/registry.js";
import { isSeekable } from "../formats/text/ranges.js";
import { spelledInput } from "../lists/spelled-input.js";
import { Records } from "../records.js";
import { readRecords } from "./row-source.js";

/** The most blocks to open for the sake of spread alone. */
const SPREAD_BLOCKS = 1024;
/** A run in a row group decodes a page of each column, and one in a compressed file starts a decompressor. */
const SPREAD_PAGES = 4096;
const MIN_COSTLY_BLOCKS = 64;
/** Where there are few blocks, each gives several runs. */
const MIN_RUNS = 4096;
/** Bad rows are slow to pass over, and a file of nothing else has no sample to give. */
const MAX_BAD_ROWS = 20_000;

export interface SampleOptions {
  /** About how many to give. */
  rows: number;
  /** The most words that they may take. */
  words: number;
  /** About the most rows to pass over in compressed files, which can be read only from their start. */
  unpackedRows: number;
  seed: number;
}

export interface RecordSample {
  /** In the order of the data. */
  records: Records;
  /** False if only the first part of some file could be reached. */
  isFair: boolean;
}

interface BlockOf {
  input: Input;
  block: number;
}

class TooManyBadRows extends Error {}

const isColumnar = ({ format }: DataFile): boolean => format === "parquet" || format === "arrow";
const rowsOf = ({ input: { file } }: BlockOf): number => file.rows / file.blocks;
const randomShare = (seed: number, index: number): number => randomWord(seed, index) / 2 ** 32;

/** One block from each of equal stretches of the data. */
function pickBlocks(inputs: readonly Input[], rows: number, seed: number): BlockOf[] {
  const files = inputs.map(({ file }) => file);
  const blocks = sum(files.map((file) => file.blocks));
  const isCostly = files.some((file) => isColumnar(file) || !isSeekable(file));
  const affordable = isCostly ? Math.max(MIN_COSTLY_BLOCKS, SPREAD_PAGES / inputs[0].fields.length) : SPREAD_BLOCKS;
  const needed = (rows * blocks) / sum(files.map((file) => file.rows));
  const count = Math.min(blocks, Math.ceil(Math.max(needed, Math.min(SPREAD_BLOCKS, affordable))));
  let [at, before] = [0, 0];
  return Array.from({ length: count }, (_, pick) => {
    const [from, to] = [pick, pick + 1].map((border) => Math.floor((border * blocks) / count));
    // Where stretches differ in length by a block, the long and the short alternate all through the data.
    const block = from + Math.floor(randomShare(seed, pick) * (to - from));
    while (block >= before + files[at].blocks) before += files[at++].blocks;
    return { input: inputs[at], block: block - before };
  });
}

/** Bad rows are left out, for training to report. No input may be a stream. */
export async function sampleRecords(
  inputs: readonly Input[],
  options: SampleOptions,
  kernels: Kernels,
): Promise<RecordSample> {
  const picks = pickBlocks(inputs, options.rows, deriveSeed(options.seed, "blocks"));
  const share = Math.min(1, options.rows / sum(picks.map(rowsOf)));
  const packedRows = sum(picks.filter(({ input }) => !isSeekable(input.file)).map(rowsOf));
  const reach = Math.max(share, Math.min(1, options.unpackedRows / packedRows));
  const run = Math.ceil(options.rows / Math.max(MIN_RUNS, picks.length));
  const sample = { records: new Records(inputs[0].fixedWords), isFair: true };
  const { records } = sample;
  let badRows = 0;
  const context: ReadContext = {
    kernels,
    blockBuffer: Buffer.allocUnsafe(BLOCK_BUFFER_BYTES),
    warn() {},
    onFault() {
      if (++badRows > MAX_BAD_ROWS + records.rows) throw new TooManyBadRows();
    },
  };
  const first = inputs[0].file.format;
  const format = await loadFormat(first);
  const prefetch = ({ input, block }: BlockOf): unknown =>
    input.file.bucket && input.file.format === first && format.read(input, block, context).prefetch();

  let done = 0;
  for (const pick of withPrefetch(picks, prefetch)) {
    const input = await spelledInput(pick.input, kernels);
    const isPacked = !isSeekable(input.file);
    const period = run / (isPacked ? share / reach : share);
    // A compressed file's rows are only estimated, so one that seems within reach gets a margin.
    const end = isPacked ? rowsOf(pick) * (reach < 1 ? reach : 4) : Number.POSITIVE_INFINITY;
    const reader = (await loadFormat(input.file.format)).read(input, pick.block, context);
    try {
      let [place, hasMore] = [0, true];
      // The first run may begin before the block does, so that the first rows have the same chance as any.
      for (let next = randomShare(options.seed, done) * period - run; hasMore && place < end; next += period) {
        const [from, to] = [Math.max(place, Math.ceil(next)), Math.ceil(next) + run];
        hasMore = from === place || (await reader.skip(from - place)) === from - place;
        if (hasMore && to > from) hasMore = await readRecords(input, reader, records, records.rows + to - from);
        place = Math.max(from, to);
        // The lists are longer than the caller thought.
        if (records.used > options.words && options.rows > 1) {
          const rows = Math.max(1, Math.floor(0.8 * Math.min(records.rows, options.rows)));
          return await sampleRecords(inputs, { ...options, rows }, kernels);
        }
      }
      if (hasMore) sample.isFair = false;
    } catch (error) {
      if (error instanceof TooManyBadRows) return { records, isFair: false };
      throw error;
    } finally {
      await reader.close();
    }
    done++;
  }
  return sample;
}
