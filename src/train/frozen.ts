// What a resumed run takes from its checkpoint, and what it may not change.

import { isDeepStrictEqual } from "node:util";
import { toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { keyPath } from "../base/words.js";
import type { Pass } from "../checkpoint/progress.js";
import { MODEL_TRAITS, resolveModel } from "../config/models.js";
import { mergeConfigs } from "../config/read.js";
import type { Config } from "../config/schema.js";
import { findColumn, foldName } from "../data/column-names.js";
import { evictsByDataTime, resolveTables } from "../embedding/settings.js";
import { tableUses } from "../features/schema.js";
import type { FeatureConfig } from "../features/settings.js";
import type { ModelDescription } from "../models/spec.js";
import { resolveOptimizers } from "../optim/settings.js";

export type SavedRun = ModelDescription & { config: Config };

type Pair = [path: string[], before: unknown, now: unknown];

function featurePairs(given: Config, { config, schema }: SavedRun): Pair[] {
  const saved = Object.entries(config.features ?? {});
  return Object.entries(given.features ?? {}).flatMap(([key, feature]) => {
    const [name, before] = saved[
      findColumn(
        saved.map(([one]) => one),
        key,
      )
    ] ?? [key, { type: "ignore" }];
    const { table, dim, pooling } = tableUses(schema).find((use) => use.name === name) ?? {};
    const whole: FeatureConfig = { table, dim, pooling, encoding: "auto", ...before };
    // The other keys of an ignored column are not saved, and change nothing.
    const compared = before.type === "ignore" ? { type: feature.type } : feature;
    return Object.entries(defined(compared)).map(
      ([field, now]): Pair => [["features", key, field], whole[field as keyof FeatureConfig], now],
    );
  });
}

function describeEviction(config: Config): string {
  return evictsByDataTime(config.embedding) ? "by the data's time" : "not by the data's time";
}

function frozenPairs(given: Config, merged: Config, spec: SavedRun, midPass: boolean): Pair[] {
  const { config, schema } = spec;
  const fields = (section: "train" | "data", keys: string[]): Pair[] => {
    const [before, now]: Record<string, unknown>[] = [config[section] ?? {}, merged[section] ?? {}];
    return keys.map((key) => [[section, key], before[key], now[key]]);
  };
  const [model, modelNow] = [config, merged].map((one) => resolveModel(one.model));
  const optimizers = [config, merged].map(({ optimizer }) => resolveOptimizers(optimizer));
  const tables = [...new Set(tableUses(schema).map((use) => use.table))];
  const precisions = [config, merged].map(({ embedding }) =>
    resolveTables(tables, embedding, "").map(({ bf16 }) => (bf16 ? "bf16" : "f32")),
  );
  const sameName = (name: string): string => schema.header[findColumn(schema.header, name)] ?? foldName(name);
  return [
    ...(["type", ...MODEL_TRAITS[model.type].keys] as const).map(
      (key): Pair => [["model", key], model[key], modelNow[key]],
    ),
    ...fields("train", ["batch_size", "seed", ...(midPass ? ["holdout"] : [])]),
    ...fields("data", ["positive", "negative_sample_rate", ...(midPass ? ["shuffle_rows"] : [])]),
    // Eviction by the data's time keeps blocks in order, so the saved position would mean other rows.
    ...(midPass &&
    config.data?.shuffle_rows &&
    evictsByDataTime(config.embedding) !== evictsByDataTime(merged.embedding)
      ? [[["embedding", "eviction_threshold"], ...[config, merged].map(describeEviction)] as Pair]
      : []),
    [["data", "label"], schema.labels.map(({ name }) => name), toList(merged.data?.label).map(sameName)],
    ...(["timestamp", "weight", "group"] as const).map((key): Pair => {
      const name = merged.data?.[key];
      return [["data", key], schema[key], name && sameName(name)];
    }),
    ...(["dense", "sparse", "wide"] as const).map(
      (role): Pair => [["optimizer", role, "name"], optimizers[0][role].name, optimizers[1][role].name],
    ),
    ...tables.map(
      (table, at): Pair => [["embedding", "tables", table, "precision"], precisions[0][at], precisions[1][at]],
    ),
    ...featurePairs(given, spec),
  ];
}

/**
 * The saved config under the given one. A saved `train.steps` holds for a call that states no end of its own,
 * unless the run had ended and the call names data: it would stop that at once.
 */
export function resumedConfig(given: Config, spec: SavedRun, pass: Pass): Config {
  const midPass = pass.state !== "epochs" && pass.files.length > 0;
  const { steps, epochs, ...train } = spec.config.train ?? {};
  const statesEnd = given.train?.steps !== undefined || given.train?.epochs !== undefined;
  const keepsSteps = given.data?.train === undefined || pass.state === "reading";
  const end = statesEnd ? {} : keepsSteps ? { steps, epochs } : { epochs };
  const merged = {
    ...mergeConfigs({ ...spec.config, train: { ...train, ...end } }, given),
    features: spec.config.features,
  };
  const changed = frozenPairs(given, merged, spec, midPass).find(([, before, now]) => !isDeepStrictEqual(before, now));
  if (!changed) return merged;
  const [before, now] = changed.slice(1).map((value) => JSON.stringify(value) ?? "not set");
  throw new InputError(
    `cannot resume: ${keyPath(changed[0])} is ${before} in the checkpoint and ${now} now; set it back, or start a new run, perhaps with checkpoint.warm_start`,
  );
}
