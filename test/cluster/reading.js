// Reads as ranks would, but in this process.

import { schemaInputs } from "../../dist/data/dataset.js";
import { emptyBatch, START } from "../../dist/data/loader/batch.js";
import { Batcher } from "../../dist/data/loader/batcher.js";
import { Encoder } from "../../dist/features/encoder.js";
import { loadKernels } from "../../dist/native/load.js";
import { open, range } from "../data/support.js";

const kernels = loadKernels({ threads: 1 });

export async function jobFor(paths, config, batchSize, order) {
  const { schema, files } = await open(paths, config);
  const whole = { seed: 1, shuffleBlocks: true, epochs: 1, dropRemainder: false, from: START, ...order };
  return { schema, inputs: schemaInputs(files, schema, "train"), badRows: "error", batchSize, order: whole };
}

/** A rank's first batches, as each row's first id, and its position after them. */
export async function read(job, launch, from, most = Number.POSITIVE_INFINITY) {
  const batcher = new Batcher(
    { ...job, launch, order: { ...job.order, from } },
    new Encoder(job.schema, kernels),
    kernels,
    () => {},
  );
  const [batches, batch] = [[], emptyBatch()];
  while (batches.length < most && (await batcher.next(batch)))
    batches.push(range(batch.rows, (at) => batch.ids[2 * at]));
  await batcher.close();
  return { batches, position: batches.length === most ? batch.position : undefined };
}

export const readAll = (job, size, from, most) =>
  Promise.all(range(size, (rank) => read(job, { rank, size }, from, most)));

/** The rows of legs of `[ranks, steps]`, each of which resumes the one before. */
export async function readInLegs(job, legs) {
  const seen = [];
  let from = START;
  for (const [size, steps] of legs) {
    const ranks = await readAll(job, size, from, steps);
    seen.push(...ranks.flatMap(({ batches }) => batches.flat()));
    const isDealt = ranks.some(({ position }) => position?.shares);
    from = isDealt ? { ...START, shares: ranks.map(({ position }) => position?.shares[0] ?? []) } : ranks[0].position;
  }
  return seen;
}
