import type { Bundle } from "./bundle.js";
import { FileRows } from "./file-rows.js";
import type { RowAccess, RowStore } from "./row-store.js";

export async function openRows(bundle: Bundle, access: RowAccess = {}): Promise<RowStore> {
  const { tables, step } = bundle.manifest;
  return FileRows.open(bundle.files, tables, { step, dense: bundle.dense }, access.cacheMb ?? 1024);
}
