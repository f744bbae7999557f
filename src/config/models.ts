// Each model's settings, and their defaults.

import { defined } from "../base/objects.js";
import type { Config, ModelSettings } from "./schema.js";

interface ModelTraits {
  /** The keys that it reads, beside `type`. */
  keys: (keyof ModelSettings)[];
  defaults?: Partial<ModelSettings>;
  /** Whether it takes numbers only as buckets. */
  bucketsOnly?: boolean;
}

const LAYERED = ["embedding_dim", "hidden", "dropout", "wide_features", "deep_features", "base_rates"] as const;
const DEEP = [...LAYERED, "wide"] as const;
const WIDE = [...LAYERED, "final_hidden"] as const;
const TOWERS = { hidden: [32] };

export const MODEL_TRAITS: Record<ModelSettings["type"], ModelTraits> = {
  dlrm: { keys: [...DEEP, "bottom"] },
  dcnv2: { keys: [...DEEP, "bottom", "cross_layers", "cross_rank"] },
  widedeep: { keys: [...WIDE], defaults: { embedding_dim: 8 }, bucketsOnly: true },
  mmoe: { keys: [...DEEP, "experts", "expert_hidden"], defaults: TOWERS },
  ple: { keys: [...DEEP, "experts", "expert_hidden", "task_experts", "levels"], defaults: { ...TOWERS, experts: 2 } },
  deepfm: { keys: [...WIDE], defaults: { embedding_dim: 8 }, bucketsOnly: true },
  dcn: { keys: [...DEEP, "cross_layers", "final_hidden"] },
  finalmlp: { keys: [...DEEP, "second_hidden", "heads"] },
  lr: { keys: ["base_rates"], bucketsOnly: true },
  custom: { keys: [...DEEP] },
};

export function resolveModel(given: Config["model"] = {}, labelCount = 1): ModelSettings {
  const type = given.type ?? "dcnv2";
  const { defaults } = MODEL_TRAITS[type];
  const dim = type === "lr" ? labelCount : (given.embedding_dim ?? defaults?.embedding_dim ?? 16);
  return {
    type,
    bottom: [64, dim],
    hidden: [256, 128],
    cross_layers: 2,
    cross_rank: 32,
    final_hidden: [],
    second_hidden: [128],
    heads: 4,
    experts: 4,
    expert_hidden: [64, 32],
    task_experts: 1,
    levels: 2,
    dropout: 0,
    wide: type === "widedeep" || type === "deepfm",
    ...defaults,
    ...defined(given),
    embedding_dim: dim,
  };
}
