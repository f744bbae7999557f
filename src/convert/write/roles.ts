// How training would read each column. Converted values must mean the same when they are read that way.
import { toList } from "../../base/arrays.js";
import type { Config } from "../../config/schema.js";
import { findColumn } from "../../data/column-names.js";
import type { DataFile } from "../../data/data-file.js";
import { lazySample } from "../../data/dataset.js";
import { findUsualLabel } from "../../data/infer/labels.js";
import type { Label } from "../../data/label.js";
import { inferSchema } from "../../features/infer.js";
import type { Kernels } from "../../native/kernels.js";

export interface Role {
  name: string;
  /** `other` is whatever is no label and no feature. */
  use: "label" | "number" | "id" | "other";
  isHex: boolean;
  /** Only a list has one. */
  separator?: string;
  label?: Label;
}

/** The columns of all files, in the order in which they appear. */
export async function findRoles(files: readonly DataFile[], config: Config, kernels: Kernels): Promise<Role[]> {
  const [file] = files;
  const labels = config.data?.label === undefined ? findUsualLabel(file) : toList(config.data.label);
  const sample = lazySample(files, kernels);
  const { schema } = await inferSchema({ file, config, labels, sample, dim: 1, bucketsNumbers: false });
  const names = [...file.columns];
  for (const other of files) names.push(...other.columns.filter((name) => findColumn(names, name) < 0));
  return names.map((name): Role => {
    const [label, id] = [schema.labels.find((one) => one.name === name), schema.ids.find((one) => one.name === name)];
    if (label) return { name, use: "label", isHex: false, label };
    if (id) return { name, use: "id", isHex: id.encoding === "hex", separator: id.separator };
    return { name, use: schema.numbers.some((one) => one.name === name) ? "number" : "other", isHex: false };
  });
}
