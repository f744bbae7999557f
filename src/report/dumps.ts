// The arrays of chosen steps, as .npz files, for finding where a NaN or an overflow begins.
import { asBytes } from "../base/arrays.js";
import { type NpyValues, npyParts } from "../data/formats/npy/npy.js";
import { npzParts } from "../data/formats/npy/npz-write.js";
import type { Batch } from "../data/loader/batch.js";
import { denseCount, type Schema, tableUses } from "../features/schema.js";
import { pathIn } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";

const FOLDER = "dumps";

export type NamedArrays = Record<string, { values: NpyValues; shape: number[] }>;

/** Row r of id feature f, in the order of the model's features, has the ids from `offsets[f * rows + r]` on. */
export function batchArrays({ rows, labels, dense, ids, offsets }: Batch, schema: Schema): NamedArrays {
  const matrix = (values: Float32Array, width: number): NamedArrays[string] => ({
    values: values.slice(0, rows * width),
    shape: [rows, width],
  });
  const bags = rows * tableUses(schema).length;
  const wholeIds = new BigUint64Array(offsets[bags] ?? 0);
  asBytes(ids).copy(asBytes(wholeIds));
  return {
    "input/labels": matrix(labels, schema.labels.length),
    "input/numbers": matrix(dense, denseCount(schema)),
    "input/ids": { values: wholeIds, shape: [wholeIds.length] },
    "input/offsets": { values: Int32Array.from({ length: bags + 1 }, (_, at) => offsets[at] ?? 0), shape: [bags + 1] },
  };
}

export class Dumps {
  readonly #written = new Set<string>();

  constructor(
    private readonly storage: Storage,
    private readonly rank: number,
  ) {}

  /** Returns the file's path. */
  async write(step: number, arrays: NamedArrays): Promise<string> {
    const name = `step-${step}-rank-${this.rank}.npz`;
    const parts = npzParts(Object.entries(arrays).map(([key, { values, shape }]) => [key, npyParts(values, shape)]));
    await this.storage.write(`${FOLDER}/${name}`, Buffer.concat(parts));
    this.#written.add(name);
    return pathIn(this.storage, `${FOLDER}/${name}`);
  }

  /** Removes this rank's dumps of the run that was in the folder before. */
  async removeOthers(): Promise<void> {
    const pattern = new RegExp(`^step-\\d+-rank-${this.rank}\\.npz$`);
    const names = (await this.storage.list(FOLDER)).filter((name) => pattern.test(name) && !this.#written.has(name));
    if (names.length > 0) await this.storage.remove(FOLDER, names);
  }
}
