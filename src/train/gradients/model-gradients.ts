import type { Batch } from "../../data/loader/batch.js";
import type { Model } from "../../models/model.js";
import { retrievalOf } from "../../tasks/retrieval.js";
import type { GradientSource, StepGradients } from "./gradients.js";
import { LabelGradients } from "./labels.js";
import { RetrievalGradients } from "./retrieval.js";

/** The gradients of any model, from the source that suits its kind. */
export class ModelGradients implements GradientSource {
  /** The norm to clip them to, if any. */
  readonly maxNorm: number | undefined;
  #source: GradientSource | undefined;

  constructor(
    private readonly model: Model,
    clipNorm: number | undefined,
  ) {
    // The graph's losses are sums over its members, and a step clips as for one of them.
    this.maxNorm = clipNorm && clipNorm * Math.sqrt(model.spec.graph.members?.count ?? 1);
  }

  /** Call it when the model's assets may have changed. */
  beginPass(): void {
    this.#source = undefined;
  }

  lookUp(batch: Batch, step: number, next: Batch | undefined): StepGradients {
    const { model } = this;
    this.#source ??= retrievalOf(model.spec) ? new RetrievalGradients(model) : new LabelGradients(model);
    return this.#source.lookUp(batch, step, next);
  }
}
