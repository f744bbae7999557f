// Times look-up plus update on a file of ids, as peers/torch_table.py does. Both tables are filled first.
import { readFileSync } from "node:fs";
import { EmbeddingTable } from "../../dist/index.js";

const { path, fields, fieldRows, batchRows, batches, warmUp, width, threads } = JSON.parse(process.argv[2]);
const table = new EmbeddingTable({ dim: width, optimizer: { name: "adagrad", lr: 0.05 }, threads });
const fieldIds = new BigInt64Array(fieldRows);
const fieldValues = new Float32Array(fieldRows * width);
for (let field = 0; field < fields; field++) {
  for (let row = 0; row < fieldRows; row++) fieldIds[row] = BigInt(field * fieldRows + row);
  table.lookup(fieldIds, { out: fieldValues });
}

const size = batchRows * fields;
const file = readFileSync(path);
const out = new Float32Array(size * width);
const gradients = out.map((_, i) => 0.01 * Math.sin(i));
let start = 0;
for (let batch = 0; batch < batches; batch++) {
  if (batch === warmUp) start = performance.now();
  table.lookup(new BigInt64Array(file.buffer, file.byteOffset + 8 * batch * size, size), { out });
  table.applyGradients(gradients);
}
console.log(JSON.stringify({ idsPerSecond: (1000 * (batches - warmUp) * size) / (performance.now() - start) }));
