import type { GpuExecutable } from "../../backend/gpu/executable.js";
import { grown, sum } from "../../base/arrays.js";
import type { Batch } from "../../data/loader/batch.js";
import type { UpdateStep } from "../../optim/optimizer.js";
import type { OnFound } from "../distinct-ids.js";
import type { Exchange } from "../exchange/exchange.js";
import { type Band, readBands, writeBands } from "./bands.js";
import type { DeviceGroup, DeviceTables } from "./device-tables.js";

/**
 * `DeviceTables` on several ranks, each of which has the embeddings that it owns on its GPU. MPI cannot reach a WebGPU
 * buffer, so a step's distinct embeddings, and then their gradients, pass through the host and its `Exchange`.
 *
 * Every call waits for all groups' arrays before it exchanges any, so that all ranks take the groups in one order.
 */
export class RankTables {
  /** For each group, the gradients of the step's keys that this rank owns, summed over the ranks. */
  readonly #sums: Float32Array[] = [];

  constructor(
    private readonly network: GpuExecutable,
    private readonly tables: DeviceTables,
  ) {}

  /** Fills the network's inputs for a step whose ids have been admitted. */
  async pool(): Promise<void> {
    const { network, tables } = this;
    await tables.makeRoom();
    const exchanges = tables.groups.map(({ part }) => part.exchange);
    const held = network.profiled("table look-up", () => tables.groups.map(({ part, cache }) => cache.fetch(part.ids)));
    network.profiled("table look-up", await this.#deliver(exchanges, held));
  }

  /** For scoring. The function that it gives fills the network's inputs. */
  read(batch: Batch, onFound: OnFound | undefined): Promise<() => void> {
    const { tables } = this;
    tables.find(batch, onFound);
    const exchanges = tables.groups.map(({ part }) => part.reading);
    return this.#deliver(
      exchanges,
      tables.groups.map(({ part, cache }) => cache.read(part.reading.held)),
    );
  }

  /** Sums each embedding's gradients over the inputs and the global batch. */
  async sumGradients(): Promise<void> {
    const { network, tables } = this;
    const own = await this.#toHost(network.profiled("row update", () => tables.sumGradients()));
    const waits = tables.groups.map((group, at) => {
      this.#sums[at] = grown(this.#sums[at] ?? new Float32Array(0), heldFloats(group));
      return group.part.exchange.sum(own[at], this.#sums[at]);
    });
    for (const wait of waits) wait();
  }

  /** This rank's term of the summed gradients' squared norm. */
  squaredNorm(): number {
    const terms = this.tables.groups.map((group, at) => {
      const { isCopy, kernels } = group.part.group;
      return isCopy ? 0 : kernels.sumSquares({ values: this.#sums[at].subarray(0, heldFloats(group)) });
    });
    return sum(terms);
  }

  /** Updates each embedding once, by its summed gradient. */
  update(at: UpdateStep): void {
    const { network, tables } = this;
    const sums = tables.groups.map(({ part, cache }, number) =>
      writeBands(cache.memory, this.#sums[number], part.ids.places.length, part.pooling.width),
    );
    network.profiled("row update", () => tables.update(sums, at, undefined));
    // The GPU goes ahead while the host admits the next batch.
    network.memory.gpu.submit();
  }

  /** Takes each group's weights of the `held` keys, and gives the function that pools those of the `asked`. */
  async #deliver(exchanges: readonly Exchange[], held: readonly Band[][]): Promise<() => void> {
    const { tables } = this;
    const weights = await this.#toHost(held);
    const delivered = tables.groups.map(({ part, cache }, at) => {
      const { asked } = exchanges[at];
      return writeBands(cache.memory, exchanges[at].deliver(weights[at]), asked.places.length, part.pooling.width);
    });
    return () => {
      for (const [at, { part }] of tables.groups.entries()) tables.poolGroup(part, exchanges[at].asked, delivered[at]);
    };
  }

  #toHost(groups: readonly Band[][]): Promise<Float32Array[]> {
    return Promise.all(groups.map((bands) => readBands(this.network.memory.gpu, bands)));
  }
}

function heldFloats({ part }: DeviceGroup): number {
  return part.ids.places.length * part.pooling.width;
}
