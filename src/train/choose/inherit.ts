import { locate, openCheckpoint } from "../../checkpoint/locate.js";
import { mergeConfigs } from "../../config/read.js";
import { stated } from "../../config/resolve.js";
import type { Config } from "../../config/schema.js";
import { findColumn } from "../../data/schema.js";
import type { Kernels } from "../../kernels/kernels.js";

/** A warm start that describes no model takes the source's, which may have been chosen and be unknown to its user. */
export async function withSourceModel(given: Config, columns: readonly string[], kernels: Kernels): Promise<Config> {
  const start = given.checkpoint?.warm_start;
  const from = typeof start === "string" ? start : start?.from;
  // The warm start itself explains a path that is wrong.
  if (from === undefined || Object.keys(stated(given.model)).length > 0 || !(await locate(from).catch(() => undefined)))
    return given;
  const source = (await openCheckpoint(from, undefined, kernels)).manifest.model?.config;
  if (!source || source.model?.type === "custom") return given;
  const listed = Object.keys(given.features ?? {});
  const exists = (name: string): boolean => findColumn(columns, name) >= 0;
  const features = Object.entries(source.features ?? {}).filter(
    ([name, { column, type }]) => exists(column ?? name) && type !== "ignore" && findColumn(listed, name) < 0,
  );
  const { deep_features, wide_features, ...model } = source.model ?? {};
  const lists = { deep_features: deep_features?.filter(exists), wide_features: wide_features?.filter(exists) };
  const optimizer = given.optimizer === undefined ? source.optimizer : undefined;
  return mergeConfigs(
    { model: { ...model, ...stated(lists) }, features: Object.fromEntries(features), optimizer },
    given,
  );
}
