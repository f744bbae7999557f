import { findColumn } from "../data/column-names.js";
import type { DataFile } from "../data/data-file.js";
import { CRITEO_COUNTS, CRITEO_IDS } from "../data/formats/criteo-columns.js";
import type { Sampler } from "../data/infer/sample.js";
import { findHex, isMissing } from "../native/scan/cells.js";
import type { FeatureConfig } from "./settings.js";

/** Whole numbers are valid hex too, but they are ids as they are. */
const isPlainlyHex = (cell: string): boolean => !isMissing(cell) && /[a-f]|^0./i.test(cell);

/**
 * By column index: the settings that the data's layout implies. Criteo's columns are recognised by name, so that its
 * data trains the same model with a header as without.
 */
export async function formatDefaults(file: DataFile, sample: Sampler): Promise<Map<number, FeatureConfig>> {
  if (file.defaults)
    return new Map(
      Object.entries(file.defaults.features).map(([name, feature]) => [file.columns.indexOf(name), feature]),
    );
  const [counts, ids] = [CRITEO_COUNTS, CRITEO_IDS].map((names) => names.map((name) => findColumn(file.columns, name)));
  if ([...counts, ...ids].includes(-1)) return new Map();
  if (file.format !== "criteo") {
    const { columns } = await sample("first rows");
    const isHex =
      ids.every((column) => columns[column].every(findHex)) && ids.some((column) => columns[column].some(isPlainlyHex));
    if (!isHex) return new Map();
  }
  return new Map<number, FeatureConfig>([
    ...counts.map((column) => [column, { type: "number", transform: "log" }] as const),
    ...ids.map((column) => [column, { type: "id", encoding: "hex" }] as const),
  ]);
}
