// RecSDK's layouts, which hold many rows in three features. Their columns are named as Criteo's.
import { sum } from "../../../base/arrays.js";
import { count } from "../../../base/words.js";
import type { FeatureConfig } from "../../../features/settings.js";
import { PACKED_FEATURES } from "../../../native/scan/formats/example.js";
import type { Feature } from "../../../native/scan/formats/example-message.js";
import { MalformedRow } from "../../../native/scan/scanner.js";
import type { DataFile } from "../../data-file.js";
import { MAX_COLUMNS } from "../text/header.js";

export const MLPERF_SIZES = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1];
const MAX_ROWS = 2 ** 20;

interface Shape {
  layout?: DataFile["layout"];
  labels: number;
  dense: number;
  /** The ids in each sparse column. */
  sizes: number[];
}

const ones = (length: number): number[] => Array.from({ length }, () => 1);

const SHAPES: Shape[] = [
  { layout: "dlrm", labels: 1, dense: 13, sizes: ones(26) },
  { layout: "multihot", labels: 1, dense: 13, sizes: MLPERF_SIZES },
  { layout: "mmoe", labels: 2, dense: 11, sizes: ones(29) },
];

export function isPacked(features: Map<string, Feature>): boolean {
  const holdsNumbers = (name: string): boolean => ["float", "int64"].includes(features.get(name)?.kind ?? "");
  return features.size === PACKED_FEATURES.length && PACKED_FEATURES.every(holdsNumbers);
}

/** One of RecSDK's; else, where the rows in a record are known, whatever their values divide into. */
function findShape(lengths: number[], stated: number | undefined, isOnlyRecord: boolean): Shape {
  const [labels, dense, sparse] = lengths;
  const fits = (shape: Shape): boolean => {
    const rows = labels / shape.labels;
    const isStated = stated === undefined || rows === stated || (isOnlyRecord && rows < stated);
    return (
      Number.isInteger(rows) &&
      rows > 0 &&
      isStated &&
      dense === rows * shape.dense &&
      sparse === rows * sum(shape.sizes)
    );
  };
  const known = SHAPES.find(fits);
  if (known) return known;
  const rows = stated ?? (labels === 1 ? 1 : Number.NaN);
  const isOther = (shape: Shape): boolean =>
    dense * shape.labels !== labels * shape.dense || sparse * shape.labels !== labels * sum(shape.sizes);
  if (
    labels > 0 &&
    SHAPES.every(isOther) &&
    lengths.every((length) => length % rows === 0) &&
    sum(lengths) / rows <= MAX_COLUMNS
  )
    return { labels: labels / rows, dense: dense / rows, sizes: ones(sparse / rows) };
  const held = PACKED_FEATURES.map((name, at) => `${lengths[at]} in ${name}`).join(", ");
  throw new MalformedRow(
    stated === undefined
      ? `it has the wrong length for each of RecSDK's layouts, with ${held}; write it again, or for a layout of your own set data.line_per_sample`
      : `it has the wrong length for ${count(stated, "row")}, with ${held}; correct or remove data.line_per_sample`,
  );
}

export function describePacking(
  features: Map<string, Feature>,
  stated: number | undefined,
  isOnlyRecord: boolean,
): Pick<DataFile, "columns" | "layout" | "defaults"> & { packing: Int32Array; maxRows: number; recordRows: number } {
  const lengths = PACKED_FEATURES.map((name) => features.get(name)?.values.length ?? 0);
  const shape = findShape(lengths, stated, isOnlyRecord);
  const isWideDeep = shape.layout === "dlrm" && features.get("dense_feature")?.kind === "int64";
  const named = (prefix: string, length: number): string[] => Array.from({ length }, (_, at) => `${prefix}${at + 1}`);
  const labels = shape.labels === 1 ? ["label"] : named("label_", shape.labels);
  const [dense, sparse] = [named("I", shape.dense), named("C", shape.sizes.length)];
  // Only in RecSDK's own layouts are the dense values known to be counts.
  const denseDefault: FeatureConfig = isWideDeep
    ? { type: "id" }
    : { type: "number", ...(shape.layout && { transform: "log" }) };
  const defaults = [
    ...dense.map((name) => [name, denseDefault]),
    ...sparse.map((name, at) => [name, { type: shape.sizes[at] > 1 ? "ids" : "id", encoding: "hex" }]),
  ];
  return {
    columns: [...labels, ...dense, ...sparse],
    layout: isWideDeep ? "widedeep" : shape.layout,
    defaults: { labels, features: Object.fromEntries(defaults) },
    packing: Int32Array.from(
      [ones(shape.labels), ones(shape.dense), shape.sizes].flatMap((sizes, list) =>
        sizes.flatMap((size) => [list, size]),
      ),
    ),
    maxRows: stated ?? MAX_ROWS,
    recordRows: lengths[0] / shape.labels,
  };
}
