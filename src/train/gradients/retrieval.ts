// The gradients of a recommender. The step's items go through the item tower, and their vectors are both the histories
// that the query tower reads and the candidates of the softmax. The gradients then go back the same way.

import { grown } from "../../base/arrays.js";
import { gatherWords, reduce } from "../../cluster/values.js";
import { Interactions } from "../../data/interactions/interactions.js";
import { emptyBatch } from "../../data/loader/batch.js";
import { tracksRecency } from "../../embedding/settings.js";
import { tableUses } from "../../features/schema.js";
import { EntityEncoder } from "../../features/towers/entity-encoder.js";
import { ownIdFeature } from "../../features/towers/own-id.js";
import { towerSchema } from "../../features/towers/tower-schema.js";
import { pooledInputNames, writeDense } from "../../models/forward.js";
import type { Model } from "../../models/model.js";
import { denseInputOf, NEXT } from "../../models/retrieval/towers.js";
import { deriveSeed, randomWord } from "../../native/hash.js";
import type { Examples, RetrievalBatch } from "../../retrieval/examples.js";
import { HistoryInput, type ItemLists } from "../../retrieval/history-input.js";
import { ItemShares } from "../../retrieval/item-shares.js";
import { endOfPass } from "../../retrieval/pass-time.js";
import { StepItems } from "../../retrieval/step-items.js";
import { TowerBatches } from "../../retrieval/tower-batches.js";
import { type RetrievalSpec, retrievalOf } from "../../tasks/retrieval.js";
import { DeviceTowers, type SoftmaxExamples } from "./device-towers.js";
import type { GradientSource, StepGradients } from "./gradients.js";

/** A step's examples, with each item as its place among the step's items. */
interface PlacedExamples extends Pick<Examples, "histories" | "targets"> {
  /** They give the mean over the global batch. */
  weights: Float32Array;
}

/** For each row, the range of its history among all the histories' items. */
function rangesOf({ offsets }: ItemLists): Int32Array {
  return new Int32Array(2 * (offsets.length - 1)).map((_, at) => offsets[Math.ceil(at / 2)]);
}

/** It holds for the catalogue and the events that the model has when it is made. */
export class RetrievalGradients implements GradientSource {
  readonly #task: RetrievalSpec;
  readonly #queryOutput: string;
  readonly #pooledInputs: string[];
  readonly #items: StepItems;
  readonly #encoder: EntityEncoder;
  readonly #batches: TowerBatches;
  readonly #history: HistoryInput | undefined;
  readonly #onDevice: DeviceTowers | undefined;
  readonly #latestSeconds: number;
  /** Hiding an item's id would leave nothing of one that has no other features. */
  readonly #hidesItemIds: boolean;
  readonly #itemBatch = emptyBatch();
  readonly #joined = emptyBatch();
  /** `[the step's items, dim]`, and `[targets, dim]`. */
  #vectors = new Float32Array(0);
  #itemGradients = new Float32Array(0);
  #queryGradients = new Float32Array(0);

  constructor(private readonly model: Model) {
    const { spec, network, assets, kernels } = model;
    const { schema } = spec;
    const interactions = new Interactions(schema, assets, kernels);
    this.#task = retrievalOf(spec) as RetrievalSpec;
    this.#queryOutput = NEXT in spec.graph.outputs ? NEXT : "query";
    this.#pooledInputs = pooledInputNames(network);
    const idTable = tableUses(schema).find(({ name }) => name === ownIdFeature(schema, "item"))?.table;
    // Drawing an item counts as seeing it, so a table could never evict one that is always drawn.
    const evicts = spec.tables.some((table) => table.name === idTable && tracksRecency(table));
    this.#items = new StepItems(interactions, this.#task.negatives, evicts);
    this.#encoder = new EntityEncoder(schema, "item", interactions, assets, kernels);
    this.#batches = new TowerBatches(schema);
    this.#history = this.#task.historyLength > 0 ? new HistoryInput(network, this.#task.dim, kernels) : undefined;
    this.#onDevice = model.device && new DeviceTowers(model.device.network, this.#queryOutput, kernels);
    this.#latestSeconds = schema.timestamp === undefined ? 0 : endOfPass(interactions);
    this.#hidesItemIds = towerSchema(schema, "item").features.length > 1;
  }

  lookUp(batch: RetrievalBatch, step: number): StepGradients {
    const { cluster, spec } = this.model;
    const { histories, targets, weights, replayed: ownReplayed } = batch.examples;
    const ownTargets = targets.reduce((count, item) => count + Number(item >= 0), 0);
    const [allTargets, replayed] = reduce(cluster, "sum", [ownTargets, ownReplayed]);
    const [globalTargets, globalHistories] = [targets, histories.items].map((own) => gatherWords(cluster, own).all);
    const stepItems = this.#items;
    stepItems.choose(
      { targets: globalTargets, histories: globalHistories, replayed },
      deriveSeed(spec.seed, "negatives", step),
    );
    const shares = new ItemShares(cluster, stepItems.items.length, this.#task.dim);
    this.#fetch(batch, stepItems.items.subarray(shares.first, shares.first + shares.rows), step);
    const placed = {
      histories: { items: stepItems.rowsOf(histories.items), offsets: histories.offsets },
      targets: stepItems.rowsOf(targets),
    };
    return {
      rows: this.#joined.rows,
      share: ownTargets / allTargets,
      backward: async (scale) => {
        const factor = scale / (Math.max(1, allTargets) * (spec.schema.meanWeight ?? 1));
        const examples = { ...placed, weights: weights.map((weight) => weight * factor) };
        return (await this.#backward(batch, examples, shares, step)) / scale;
      },
    };
  }

  /** Writes both towers' features to the network. `items` are this rank's. */
  #fetch(batch: RetrievalBatch, items: Int32Array, step: number): void {
    const { network, spec } = this.model;
    const joined = this.#joined;
    const stream = deriveSeed(spec.seed, "hidden ids", step);
    const isHidden = (counter: number): boolean => randomWord(stream, counter) < this.#task.idDropout * 2 ** 32;
    this.#encoder.encode(items, this.#itemBatch);
    this.#batches.join(
      {
        // Negative counters keep the queries' draws apart from the items'.
        query: { batch, hidesId: (row) => isHidden(-1 - batch.firstRow - row) },
        item: { batch: this.#itemBatch, hidesId: this.#hidesItemIds ? (row) => isHidden(items[row]) : undefined },
      },
      joined,
    );
    // A pass's events are learned in any order, so for eviction they all happen at its end.
    joined.times = grown(joined.times, joined.rows).fill(this.#latestSeconds);
    this.model.lookUp(this.#pooledInputs, joined, step);
    writeDense(network, [denseInputOf("query")], batch);
    writeDense(network, [denseInputOf("item")], this.#itemBatch);
  }

  async #backward(batch: RetrievalBatch, examples: PlacedExamples, shares: ItemShares, step: number): Promise<number> {
    const { network } = this.model;
    const { rows, firstRow } = batch;
    if (this.#onDevice) {
      const histories = this.#history && examples.histories;
      return this.#onDevice.backward({ rows, step, firstRow }, shares, histories, this.#softmaxExamples(examples));
    }
    const floats = this.#items.items.length * this.#task.dim;
    this.#vectors = grown(this.#vectors, floats);
    this.#itemGradients = grown(this.#itemGradients, floats);
    this.#queryGradients = grown(this.#queryGradients, examples.targets.length * this.#task.dim);
    const [vectors, gradients] = [this.#vectors.subarray(0, floats), this.#itemGradients.subarray(0, floats)];

    await network.forwardForTraining("item", { rows: shares.rows, step, firstRow: shares.first }, ({ values }) =>
      shares.gather(values, vectors),
    );
    this.#history?.write(examples.histories, vectors);
    const loss = await network.forwardForTraining(this.#queryOutput, { rows, step, firstRow }, ({ values }) =>
      this.#softmax(values, examples, vectors, gradients),
    );
    await network.backwardFrom(this.#queryOutput, rows, ({ values }) =>
      values.set(this.#queryGradients.subarray(0, values.length)),
    );
    await this.#history?.addGradients(examples.histories, gradients);
    const own = shares.sum(gradients);
    await network.backwardFrom("item", shares.rows, ({ values }) => values.set(own));
    return loss;
  }

  #softmaxExamples({ histories, targets, weights }: PlacedExamples): SoftmaxExamples {
    const { spec } = this.model;
    const { candidates, corrections } = this.#items;
    return {
      dim: this.#task.dim,
      targets,
      weights,
      corrections: corrections.subarray(0, candidates),
      // Where events have no order, the user's other items are right answers too.
      masked: histories.items,
      maskRanges: spec.schema.timestamp === undefined ? rangesOf(histories) : new Int32Array(2 * targets.length),
    };
  }

  /** Sets the gradients of the queries and of all the step's items, and returns the loss. */
  #softmax(queries: Float32Array, examples: PlacedExamples, vectors: Float32Array, gradients: Float32Array): number {
    const { kernels, spec, network } = this.model;
    const { dim } = this.#task;
    const { candidates } = this.#items;
    gradients.fill(0, candidates * dim);
    const began = performance.now();
    const loss = kernels.sampledSoftmax({
      ...this.#softmaxExamples(examples),
      queries,
      candidates: vectors.subarray(0, candidates * dim),
      queryGradients: this.#queryGradients.subarray(0, queries.length),
      candidateGradients: gradients.subarray(0, candidates * dim),
      mixed: spec.mixedPrecision && kernels.multipliesBf16,
    });
    const seconds = network.secondsByOp;
    seconds?.set("loss", (seconds.get("loss") ?? 0) + (performance.now() - began) / 1000);
    return loss;
  }
}
