import { findColumn } from "../../data/column-names.js";
import type { ColumnDefault, DataFile } from "../../data/data-file.js";
import { CRITEO_IDS, criteoDefaults } from "../../data/formats/criteo-columns.js";
import type { Sampler } from "../../data/infer/sample.js";
import { isHexId, isMissing } from "../../native/scan/cells.js";

/** Whole numbers are valid hex too, but they are ids as they are. */
const isPlainlyHex = (cell: string): boolean => !isMissing(cell) && /[a-f]|^0./i.test(cell);

/** Criteo's columns are recognised by name, so that its data trains the same model with a header as without. */
async function criteoByName(file: DataFile, sample: Sampler): Promise<Record<string, ColumnDefault> | undefined> {
  const defaults = criteoDefaults(file.columns);
  if (!defaults) return undefined;
  const { columns } = await sample("first rows");
  const ids = CRITEO_IDS.flatMap((name) => columns[findColumn(file.columns, name)]);
  return ids.every(isHexId) && ids.some(isPlainlyHex) ? defaults : undefined;
}

/** By column index: the settings that the data's format implies. */
export async function formatDefaults(file: DataFile, sample: Sampler): Promise<Map<number, ColumnDefault>> {
  const defaults = file.defaults?.features ?? (await criteoByName(file, sample)) ?? {};
  const unvaried = (file.unvaried ?? []).map((name): [string, ColumnDefault] => [
    name,
    { type: "ignore", reason: "its folder gives all rows one value" },
  ]);
  return new Map(
    [...Object.entries(defaults), ...unvaried].map(([name, feature]) => [file.columns.indexOf(name), feature]),
  );
}
