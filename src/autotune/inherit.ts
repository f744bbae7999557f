import { locate } from "../artifact/locate.js";
import { toList } from "../base/arrays.js";
import { defined } from "../base/objects.js";
import { openCheckpoint } from "../checkpoint/open.js";
import { mergeConfigs } from "../config/read.js";
import type { Config } from "../config/schema.js";
import { findColumn } from "../data/column-names.js";
import { fittedSettings } from "../features/schema.js";
import type { FeatureConfig } from "../features/settings.js";

/** With what was fitted to the source's data, which its weights depend on. */
function withFitted(feature: FeatureConfig, { buckets, ...scale }: FeatureConfig = {}): FeatureConfig {
  return { ...feature, ...scale, ...(feature.buckets !== undefined && buckets !== undefined && { buckets }) };
}

/** A warm start that describes no model takes the source's, which may have been chosen and be unknown to its user. */
export async function withSourceModel(given: Config, columns: readonly string[]): Promise<Config> {
  const start = given.checkpoint?.warm_start;
  const from = typeof start === "string" ? start : start?.from;
  // The warm start itself explains a path that is wrong.
  if (
    from === undefined ||
    Object.keys(defined(given.model)).length > 0 ||
    !(await locate(from).catch(() => undefined))
  )
    return given;
  const checkpoint = await openCheckpoint(from);
  if (checkpoint.isPartial) return given;
  const { config, schema } = checkpoint.model;
  const source = config as Config | undefined;
  if (!source || !schema || source.model?.type === "custom") return given;
  const listed = Object.keys(given.features ?? {});
  const exists = (name: string): boolean => findColumn(columns, name) >= 0;
  const features = Object.entries(source.features ?? {}).filter(
    ([name, { column, type }]) => exists(column ?? name) && type !== "ignore" && findColumn(listed, name) < 0,
  );
  const { deep_features, wide_features, base_rates, ...model } = source.model ?? {};
  const sameLabels = toList(given.data?.label ?? source.data?.label).length === base_rates?.length;
  const lists = {
    base_rates: sameLabels ? base_rates : undefined,
    deep_features: deep_features?.filter(exists),
    wide_features: wide_features?.filter(exists),
  };
  const fitted = fittedSettings(schema);
  const optimizer = given.optimizer === undefined ? source.optimizer : undefined;
  return mergeConfigs(
    {
      model: { ...model, ...defined(lists) },
      features: Object.fromEntries(features.map(([name, feature]) => [name, withFitted(feature, fitted.get(name))])),
      optimizer,
    },
    given,
  );
}
