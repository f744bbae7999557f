// The features that a preset gives to the columns of Criteo's data and of RecSDK's layouts.

import { toList } from "../../base/arrays.js";
import type { Config } from "../../config/schema.js";
import { findColumn } from "../../data/column-names.js";
import { estimateRows, openNewData } from "../../data/dataset.js";
import { CRITEO_COLUMNS } from "../../data/formats/criteo-columns.js";
import { recsdkLayoutOf } from "../../data/formats/tfrecord/packing.js";
import { findFiles } from "../../data/tables/find-files.js";
import type { FeatureConfig } from "../../features/settings.js";

const SHARED_TABLE = "sparse_embeddings";

export interface DataOutline {
  /** A stream is not opened, since what is read from it would be lost to training. */
  isStream: boolean;
  /** Only of Criteo's data and of RecSDK's layouts. */
  counts: string[];
  ids: string[];
  /** The name of RecSDK's TFRecord layout. */
  layout?: string;
  rows?: number;
}

/** Undefined if the config names no training data. */
export async function outlineData(config: Config): Promise<DataOutline | undefined> {
  const paths = toList(config.data?.train);
  if (paths.length === 0) return undefined;
  // Training opens the files again, and reports on them then.
  const quiet = (): void => {};
  if ((await findFiles(paths, quiet)).some(({ source }) => !source)) return { isStream: true, counts: [], ids: [] };
  const files = await openNewData(paths, config, quiet);
  const [{ columns }, layout] = [files[0], recsdkLayoutOf(files[0])];
  const isKnown = layout !== undefined || CRITEO_COLUMNS.slice(1).every((name) => findColumn(columns, name) >= 0);
  const named = (pattern: RegExp): string[] => (isKnown ? columns.filter((name) => pattern.test(name)) : []);
  return { isStream: false, counts: named(/^I\d+$/i), ids: named(/^C\d+$/i), layout, rows: estimateRows(files) };
}

export function firstIdColumn({ features = {} }: Config, data: DataOutline | undefined): string | undefined {
  const declared = Object.keys(features).filter(
    (name) => features[name].type === "id" || features[name].type === "ids",
  );
  return [...(data?.ids ?? []), ...declared].find((name) => features[name]?.type !== "ignore");
}

/** Counts become ln(x + 3), missing as 0. In RecSDK's files the ids are distinct across fields, so all fields share one table. */
export function presetFeatures({ features = {} }: Config, { counts, ids, layout }: DataOutline): Config["features"] {
  const shared: FeatureConfig = { table: SHARED_TABLE };
  const count: FeatureConfig =
    layout === "widedeep" ? { type: "id", ...shared } : { type: "number", transform: "log", missing: "zero" };
  const proposed = [
    ...counts.map((name) => [name, count] as const),
    ...(layout === undefined ? [] : ids.map((name) => [name, shared] as const)),
  ];
  const userNames = Object.keys(features);
  return Object.fromEntries(
    proposed.flatMap(([column, feature]) => {
      const name = userNames[findColumn(userNames, column)] ?? column;
      const { type, buckets, transform } = features[name] ?? {};
      return [type, buckets, transform].some((key) => key !== undefined) ? [] : [[name, feature]];
    }),
  );
}
