// Writes a seeded click log whose true probabilities are known, so that a model's AUC can be set against the best
// possible. Usage: node bench/planted.js FOLDER ROWS
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scramble } from "./support/rows.js";

/** Each id column's distinct values, and the standard deviation of its main effect on the logit. */
const IDS = [
  [4, 0.2],
  [8, 0],
  [12, 0.2],
  [24, 0.15],
  [50, 0],
  [100, 0.25],
  [300, 0.2],
  [1000, 0.25],
  [5000, 0],
  [30_000, 0.3],
  [300_000, 0.3],
  [3_000_000, 0.2],
];
/** Each combination of these columns' values has an effect of its own, so no product of embeddings gives it cheaply. */
const INTERACTIONS = [
  { columns: [1, 5], deviation: 0.5 },
  { columns: [3, 6], deviation: 0.5 },
  { columns: [4, 7], deviation: 0.5 },
  { columns: [0, 9], deviation: 0.4 },
  { columns: [1, 2, 4], deviation: 0.5 },
];
const NUMBERS = 4;
/** The third number's slope depends on this column's value. */
const SLOPE_COLUMN = 3;
const BIAS = -2.6;
const MAX_TEST_ROWS = 500_000;
const [ZERO, COMMA, POINT, NEWLINE] = Buffer.from("0,.\n");
const LETTERS = Buffer.from("abcdefghijklmnopqrstuvwxyz");
const MAX_LINE_BYTES = 256;

/** Close to a standard normal value: the sum of a word's four bytes, scaled. */
function normalOf(word) {
  const bits = scramble(word);
  return ((bits & 255) + ((bits >>> 8) & 255) + ((bits >>> 16) & 255) + (bits >>> 24) - 510) / 147.8;
}

const keyOf = (earlier, value) => scramble(earlier + Math.imul(value + 1, 0x9e3779b9));

/** `numbers` are whole, from 0 to 999. The last has no effect. */
function logitOf(ids, numbers) {
  let logit = BIAS;
  for (let column = 0; column < IDS.length; column++) logit += IDS[column][1] * normalOf(keyOf(column, ids[column]));
  for (let at = 0; at < INTERACTIONS.length; at++) {
    let key = 100 + at;
    for (const column of INTERACTIONS[at].columns) key = keyOf(key, ids[column]);
    logit += INTERACTIONS[at].deviation * normalOf(key);
  }
  logit += (numbers[0] - 500) / 1000;
  if (numbers[1] > 837) logit += 1;
  return logit + ((numbers[2] - 500) / 700) * normalOf(keyOf(200, ids[SLOPE_COLUMN]));
}

function writeDigits(bytes, at, value) {
  let end = at + 1;
  for (let rest = value; rest >= 10; rest = (rest / 10) | 0) end++;
  for (let [place, rest] = [end - 1, value]; place >= at; place--, rest = (rest / 10) | 0)
    bytes[place] = ZERO + (rest % 10);
  return end;
}

/** Calls `onRow` with each row's true logit and label. A column's k-th id comes in proportion to 1/k. */
function writeRows(path, rows, seed, onRow) {
  // Two words of state, since one would repeat within a large file.
  let [counter, round] = [0, scramble(seed)];
  const random = () => {
    counter = (counter + 1) | 0;
    return scramble(scramble(counter) ^ round) / 2 ** 32;
  };
  const logSizes = IDS.map(([size]) => Math.log(size + 1));
  const [ids, numbers] = [new Int32Array(IDS.length), new Int32Array(NUMBERS)];
  const header = ["click", ...IDS.map((_, column) => `id${column}`), ...Array.from(numbers, (_, at) => `number${at}`)];
  const bytes = Buffer.allocUnsafe(2 ** 20);
  const file = openSync(path, "w");
  let at = bytes.write(`${header}\n`);
  for (let row = 0; row < rows; row++) {
    if (row % 2 ** 20 === 0) [counter, round] = [0, scramble(round + 1)];
    for (let column = 0; column < IDS.length; column++) ids[column] = Math.exp(logSizes[column] * random());
    for (let number = 0; number < NUMBERS; number++) numbers[number] = 1000 * random();
    const logit = logitOf(ids, numbers);
    const label = Number(random() < 1 / (1 + Math.exp(-logit)));
    onRow?.(row, logit, label);
    bytes[at++] = ZERO + label;
    for (let column = 0; column < IDS.length; column++) {
      bytes[at++] = COMMA;
      bytes[at++] = LETTERS[column];
      at = writeDigits(bytes, at, ids[column]);
    }
    for (let number = 0; number < NUMBERS; number++) {
      bytes[at++] = COMMA;
      at = writeDigits(bytes, at, Math.floor(numbers[number] / 10));
      bytes[at++] = POINT;
      bytes[at++] = ZERO + (numbers[number] % 10);
    }
    bytes[at++] = NEWLINE;
    if (at < bytes.length - MAX_LINE_BYTES && row < rows - 1) continue;
    writeSync(file, bytes, 0, at);
    at = 0;
  }
  closeSync(file);
}

/** The scores have next to no ties. */
function aucOf(scores, labels) {
  let [negatives, pairs] = [0, 0];
  for (const row of Uint32Array.from(scores.keys()).sort((a, b) => scores[a] - scores[b])) {
    if (labels[row] === 1) pairs += negatives;
    else negatives++;
  }
  return pairs / (negatives * (labels.length - negatives));
}

/** Gives the paths, and the AUC of the true probabilities on the test file. Files of an earlier call are reused. */
export function plantedRows(folder, rows) {
  const [train, test, note] = ["train.csv", "test.csv", "best.json"].map((end) =>
    join(folder, `planted-${rows}-${end}`),
  );
  if (!existsSync(note)) {
    const testRows = Math.min(rows, MAX_TEST_ROWS);
    const [logits, labels] = [new Float64Array(testRows), new Uint8Array(testRows)];
    writeRows(train, rows, 1);
    writeRows(test, testRows, 2, (row, logit, label) => {
      logits[row] = logit;
      labels[row] = label;
    });
    writeFileSync(note, JSON.stringify({ bestAuc: aucOf(logits, labels) }));
  }
  return { train, test, ...JSON.parse(readFileSync(note, "utf8")) };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [folder, rows] = [process.argv[2], Number(process.argv[3])];
  if (!Number.isInteger(rows) || rows < 1) {
    console.error("Usage: node bench/planted.js FOLDER ROWS");
    process.exit(2);
  }
  mkdirSync(folder, { recursive: true });
  console.log(JSON.stringify(plantedRows(folder, rows)));
}
