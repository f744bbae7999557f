import type { StoredTensor } from "../artifact/safetensors.js";
import type { Executable } from "../backend/backend.js";
import { InputError } from "../base/errors.js";
import { ALONE } from "../cluster/alone.js";
import type { Communicator } from "../cluster/communicator.js";
import type { Batch } from "../data/loader/batch.js";
import { hasEmbedding, type IdBatch, type OnFound } from "../embedding/distinct-ids.js";
import { lookupFeatures, type Schema } from "../features/schema.js";
import { type EmbeddingReader, forward, sequenceLookups } from "../models/forward.js";
import type { Model } from "../models/model.js";
import { type Aliases, replaceAliases } from "../models/other-spellings.js";
import type { ModelDescription } from "../models/spec.js";
import type { Task } from "../tasks/task.js";
import { tasksOf, totalWidth } from "../tasks/tasks.js";

/** Where a scorer's embeddings come from: a model's live tables, or an export's files, bucket or Redis. */
export interface EmbeddingSource {
  /**
   * Gets the batch's embeddings, and calls `use` while they are valid. The network then has the weights that go with
   * them. Several calls may be under way.
   */
  withEmbeddings<T>(batch: Batch, use: (embeddings: EmbeddingReader) => Promise<T>, onFound?: OnFound): Promise<T>;
  /** Only tells which of the ids have an embedding. */
  find(batch: IdBatch, onFound: OnFound): void | Promise<void>;
}

/** `training_scores` leave out the correction for sampled negatives, as held-out training rows were sampled too. */
export type ScoresName = "scores" | "training_scores";

const PREDICTIONS_FOR = { scores: "predictions", training_scores: "training_predictions" } as const;

/** Both are `[examples, scorer.width]`, with each task's columns in the order of the labels. */
export interface BatchOutputs {
  /** What metrics take. */
  scores: Float32Array;
  /** Probabilities, or values in the label's own unit. */
  predictions: Float32Array;
}

/** A network and a source of embeddings. Every kind of model is scored through this, by training's forward pass. */
export class Scorer {
  readonly schema: Schema;
  readonly tasks: Task[];
  /** The outputs for one example. */
  readonly width: number;
  /** Ids that are replaced in a batch before it is scored. */
  aliases: Aliases = new Map();
  readonly #sequences: Map<string, number>;

  constructor(
    readonly description: ModelDescription,
    private readonly network: Executable,
    private readonly source: EmbeddingSource,
    /** All its ranks make each call, each with its part of the global batch. */
    readonly cluster: Communicator = ALONE,
  ) {
    this.schema = description.schema;
    this.tasks = tasksOf(description.tasks);
    this.width = totalWidth(this.tasks);
    this.#sequences = sequenceLookups(network, this.schema);
  }

  /** Scores with a model's live tables, as they are at each call. */
  static of(model: Model): Scorer {
    const { spec, network, embeddings, cluster } = model;
    const source: EmbeddingSource = {
      withEmbeddings: (batch, use, onFound) => model.withEmbeddings(batch, use, onFound),
      find: (batch, onFound) => embeddings.find(batch, onFound),
    };
    return new Scorer(spec, network, source, cluster);
  }

  /**
   * The arrays are the caller's to keep. Throws a RowsUnavailableError if an export's embeddings cannot be read.
   * Either all ranks give `onFound`, or none.
   */
  async score(batch: Batch, scoresName: ScoresName = "scores", onFound?: OnFound): Promise<BatchOutputs> {
    replaceAliases(batch, this.aliases);
    const [scores, predictions] = await this.source.withEmbeddings(
      batch,
      (embeddings) =>
        forward(this.network, this.#sequences, embeddings, batch, [scoresName, PREDICTIONS_FOR[scoresName]]),
      onFound,
    );
    return { scores, predictions };
  }

  async find(batch: IdBatch, onFound: OnFound): Promise<void> {
    await this.source.find(batch, onFound);
  }

  /** For each id, 1 if the table of this look-up has an embedding for it. */
  async holds(lookup: number, ids: Int32Array): Promise<Uint8Array> {
    const offsets = new Int32Array(lookupFeatures(this.schema).length + 1).fill(ids.length / 2, lookup + 1);
    const isHeld = new Uint8Array(ids.length / 2);
    await this.find({ rows: 1, ids, offsets }, ({ places, bags }) => {
      if (places.length > 0)
        for (const at of isHeld.keys()) isHeld[at] = Number(hasEmbedding(places[bags.inverse[at]]));
    });
    return isHeld;
  }

  /** The first example with an output that is not finite, or -1. An infinite logit has a finite probability. */
  firstNonFinite({ scores, predictions }: BatchOutputs): number {
    for (let at = 0; at < scores.length; at++)
      if (!Number.isFinite(scores[at] + predictions[at])) return Math.floor(at / this.width);
    return -1;
  }
}

/** Changes nothing unless every parameter is there. `path` names the tensors' place in a message. */
export function loadWeights(network: Executable, tensors: ReadonlyMap<string, StoredTensor>, path: string): void {
  const lacking = network.parameters.find(({ name, size }) => tensors.get(name)?.data.length !== size);
  if (lacking) throw new InputError(`${path} lacks the tensor ${lacking.name}; use another version of the model`);
  for (const { name } of network.parameters) network.writeParameter(name, (tensors.get(name) as StoredTensor).data);
}
