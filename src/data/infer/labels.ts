// Which columns are labels, and which of their values is positive.
import { mostCommon, toList } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { listOf, quote, suggest } from "../../base/words.js";
import type { Config } from "../../config/schema.js";
import { isMissing, parseId } from "../../native/scan/cells.js";
import { findColumn } from "../column-names.js";
import { requireColumn } from "../columns.js";
import type { DataFile } from "../data-file.js";
import { isDelimited } from "../formats/text/text-file.js";
import { binaryLabel, type Label } from "../label.js";
import type { Sample } from "./sample.js";

export const USUAL_LABELS = ["label", "click", "clicked", "target"];

export function findUsualLabel(file: DataFile): string[] {
  return file.defaults?.labels ?? USUAL_LABELS.filter((name) => findColumn(file.columns, name) >= 0).slice(0, 1);
}

export function chooseLabels(file: DataFile, config: Config): string[] {
  const names = config.data?.label === undefined ? findUsualLabel(file) : toList(config.data.label);
  if (names.length > 0) return names;
  const hasNames = !isDelimited(file) || file.hasHeader;
  if (file.format === "criteo" && !hasNames) {
    throw new InputError(
      `${file.name}, line 1: the rows have 39 fields, so there is no label; train on a file with all 40`,
    );
  }
  if (file.format === "npy")
    throw new InputError(`${file.name} has no labels; give a day's arrays together, day_N_labels.npy among them`);
  const header = hasNames ? "" : " (the file has no header)";
  throw new InputError(
    `${file.name}: which column is the label? Name one with --label: ${listOf(file.columns)}${header}`,
  );
}

async function fitLabel(name: string, file: DataFile, config: Config, sample: () => Promise<Sample>): Promise<Label> {
  if (config.data?.positive === undefined) return binaryLabel(name);
  const cells = (await sample()).columns[file.columns.indexOf(name)].filter((cell) => !isMissing(cell));
  const given = String(config.data.positive);
  const positive = cells.includes(given)
    ? given
    : (cells.find((cell) => cell.toLowerCase() === given.toLowerCase()) ?? given);
  const others = cells.filter((cell) => parseId(cell, ".") !== parseId(positive, "."));
  if (others.length === cells.length && new Set(others).size > 1) {
    throw new InputError(
      `data.positive is ${quote(given)}, but ${file.name} has no such ${quote(name)}; ${suggest(given, [...new Set(others)])}`,
    );
  }
  return { name, values: { kind: "binary", positive, negative: mostCommon(others) } };
}

export async function fitLabels(
  names: readonly string[],
  file: DataFile,
  config: Config,
  sample: () => Promise<Sample>,
): Promise<Label[]> {
  const columns = new Set(names.map((name) => requireColumn(file, name, "the label")));
  const labels = await Promise.all([...columns].map((name) => fitLabel(name, file, config, sample)));
  return labels.length > 1 ? labels.map((label) => ({ ...label, optional: true })) : labels;
}
