// A recommender's passes on a GPU, as in `RetrievalGradients`. On one rank, the vectors and their gradients never leave
// it. Several ranks exchange those of the items through the host.
import type { BackwardStep } from "../../backend/backend.js";
import type { GpuExecutable, TrainedOutput } from "../../backend/gpu/executable.js";
import { type PooledColumns, pool, Unpooling } from "../../backend/gpu/kernels/bags.js";
import { sampledSoftmax } from "../../backend/gpu/kernels/sampled-softmax.js";
import { HISTORY } from "../../models/retrieval/towers.js";
import type { DeviceKernels } from "../../native/device/kernels.js";
import type { SampledSoftmaxArgs } from "../../native/retrieval/sampled-softmax.js";
import { countingOffsets, packLookups } from "../../native/table/bags.js";
import type { ItemLists } from "../../retrieval/history-input.js";
import type { ItemShares } from "../../retrieval/item-shares.js";

/** What the softmax takes beside the vectors. */
export type SoftmaxExamples = Pick<
  SampledSoftmaxArgs,
  "dim" | "targets" | "weights" | "corrections" | "masked" | "maskRanges"
>;

const LOOKUPS = packLookups([{ table: 0, feature: 0 }]);

/** Each position is a bag of its one item. */
function bagsOf({ items, offsets }: ItemLists, dim: number): PooledColumns {
  const rows = offsets[offsets.length - 1];
  return { rows, offsets: countingOffsets(rows), inverse: items, lookups: LOOKUPS, from: 0, to: dim };
}

export class DeviceTowers {
  readonly #unpooling: Unpooling;

  constructor(
    private readonly network: GpuExecutable,
    private readonly queryOutput: string,
    kernels: DeviceKernels,
  ) {
    this.#unpooling = new Unpooling(network.memory, kernels);
  }

  /** Sets all gradients, and gives the loss. `histories` name rows among all the step's items. */
  async backward(
    at: BackwardStep,
    shares: ItemShares,
    histories: ItemLists | undefined,
    examples: SoftmaxExamples,
  ): Promise<number> {
    const { network, queryOutput } = this;
    const { memory } = network;
    const { dim } = examples;
    const ownItems = { rows: shares.rows, step: at.step, firstRow: shares.first };
    const item = shares.isWhole ? this.#runItems(ownItems) : await this.#gatherItems(ownItems, shares, dim);
    const bags = histories && bagsOf(histories, dim);
    if (histories) network.writeOffsets(HISTORY, histories.offsets);
    if (bags) pool(memory, bags, item.values, network.input(HISTORY, at.rows));
    const forward = network.runForward(queryOutput, at);
    if (forward) await forward;
    const query = network.trainedOutput(queryOutput, at.rows);
    memory.gpu.clear(item.gradient, shares.count * dim);
    const loss = network.profiled("loss", () =>
      sampledSoftmax(memory, {
        ...examples,
        queries: query.values,
        candidates: item.values,
        queryGradients: query.gradient,
        candidateGradients: item.gradient,
      }),
    );
    loss.catch(() => {}); // A later result may report the device's fault first.
    const backward = network.runBackward(queryOutput, at.rows);
    if (backward) await backward;
    if (bags) this.#unpooling.add(bags, network.inputGradient(HISTORY), item.gradient, shares.count);
    if (shares.isWhole) network.runBackward("item", shares.rows);
    else {
      const own = shares.sum(new Float32Array(await memory.gpu.read(item.gradient, shares.count * dim)));
      await network.backwardFrom("item", shares.rows, ({ values }) => values.set(own));
    }
    return loss;
  }

  #runItems(at: BackwardStep): TrainedOutput {
    this.network.runForward("item", at);
    return this.network.trainedOutput("item", at.rows);
  }

  /** Runs this rank's share of the items, and gives the vectors of all, with a place for their gradients. */
  async #gatherItems(at: BackwardStep, shares: ItemShares, dim: number): Promise<TrainedOutput> {
    const { memory } = this.network;
    const all = new Float32Array(shares.count * dim);
    await this.network.forwardForTraining("item", at, ({ values }) => shares.gather(values, all));
    const [values, gradient] = ["item vectors", "item gradients"].map((name) =>
      memory.scratch(name, shares.count, dim),
    );
    memory.gpu.write(values, all);
    return { values, gradient };
  }
}
