// Which columns are labels.
import { toList } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { listOf } from "../../base/words.js";
import { findColumn } from "../column-names.js";
import type { DataFile } from "../data-file.js";
import { isDelimited } from "../formats/text/text-file.js";

export const USUAL_LABELS = ["label", "click", "clicked", "target"];

/** The labels that `data.label` names, and then those that only have a table in `[labels]`. */
export function configuredLabels(config: { data?: { label?: string | string[] }; labels?: object }): string[] {
  const named = toList(config.data?.label);
  return [...named, ...Object.keys(config.labels ?? {}).filter((key) => findColumn(named, key) < 0)];
}

export function findUsualLabel(file: DataFile): string[] {
  return file.defaults?.labels ?? USUAL_LABELS.filter((name) => findColumn(file.columns, name) >= 0).slice(0, 1);
}

/** For training data in which the config names no label, and no column has a usual name. */
export function noLabelError(file: DataFile): InputError {
  if (file.noLabelProblem) return new InputError(file.noLabelProblem);
  const header = !isDelimited(file) || file.hasHeader ? "" : " (the file has no header)";
  return new InputError(
    `${file.name}: which column is the label? Name one with ${option("data.label")}: ${listOf(file.columns)}${header}`,
  );
}
