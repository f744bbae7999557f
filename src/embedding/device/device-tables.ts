import { fromColumn, type View } from "../../backend/gpu/device/kernel.js";
import type { GpuExecutable } from "../../backend/gpu/executable.js";
import { type PooledColumns, pool, Unpooling } from "../../backend/gpu/kernels/bags.js";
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

/** A group of tables, with the cache of its embeddings. */
export interface DeviceGroup {
  part: GroupStep;
  cache: DeviceCache;
}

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
 * A model's tables for training on a GPU. The host's `Embeddings` keep the index, and count, admit and evict ids as
 * ever. Everything that touches a weight or a gradient happens on the device. The counts of rates have no gradient, so
 * they stay on the host, which pools them.
 *
 * A step is `admit`, `makeRoom`, `pool`, the network's passes, `sumGradients` and `update`. On several ranks,
 * `RankTables` makes the calls after `admit`.
 */
export class DeviceTables {
  readonly #embeddingInputs: string[];
  readonly #countInputs: string[];
  readonly #unpooling: Unpooling;
  #groups: DeviceGroup[] = [];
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

  /** Those that gradients update, from the first look-up on. */
  get groups(): readonly DeviceGroup[] {
    return this.#groups;
  }

  /** The host's part of a training step's look-up, as `Embeddings.fetch`. */
  admit(batch: Batch, step: number, next?: Batch): void {
    this.#onHost(batch, (inputs) => this.embeddings.fetch(batch, step, inputs, next));
  }

  async makeRoom(): Promise<void> {
    await Promise.all(this.#groups.map(({ part, cache }) => cache.makeRoom(part.ids)));
  }

  /** Fills the network's inputs for the step. */
  pool(): void {
    for (const { part, cache } of this.#groups) this.poolGroup(part, part.ids, cache.fetch(part.ids));
  }

  /** The host's part of a look-up for scoring. It counts, admits and moves nothing. */
  find(batch: Batch, onFound: OnFound | undefined): void {
    this.#onHost(batch, (inputs) => this.embeddings.read(batch, inputs, onFound));
  }

  /** Fills the network's inputs for scoring. */
  read(batch: Batch, onFound: OnFound | undefined): void {
    this.find(batch, onFound);
    for (const { part, cache } of this.#groups) this.poolGroup(part, part.reading.held, cache.read(part.reading.held));
  }

  /** Fills one group's columns of the network's inputs, from the `weights` of a batch's `ids`. */
  poolGroup({ pooling }: GroupStep, ids: DistinctIds, weights: readonly Band[]): void {
    const { network } = this;
    for (const bags of pooling.bagsOf(ids)) {
      const input = network.input(this.#embeddingInputs[bags.input], ids.bags.rows);
      for (const piece of splitByBand(bags, weights, input))
        pool(network.memory, piece.bags, piece.values, piece.pooled);
    }
  }

  /** For each group, the gradients of this rank's batch, summed by key over its examples and the inputs. */
  sumGradients(): Band[][] {
    return this.#groups.map(({ part: { exchange, pooling }, cache }) => {
      const rows = exchange.asked.places.length;
      const sums = cache.clearedValues(rows);
      for (const bags of pooling.bagsOf(exchange.asked)) {
        const gradients = this.network.inputGradient(this.#embeddingInputs[bags.input]);
        for (const piece of splitByBand(bags, sums, gradients))
          this.#unpooling.add(piece.bags, piece.pooled, piece.values, rows);
      }
      return sums;
    });
  }

  /** Updates each embedding once, by its group's `sums`. A `verdict` can scale them further, or skip the update. */
  update(sums: readonly Band[][], at: UpdateStep, verdict: View | undefined): void {
    for (const [number, { part, cache }] of this.#groups.entries()) cache.update(part.ids, sums[number], at, verdict);
  }

  /** Brings the host's tables up to date, so that they can be saved. */
  async writeBack(): Promise<void> {
    for (const { cache } of this.#groups) await cache.writeBack();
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
    const weights = learning.map(({ exchange }) => exchange.asked.bags.lookups.length);
    const bytes = sum(learning.map(({ group }, at) => weights[at] * 4 * recordWords(group.store)));
    this.#groups = learning.map((part, at) => {
      const budget = (this.budgetMb * 2 ** 20 * weights[at]) / bytes;
      const cache = new DeviceCache(this.network.memory.gpu, part.group, budget, (needed) =>
        this.#warn(budget, needed),
      );
      part.group.cache = cache;
      return { part, cache };
    });
  }

  #warn(budget: number, needed: number): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    this.log(
      `Warning: embedding.device_mb = ${this.budgetMb} holds ${count(Math.floor(budget), "embedding")}, but one batch needs ${count(needed, "embedding")}, so it is exceeded; raise it, or use smaller batches.`,
    );
  }
}
