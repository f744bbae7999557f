import { fromColumn, type View } from "../../backend/gpu/device/kernel.js";
import type { GpuExecutable } from "../../backend/gpu/executable.js";
import { type PooledColumns, pool, Unpooling } from "../../backend/gpu/kernels/bags.js";
import type { DeviceMatrix } from "../../backend/gpu/kernels/sums.js";
import { sum } from "../../base/arrays.js";
import { count, type Log } from "../../base/words.js";
import type { Batch } from "../../data/loader/batch.js";
import type { DeviceKernels } from "../../native/device/kernels.js";
import { recordWords } from "../../native/table/embeddings.js";
import type { UpdateStep } from "../../optim/optimizer.js";
import type { DistinctIds, OnFound } from "../distinct-ids.js";
import type { Embeddings } from "../embeddings.js";
import type { GroupStep } from "../group-step.js";
import type { PooledMatrix } from "../pooling.js";
import { type Band, overlaps } from "./bands.js";
import { DeviceCache } from "./device-cache.js";

/** In the place of an input that the device fills. */
const NOT_ON_HOST: PooledMatrix = { values: new Float32Array(0), stride: 0 };

/** One call of pooling, or of its gradient, as a call for each band. `pooled` is an input or its gradient. */
function splitByBand(
  bags: PooledColumns,
  bands: readonly Band[],
  pooled: View,
): { bags: PooledColumns; values: View; pooled: View }[] {
  return overlaps(bands, bags).map(({ band, from, to }) => ({
    bags: { ...bags, from: from - band.firstColumn, to: to - band.firstColumn },
    values: band.view,
    pooled: fromColumn(pooled, from - bags.from),
  }));
}

/**
 * A model's tables for training on a GPU, in one process. The host's `Embeddings` keep the index, and count, admit and
 * evict ids as ever. Everything that touches a weight or a gradient happens on the device. The counts of rates have no
 * gradient, so they stay on the host, which pools them.
 *
 * A step is `admit`, `makeRoom`, `pool`, the network's passes, `sumGradients` and `update`.
 */
export class DeviceTables {
  readonly #embeddingInputs: string[];
  readonly #countInputs: string[];
  readonly #unpooling: Unpooling;
  #caches = new Map<GroupStep, DeviceCache>();
  #sums: Band[][] = [];
  #rows = 0;
  #hasWarned = false;

  constructor(
    private readonly network: GpuExecutable,
    private readonly embeddings: Embeddings,
    kernels: DeviceKernels,
    private readonly budgetMb: number,
    private readonly log: Log,
  ) {
    [this.#embeddingInputs, this.#countInputs] = ["embeddings", "counts"].map((kind) =>
      network.inputs.filter(({ source }) => source.kind === kind).map(({ name }) => name),
    );
    this.#unpooling = new Unpooling(network.memory, kernels);
  }

  /** The host's part of a training step's look-up, as `Embeddings.fetch`. */
  admit(batch: Batch, step: number, next?: Batch): void {
    this.#rows = batch.rows;
    this.#onHost(batch, (inputs) => this.embeddings.fetch(batch, step, inputs, next));
  }

  async makeRoom(): Promise<void> {
    await Promise.all(Array.from(this.#caches, ([{ ids }, cache]) => cache.makeRoom(ids)));
  }

  /** Fills the network's inputs for the step. */
  pool(): void {
    for (const [part, cache] of this.#caches) this.#pool(part, part.ids, cache.fetch(part.ids), this.#rows);
  }

  /** Fills the network's inputs for scoring. It counts, admits and moves nothing. */
  read(batch: Batch, onFound?: OnFound): void {
    this.#onHost(batch, (inputs) => this.embeddings.read(batch, inputs, onFound));
    for (const [part, cache] of this.#caches)
      this.#pool(part, part.reading.held, cache.read(part.reading.held), batch.rows);
  }

  /** Sums each embedding's gradients over the inputs and the batch, and gives all the sums. */
  sumGradients(): DeviceMatrix[] {
    this.#sums = Array.from(this.#caches, ([{ ids, pooling }, cache]) => {
      const rows = ids.places.length;
      const sums = cache.clearedValues(rows);
      for (const bags of pooling.bagsOf(ids)) {
        const gradients = this.network.inputGradient(this.#embeddingInputs[bags.input]);
        for (const piece of splitByBand(bags, sums, gradients))
          this.#unpooling.add(piece.bags, piece.pooled, piece.values, rows);
      }
      return sums;
    });
    return this.#sums.flat();
  }

  /** Updates each embedding once. A `verdict` can scale the gradients further, or skip the update. */
  update(at: UpdateStep, verdict: View | undefined): void {
    for (const [number, [{ ids }, cache]] of [...this.#caches].entries())
      cache.update(ids, this.#sums[number], at, verdict);
  }

  /** Brings the host's tables up to date, so that they can be saved. */
  async writeBack(): Promise<void> {
    for (const cache of this.#caches.values()) await cache.writeBack();
  }

  #pool({ pooling }: GroupStep, ids: DistinctIds, bands: readonly Band[], rows: number): void {
    const { network } = this;
    for (const bags of pooling.bagsOf(ids)) {
      const input = network.input(this.#embeddingInputs[bags.input], rows);
      for (const piece of splitByBand(bags, bands, input)) pool(network.memory, piece.bags, piece.values, piece.pooled);
    }
  }

  #onHost({ rows }: Batch, lookUp: (inputs: PooledMatrix[]) => void): void {
    // `Embeddings.clear` makes new groups.
    if (this.embeddings.learning.some(({ group }) => !group.cache)) this.#openCaches();
    const onDevice = this.#embeddingInputs.map(() => NOT_ON_HOST);
    this.network.writeInputs(this.#countInputs, rows, (counts) => lookUp([...onDevice, ...counts]));
  }

  /** The groups divide the budget by the memory that one example's embeddings take in each. */
  #openCaches(): void {
    const { learning } = this.embeddings;
    const weights = learning.map(({ ids }) => ids.bags.lookups.length);
    const bytes = sum(learning.map(({ group }, at) => weights[at] * 4 * recordWords(group.store)));
    this.#caches = new Map(
      learning.map((part, at) => {
        const budget = (this.budgetMb * 2 ** 20 * weights[at]) / bytes;
        const cache = new DeviceCache(this.network.memory.gpu, part.group, budget, (needed) =>
          this.#warn(budget, needed),
        );
        part.group.cache = cache;
        return [part, cache];
      }),
    );
  }

  #warn(budget: number, needed: number): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    this.log(
      `Warning: embedding.device_mb = ${this.budgetMb} holds ${count(Math.floor(budget), "embedding")}, but one batch needs ${count(needed, "embedding")}, so it is exceeded; raise it, or use smaller batches.`,
    );
  }
}
