// RecSDK's layouts, which hold many rows in three features. Their columns are named as Criteo's.
import { sum } from "../../../base/arrays.js";
import { count } from "../../../base/words.js";
import { PackedColumn, PackedList } from "../../../native/scan/constants.js";
import { type ExampleLayout, PACKED_FEATURES } from "../../../native/scan/formats/example.js";
import type { ExampleFeature } from "../../../native/scan/formats/example-message.js";
import { MalformedRow } from "../../../native/scan/scanner.js";
import type { ColumnDefault, DataFile } from "../../data-file.js";
import { numberedNames } from "../criteo-columns.js";
import { MAX_COLUMNS } from "../text/header.js";

export const MLPERF_SIZES = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1];
const MAX_ROWS = 2 ** 20;

export type RecsdkLayout = "dlrm" | "multihot" | "widedeep" | "mmoe";

/** What opening a TFRecord file of packed records adds to its `DataFile`. */
interface Packing extends Pick<DataFile, "columns" | "defaults">, Pick<ExampleLayout, "packing" | "maxRows"> {
  recsdkLayout: RecsdkLayout | undefined;
}

/** Undefined for any other file. */
export function recsdkLayoutOf(file: DataFile & Partial<Packing>): RecsdkLayout | undefined {
  return file.recsdkLayout;
}

interface Shape {
  /** Absent for a layout of the user's own. */
  layout?: RecsdkLayout;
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

export function isPacked(features: Map<string, ExampleFeature>): boolean {
  const holdsNumbers = (name: string): boolean => ["float", "int64"].includes(features.get(name)?.kind ?? "");
  return features.size === PACKED_FEATURES.length && PACKED_FEATURES.every(holdsNumbers);
}

/** One of RecSDK's layouts. Else, if the number of rows in a record is known, each list's length divided by it. */
function findShape(lengths: number[], linePerSample: number | undefined, isOnlyRecord: boolean): Shape {
  const [labels, dense, sparse] = lengths;
  const fits = (shape: Shape): boolean => {
    const rows = labels / shape.labels;
    const matchesSetting =
      linePerSample === undefined || rows === linePerSample || (isOnlyRecord && rows < linePerSample);
    return (
      Number.isInteger(rows) &&
      rows > 0 &&
      matchesSetting &&
      dense === rows * shape.dense &&
      sparse === rows * sum(shape.sizes)
    );
  };
  const known = SHAPES.find(fits);
  if (known) return known;
  const rows = linePerSample ?? (labels === 1 ? 1 : Number.NaN);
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
  if (linePerSample === undefined)
    throw new MalformedRow(
      `it has the wrong length for each of RecSDK's layouts, with ${held}`,
      "write it again, or for a layout of your own set data.line_per_sample",
    );
  throw new MalformedRow(
    `it has the wrong length for ${count(linePerSample, "row")}, with ${held}`,
    "correct or remove data.line_per_sample",
  );
}

function packedColumns({ labels, dense, sizes }: Shape): Int32Array {
  const columns = [
    ...ones(labels).map((width) => ({ list: PackedList.label, width })),
    ...ones(dense).map((width) => ({ list: PackedList.dense, width })),
    ...sizes.map((width) => ({ list: PackedList.sparse, width })),
  ];
  const packing = new Int32Array(columns.length * PackedColumn.length);
  for (const [column, { list, width }] of columns.entries()) {
    packing[column * PackedColumn.length + PackedColumn.list] = list;
    packing[column * PackedColumn.length + PackedColumn.width] = width;
  }
  return packing;
}

export function describePacking(
  features: Map<string, ExampleFeature>,
  linePerSample: number | undefined,
  isOnlyRecord: boolean,
): Packing & { recordRows: number } {
  const lengths = PACKED_FEATURES.map((name) => features.get(name)?.values.length ?? 0);
  const shape = findShape(lengths, linePerSample, isOnlyRecord);
  const isWideDeep = shape.layout === "dlrm" && features.get("dense_feature")?.kind === "int64";
  const labels = shape.labels === 1 ? ["label"] : numberedNames("label_", shape.labels);
  const [dense, sparse] = [numberedNames("I", shape.dense), numberedNames("C", shape.sizes.length)];
  // Only in RecSDK's own layouts are the dense values known to be counts.
  const denseDefault: ColumnDefault = isWideDeep
    ? { type: "id" }
    : { type: "number", ...(shape.layout && { transform: "log" }) };
  const defaults = [
    ...dense.map((name) => [name, denseDefault]),
    ...sparse.map((name, at) => [name, { type: shape.sizes[at] > 1 ? "ids" : "id", encoding: "hex" }]),
  ];
  return {
    columns: [...labels, ...dense, ...sparse],
    recsdkLayout: isWideDeep ? "widedeep" : shape.layout,
    defaults: { labels, features: Object.fromEntries(defaults) },
    packing: packedColumns(shape),
    maxRows: linePerSample ?? MAX_ROWS,
    recordRows: lengths[PackedList.label] / shape.labels,
  };
}
