// Generated rows, for measuring speed and memory only.
import { createWriteStream, existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

/** Each workload's rows: enough that starting is a small part of a run. */
export const WORKLOAD_ROWS = { widedeep: 786_432, "dlrm-kaggle": 327_680, dcnv2: 327_680, "dlrm-mlperf": 81_920 };

/** Of each feature in MLPerf's multi-hot data: the ids in a bag, and the embeddings in its table. */
export const MLPERF_BAG_SIZES = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1];
export const MLPERF_TABLE_SIZES = [
  4e7, 39_060, 17_295, 7424, 20_265, 3, 7122, 1543, 63, 4e7, 3_067_956, 405_282, 10, 2209, 11_938, 155, 4, 976, 14, 4e7,
  4e7, 4e7, 590_152, 12_973, 108, 36,
];

export const CRITEO_NUMBERS = 13;
/** The distinct ids in each column of Criteo's Kaggle set. */
const CRITEO_VOCABULARIES = [
  1460, 583, 10_131_227, 2_202_608, 305, 24, 12_517, 633, 3, 93_145, 5683, 8_351_593, 3194, 27, 14_992, 5_461_306, 10,
  5652, 2173, 4, 7_046_547, 18, 15, 286_181, 105, 142_572,
];
const LINES_PER_WRITE = 8192;

/** Scrambles 32 bits, one to one. */
export function scramble(word) {
  const once = Math.imul(word ^ (word >>> 16), 0x7feb352d);
  const twice = Math.imul(once ^ (once >>> 15), 0x846ca68b);
  return (twice ^ (twice >>> 16)) >>> 0;
}

/** Gives numbers from 0 to 1, the same ones each time. */
export function seededRandom() {
  let state = scramble(1);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return scramble(state) / 2 ** 32;
  };
}

function* criteoLines(rows) {
  const random = seededRandom();
  for (let row = 0; row < rows; row++) {
    let logit = -1.3;
    const counts = Array.from({ length: CRITEO_NUMBERS }, (_, column) => {
      const count = Math.floor(Math.exp(random() * (2 + (column % 5) * 1.5))) - 1;
      if (column < 2) logit += 0.2 * Math.log1p(count);
      return random() < 0.2 ? "" : count;
    });
    const ids = CRITEO_VOCABULARIES.map((size, column) => {
      const id = scramble(Math.floor(size ** random()) + Math.imul(column + 1, 0x01000193));
      if (size < 2000) logit += 0.8 * (scramble(id) / 2 ** 32 - 0.5);
      return column % 4 === 3 && random() < 0.2 ? "" : id.toString(16).padStart(8, "0");
    });
    yield [Number(random() < 1 / (1 + Math.exp(-logit))), ...counts, ...ids].join("\t");
  }
}

async function* chunksOf(lines) {
  let chunk = [];
  for await (const line of lines) {
    if (chunk.push(line) < LINES_PER_WRITE) continue;
    yield `${chunk.join("\n")}\n`;
    chunk = [];
  }
  if (chunk.length > 0) yield `${chunk.join("\n")}\n`;
}

/** Writes the file unless an earlier benchmark has. */
export async function cachedFile(path, lines) {
  if (!existsSync(path)) {
    await pipeline(chunksOf(lines), createWriteStream(`${path}.tmp`));
    renameSync(`${path}.tmp`, path);
  }
  return path;
}

/** Rows in Criteo's text layout. A column's k-th id comes in proportion to 1/k, and the label depends on a few columns. */
export function criteoRows({ folder, scale }, fullRows) {
  const rows = Math.ceil(fullRows * scale);
  return cachedFile(join(folder, `rows-${rows}.tsv`), criteoLines(rows));
}

/**
 * A CSV file in which no id occurs twice, with a config's `features` that put all ids in one table. Column c holds
 * `bagSizes[c]` ids, and `numbers` more columns hold numbers.
 */
export async function distinctIdRows({ folder }, { rows, bagSizes, numbers = 0 }) {
  const features = Object.fromEntries([
    ...Array.from({ length: numbers }, (_, column) => [`I${column}`, { type: "number", transform: "none" }]),
    ...bagSizes.map((size, column) => [
      `C${column}`,
      { table: "ids", ...(size > 1 ? { type: "ids", separator: "|" } : { type: "id" }) },
    ]),
  ]);
  function* lines() {
    yield `label,${Object.keys(features)}`;
    let id = 0;
    for (let row = 0; row < rows; row++) {
      const bags = bagSizes.map((size) => Array.from({ length: size }, () => id++).join("|"));
      yield [row % 2, ...Array(numbers).fill(row % 3), ...bags].join();
    }
  }
  return { data: await cachedFile(join(folder, `distinct-${rows}x${bagSizes.length}.csv`), lines()), features };
}
