import type { ModelSettings } from "../config/schema.js";
import type { GraphBuilder, Tensor } from "../graph/graph.js";

export interface ModelInputs {
  /** The transformed numbers. */
  dense: Tensor;
  /** Each id feature's pooled row, side by side. */
  embeddings: Tensor;
  /** Each id feature's pooled wide weight. It has no columns unless the model asks for them. */
  wide: Tensor;
  /** The width of each id feature in `embeddings`. */
  dims: number[];
  labelCount: number;
}

export interface ModelDefinition {
  /** Whether numbers are bucketed into ids, and every row has a wide weight. */
  wide: boolean;
  /** Returns a logit for each label. */
  build(graph: GraphBuilder, inputs: ModelInputs, settings: ModelSettings): Tensor;
}
