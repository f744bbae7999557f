import { createHash } from "node:crypto";

/** A hash of every bit that a batcher gives a model, and the used length of each array. */
export async function digestBatches(batcher, batch, { denseCount, lookups }) {
  const hash = createHash("sha256");
  while (await batcher.next(batch)) {
    const { rows, labels, dense, offsets, ids, times, weights, groups } = batch;
    const used = [
      labels.subarray(0, rows),
      dense.subarray(0, rows * denseCount),
      offsets.subarray(0, rows * lookups + 1),
      ids.subarray(0, 2 * offsets[rows * lookups]),
      times.subarray(0, rows),
      weights.subarray(0, rows),
      groups.subarray(0, 2 * rows),
    ];
    for (const array of used) hash.update(`${array.length}:`).update(array);
  }
  await batcher.close();
  return hash.digest("base64");
}
