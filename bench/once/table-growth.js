// Grows a table with ids that are all new, and prints the process's peak size and its longest step.
import { EmbeddingTable } from "../../dist/index.js";
import { scramble } from "../support/rows.js";

const { rows, width, batchIds } = JSON.parse(process.argv[2]);
const table = new EmbeddingTable({ dim: width, optimizer: { name: "adagrad" } });
const words = new Int32Array(2 * batchIds);
const values = new Float32Array(batchIds * width);
let longest = 0;
for (let first = 0; first < rows; first += batchIds) {
  const count = Math.min(batchIds, rows - first);
  for (let i = 0; i < count; i++) {
    words[2 * i] = scramble(first + i);
    words[2 * i + 1] = scramble(~(first + i));
  }
  const start = performance.now();
  const out = values.subarray(0, count * width);
  table.applyGradients(table.lookup(new BigInt64Array(words.buffer, 0, count), { out }));
  longest = Math.max(longest, performance.now() - start);
}
if (table.statistics().rows !== rows) throw new Error("the table lost rows");
console.log(JSON.stringify({ residentBytes: 1024 * process.resourceUsage().maxRSS, longestSeconds: longest / 1000 }));
