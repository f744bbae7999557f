import type { ModelSettings } from "../config/schema.js";
import type { Ops, Tensor } from "../graph/ops.js";

export interface ModelInputs {
  /** The transformed numbers that are not in buckets. */
  dense: Tensor;
  /** Each id feature's pooled row, side by side. */
  embeddings: Tensor;
  /** The name and the width of each id feature in `embeddings`. */
  names: string[];
  dims: number[];
  /** Each id feature's pooled wide weights, one for each label. It has no columns unless the model asks for them. */
  wide: Tensor;
  labelCount: number;
}

/** A model: the graph from features to logits. */
export interface ModelDefinition {
  /** Whether every row of every table ends in wide weights. Default false. */
  wide?: boolean;
  /** Returns a logit for each label. It runs once, before the first step; the graph is saved with the model. */
  build(ops: Ops, inputs: ModelInputs, settings: ModelSettings): Tensor;
}
