// How training would read each column. Converted values must mean the same when they are read that way.

import type { Config } from "../../config/schema.js";
import { findColumn } from "../../data/column-names.js";
import type { ParsedColumn } from "../../data/column-types.js";
import type { DataFile } from "../../data/data-file.js";
import { lazySample } from "../../data/infer/sample.js";
import type { TrainingData } from "../../data/infer/training-data.js";
import type { Label } from "../../data/label.js";
import { inferSchema } from "../../features/infer.js";
import type { Kernels } from "../../native/kernels.js";
import { classKey, isMissing } from "../../native/scan/cells.js";
import { fitLabels } from "../../tasks/fit.js";

export interface ColumnRole {
  name: string;
  /** `other` is a column that is neither a label, nor a number or ids. */
  use: "label" | "number" | "id" | "other";
  isHex: boolean;
  /** How its lists or vectors are read. */
  list?: Extract<ParsedColumn, { type: "ids" | "vector" }>;
  label?: Label;
  /** How its single values are read. */
  column?: ParsedColumn;
}

/** Whether a typed format stores the column's fractions as numbers. Others, such as ids, must keep every digit. */
export function holdsNumbers({ use, label, list }: ColumnRole): boolean {
  return use === "number" || list?.type === "vector" || label?.values.kind === "number";
}

/** The columns of all files, in the order in which they appear. */
export async function inferColumnRoles(
  files: readonly DataFile[],
  config: Config,
  kernels: Kernels,
): Promise<ColumnRole[]> {
  const [file] = files;
  const sample = lazySample(files, kernels);
  // Classes are copied as they are, so the sampled ones will do. That saves a pass, and allows any number of them.
  const countClasses: TrainingData["countClasses"] = async (column, limit) => {
    const cells = (await sample()).columns[file.columns.indexOf(column)].filter((cell) => !isMissing(cell));
    return [...new Map(cells.map((name) => [classKey(name), { name, count: 1 }])).values()].slice(0, limit);
  };
  const { labels } = await fitLabels(config, { files, sample, countClasses }, "lenient");
  const { schema } = await inferSchema({
    file,
    labels,
    roles: config.data,
    features: config.features,
    sample,
    dim: 1,
    bucketsOnly: false,
  });
  const names = [...file.columns];
  for (const other of files) names.push(...other.columns.filter((name) => findColumn(names, name) < 0));
  return names.map((name): ColumnRole => {
    const label = schema.labels.find((one) => one.name === name);
    if (label) return { name, use: "label", isHex: false, label };
    const column = schema.columns.find((one) => one.name === name);
    if (column === undefined || column.type === "time" || column.type === "text")
      return { name, use: "other", isHex: false, column };
    if (column.type === "number") return { name, use: "number", isHex: false, column };
    if (column.type === "vector") return { name, use: "other", isHex: false, list: column };
    return {
      name,
      use: "id",
      isHex: column.encoding === "hex",
      ...(column.type === "ids" ? { list: column } : { column }),
    };
  });
}
