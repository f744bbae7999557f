// What a warm-started run inherits from the run that gives it its first weights.

import { locate } from "../../artifact/locate.js";
import { toList } from "../../base/arrays.js";
import { defined } from "../../base/objects.js";
import { openCheckpoint } from "../../checkpoint/open.js";
import { findColumn } from "../../data/column-names.js";
import { fittedSettings } from "../../features/schema.js";
import type { FeatureConfig } from "../../features/settings.js";
import { savedConfigOf } from "../saved-config.js";
import type { Config } from "../schema.js";

/** Adds what was fitted to the source's data, which its weights depend on. */
function withFitted(feature: FeatureConfig, { buckets, ...scale }: FeatureConfig = {}): FeatureConfig {
  return { ...feature, ...scale, ...(feature.buckets !== undefined && buckets !== undefined && { buckets }) };
}

/**
 * A warm start whose config has no `[model]` key takes the source's model, features and optimizers. Those may have
 * been chosen automatically, so the user need not know them. `columns` are those of the new training data.
 */
export async function inheritOnWarmStart(user: Config, columns: readonly string[]): Promise<Config> {
  const start = user.checkpoint?.warm_start;
  const from = typeof start === "string" ? start : start?.from;
  if (from === undefined || Object.keys(defined(user.model)).length > 0) return {};
  // Loading the weights explains a path that is wrong.
  if (!(await locate(from).catch(() => undefined))) return {};
  const checkpoint = await openCheckpoint(from);
  if (checkpoint.isPartial || checkpoint.model.config.model?.type === "custom") return {};
  const saved = checkpoint.model;
  const source = savedConfigOf(saved);
  const listed = Object.keys(user.features ?? {});
  const exists = (name: string): boolean => findColumn(columns, name) >= 0;
  const features = Object.entries(source.features ?? {}).filter(
    ([name, { column, type }]) => exists(column ?? name) && type !== "ignore" && findColumn(listed, name) < 0,
  );
  const { deep_features, wide_features, base_rates, ...model } = source.model ?? {};
  const sameLabels = toList(user.data?.label ?? source.data?.label).length === base_rates?.length;
  const lists = {
    base_rates: sameLabels ? base_rates : undefined,
    deep_features: deep_features?.filter(exists),
    wide_features: wide_features?.filter(exists),
  };
  const fitted = fittedSettings(saved.schema);
  return {
    model: { ...model, ...defined(lists) },
    features: Object.fromEntries(features.map(([name, feature]) => [name, withFitted(feature, fitted.get(name))])),
    optimizer: user.optimizer === undefined ? source.optimizer : undefined,
  };
}
