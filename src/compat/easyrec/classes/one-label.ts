// The classes with one label, whose groups have fixed names.
import { z } from "zod";
import { whole, width } from "../../../base/setting-types.js";
import { protoBool } from "../block.js";
import type { ModelReader } from "../model-reader.js";
import type { ClassReader } from "./class.js";

export const dlrm: ClassReader = (reader) => {
  const { own } = reader;
  reader.group("dense", "dense");
  reader.group("sparse", "quantiles");
  const shape = { bottom: reader.dnn(own, "bot_dnn"), hidden: reader.dnn(own, "top_dnn") };
  if (own.value("arch_interaction_op", z.enum(["dot", "cat"])) === "cat")
    return { model: { type: "dcnv2", cross_layers: 0, ...shape } };
  own.remark("", "the top layers see the embeddings' dot products, where EasyRec's see the embeddings too");
  own.accept("arch_interaction_itself", false, "a feature is multiplied only with the others");
  if (!own.value("arch_with_dense_feature", protoBool))
    own.remark(
      "arch_with_dense_feature",
      "the top layers always see the bottom's output, which EasyRec's by default do not",
    );
  return { model: { type: "dlrm", ...shape } };
};

function finalLayers(reader: ModelReader): number[] | undefined {
  const units = reader.dnn(reader.own, "final_dnn");
  return units.length > 0 ? units : undefined;
}

export function wideAnd(type: "deepfm" | "widedeep"): ClassReader {
  return (reader) => {
    const { own } = reader;
    own.accept("wide_output_dim", 1, "an id has one wide weight for each output");
    own.leave("wide_regularization", "EasyRec does not use it either");
    const wide = reader.group("wide", "buckets");
    reader.group("deep", "buckets");
    return { model: { type, hidden: reader.dnn(own, "dnn"), final_hidden: finalLayers(reader) }, wide };
  };
}

export const dcn: ClassReader = (reader) => {
  const [deep, cross] = ["deep_tower", "cross_tower"].map((key) => reader.own.block(key));
  reader.group("all", "either");
  for (const tower of [deep, cross]) tower.accept("input", "all", 'both towers read the group "all"');
  const cross_layers = cross.value("cross_num", whole(0, 32)) ?? 3;
  return { model: { type: "dcn", hidden: reader.dnn(deep, "dnn"), cross_layers, final_hidden: finalLayers(reader) } };
};

export const fm: ClassReader = (reader) => {
  const wide = reader.group("wide", "buckets");
  reader.group("deep", "buckets");
  return { model: { type: "fm" }, wide };
};

export const autoint: ClassReader = (reader) => {
  const { own } = reader;
  const { block, candidates } = reader.group("all", "buckets");
  if (candidates.length > 0) block.remark("sequence_features.need_key_feature", "a key is one field, and not two");
  return {
    model: {
      type: "autoint",
      heads: own.value("multi_head_num", whole(1, 64)) ?? 1,
      head_dim: own.value("multi_head_size", width) ?? own.refuse("multi_head_size", "is missing; add it"),
      attention_layers: own.value("interacting_layer_num", whole(1, 8)) ?? 1,
    },
  };
};
