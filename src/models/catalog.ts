import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { count, quote, suggest } from "../base/words.js";
import type { ModelSettings } from "../config/schema.js";
import { findColumn } from "../data/column-names.js";
import { denseCount, type Schema, tableUses } from "../features/schema.js";
import { GraphBuilder } from "../graph/builder.js";
import type { Graph } from "../graph/graph.js";
import { binaryCrossEntropy } from "../graph/ops/losses/binary-cross-entropy.js";
import type { Ops, Tensor } from "../graph/ops.js";
import { dcn } from "./dcn.js";
import { dcnv2 } from "./dcnv2.js";
import { deepfm } from "./deepfm.js";
import type { ModelDefinition } from "./definition.js";
import { dlrm } from "./dlrm.js";
import { finalmlp } from "./finalmlp.js";
import { lr } from "./lr.js";
import { mmoe } from "./mmoe.js";
import { ple } from "./ple.js";
import { widedeep } from "./widedeep.js";

const MODELS: Record<Exclude<ModelSettings["type"], "custom">, ModelDefinition> = {
  dlrm,
  dcnv2,
  widedeep,
  mmoe,
  ple,
  deepfm,
  dcn,
  finalmlp,
  lr,
};

/** The numbers of the id features that a key lists; all, if it is not set. */
function listedFeatures(key: string, listed: readonly string[] | undefined, names: string[]): number[] {
  const found = listed?.map((name) => {
    const at = findColumn(names, name);
    if (at < 0)
      throw new InputError(`model.${key} names ${quote(name)}, which is no id feature; ${suggest(name, names)}`);
    return at;
  });
  return [...names.keys()].filter((at) => found?.includes(at) ?? true);
}

function pickFeatures(ops: Ops, input: Tensor, widths: number[], picked: number[]): Tensor {
  if (picked.length === widths.length) return input;
  return ops.concat(...picked.map((at) => ops.slice(input, sum(widths.slice(0, at)), widths[at])));
}

export interface GraphOptions {
  /** The user's own model. */
  definition?: ModelDefinition;
  /** The share of negative rows that the data kept. */
  negativeRate?: number;
}

export function buildGraph(schema: Schema, settings: ModelSettings, options: GraphOptions = {}): Graph {
  const definition = settings.type === "custom" ? options.definition : MODELS[settings.type];
  if (!definition)
    throw new InputError(
      'model.type is "custom", which needs its definition; pass it to train() as the option `model`',
    );
  const uses = tableUses(schema);
  if (schema.features.length === 0) {
    throw new InputError("no column is left to learn from; check the delimiter, or give a column a type in [features]");
  }
  const [names, dims] = [uses.map((use) => use.name), uses.map((use) => use.dim)];
  const labelCount = schema.labels.length;
  const wideDims = uses.map(() => (definition.wide || settings.wide ? labelCount : 0));
  const ops = new GraphBuilder(settings.dropout);
  const dense = ops.input("dense", denseCount(schema), { kind: "dense" });
  const rows = ops.input("embeddings", sum(dims), { kind: "embeddings", features: names, part: "embedding" });
  const wide = ops.input("wide", sum(wideDims), {
    kind: "embeddings",
    features: sum(wideDims) > 0 ? names : [],
    part: "wide",
  });
  const deep = listedFeatures("deep_features", settings.deep_features, names);
  const inputs = {
    dense,
    embeddings: pickFeatures(ops, rows, dims, deep),
    names: deep.map((at) => names[at]),
    dims: deep.map((at) => dims[at]),
    wide: pickFeatures(ops, wide, wideDims, listedFeatures("wide_features", settings.wide_features, names)),
    labelCount,
  };
  const logits = definition.build(ops, inputs, settings);
  if (logits.width !== labelCount) {
    throw new InputError(
      `the model gives ${count(logits.width, "logit")} for ${count(labelCount, "label")}; end it with ops.linear(name, x, labelCount)`,
    );
  }
  const whole = settings.wide && !definition.wide ? ops.add(logits, ops.sum(inputs.wide, labelCount)) : logits;
  const rates = settings.base_rates;
  if (rates && rates.length !== labelCount)
    throw new InputError(
      `model.base_rates has ${count(rates.length, "rate")} for ${count(labelCount, "label")}; give one for each`,
    );
  const start = rates?.map((rate) => ops.constant(Math.log(rate / (1 - rate)), 1));
  const trained = start ? ops.add(whole, ops.concat(...start)) : whole;
  // Keeping a share r of the negatives multiplies the odds by 1/r.
  const offset = Math.log(options.negativeRate ?? 1);
  const scores = offset === 0 ? trained : ops.add(trained, ops.constant(offset, labelCount));
  const labels = ops.input("labels", labelCount, { kind: "labels" });
  const weights = ops.input("loss_weights", labelCount, { kind: "lossWeights" });
  return ops.build({
    outputs: { predictions: ops.sigmoid(scores), scores, training_scores: trained },
    losses: { binary: ops.apply(binaryCrossEntropy, [trained, labels, weights], {}) },
  });
}
