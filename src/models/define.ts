import type { GraphBuilder } from "../graph/builder.js";
import type { Ops, Tensor } from "../graph/ops.js";
import type { ModelInputs } from "./inputs.js";
import type { ModelSetting, SettingValues } from "./settings.js";

export type SettingList = Record<string, ModelSetting>;

/** A model of the catalog. */
export interface CatalogModel<Name extends string = string, List extends SettingList = SettingList> {
  /** The value of `model.type`. */
  name: Name;
  /** The keys of `[model]` that it takes. Without `embedding_dim`, an embedding has a weight for each output. */
  settings: List;
  /** Whether it reads `inputs.wide` itself, so that every embedding ends in wide weights. */
  wide?: boolean;
  /** Whether it takes numbers only as buckets. */
  bucketsOnly?: boolean;
  /** Whether it is of no use without a sequence. */
  needsSequence?: boolean;
  /** Returns `inputs.outputWidth` values for each example. `apply` reaches the ops that the public `Ops` lacks. */
  build(ops: Ops & Pick<GraphBuilder, "apply">, inputs: ModelInputs, settings: SettingValues<List>): Tensor;
}

export function defineModel<const Name extends string, List extends SettingList>(
  model: CatalogModel<Name, List>,
): CatalogModel<Name, List> {
  return model;
}
