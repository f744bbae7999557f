// A recommender's passes on a GPU: as in `RetrievalGradients`, but the vectors and their gradients never leave it.
import type { BackwardStep } from "../../backend/backend.js";
import type { GpuExecutable } from "../../backend/gpu/executable.js";
import { type PooledColumns, pool, Unpooling } from "../../backend/gpu/kernels/bags.js";
import { sampledSoftmax } from "../../backend/gpu/kernels/sampled-softmax.js";
import { HISTORY } from "../../models/retrieval/towers.js";
import type { DeviceKernels } from "../../native/device/kernels.js";
import type { SampledSoftmaxArgs } from "../../native/retrieval/sampled-softmax.js";
import { countingOffsets, packLookups } from "../../native/table/bags.js";
import type { ItemLists } from "../../retrieval/history-input.js";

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

  /** Sets all gradients, and gives the loss. `histories` name rows among the step's `items`. */
  backward(
    at: BackwardStep,
    items: number,
    histories: ItemLists | undefined,
    examples: SoftmaxExamples,
  ): Promise<number> {
    const { network, queryOutput } = this;
    const { memory } = network;
    const item = network.runForward("item", { rows: items, step: at.step, firstRow: 0 });
    const bags = histories && bagsOf(histories, examples.dim);
    if (histories) network.writeOffsets(HISTORY, histories.offsets);
    if (bags) pool(memory, bags, item.values, network.input(HISTORY, at.rows));
    const query = network.runForward(queryOutput, at);
    memory.gpu.clear(item.gradient, items * examples.dim);
    const loss = network.profiled("loss", () =>
      sampledSoftmax(memory, {
        ...examples,
        queries: query.values,
        candidates: item.values,
        queryGradients: query.gradient,
        candidateGradients: item.gradient,
      }),
    );
    network.runBackward(queryOutput, at.rows);
    if (bags) this.#unpooling.add(bags, network.inputGradient(HISTORY), item.gradient, items);
    network.runBackward("item", items);
    return loss;
  }
}
