// Uses an embedding table with a model that recloom knows nothing of, here matrix factorization: node own-table.js
import { EmbeddingTable } from "recloom";

const DIM = 8;
const ROWS = 256;
const [users, items] = ["users", "items"].map(
  (name) => new EmbeddingTable({ name, dim: DIM, optimizer: { name: "adagrad", lr: 0.1 } }),
);
const draw = (count) => BigInt64Array.from({ length: ROWS }, () => BigInt(Math.floor(Math.random() * count)));

for (let step = 1; step <= 200; step++) {
  const [userIds, itemIds] = [draw(500), draw(100)];
  const [u, v] = [users.lookup(userIds), items.lookup(itemIds)];
  const errors = Array.from(userIds, (user, row) => {
    const rating = (user + itemIds[row]) % 2n === 0n ? 1 : -1;
    let dot = 0;
    for (let at = row * DIM; at < (row + 1) * DIM; at++) dot += u[at] * v[at];
    return dot - rating;
  });
  const timesError = (value, at) => value * errors[Math.floor(at / DIM)];
  const [userGradients, itemGradients] = [v.map(timesError), u.map(timesError)];
  users.applyGradients(userGradients);
  items.applyGradients(itemGradients);
  if (step % 50 === 0 || step === 1)
    console.log(`Step ${step}: error ${(Math.hypot(...errors) / Math.sqrt(ROWS)).toFixed(3)}`);
}
users.close();
items.close();
