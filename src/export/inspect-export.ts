// What `inspect` says of an export.
import { sum } from "../base/arrays.js";
import { count, formatBytes, listOf } from "../base/words.js";
import { loadKernels } from "../native/load.js";
import { Bundle, findBundle, listVersions } from "./bundle.js";
import { TABLE_FILE } from "./manifest.js";
import { type TableLayout, tableBytes } from "./stores/blocks.js";
import { openRows } from "./stores/open-rows.js";
import type { RowAccess } from "./stores/row-store.js";

export interface ExportReport {
  kind: "export";
  /** The version that is described: of an export folder, the highest. */
  path: string;
  version: string;
  versions: string[];
  model: string;
  labels: string[];
  step: number;
  exported_at: string;
  table_rows: number;
  tables: (Omit<TableLayout, "bits"> & { bytes: number })[];
  /** Where the tables are, if not in the folder. */
  rows_at: string | null;
  files: { name: string; bytes: number }[];
  /** How many files were checked, if that was asked for. Rows in Redis or a bucket are checked too. */
  verified_files?: number;
}

/** Undefined, if the path is no export. */
export async function inspectExport(
  path: string,
  { verify = false, access }: { verify?: boolean; access?: RowAccess } = {},
): Promise<ExportReport | undefined> {
  const kernels = loadKernels({ threads: 1 });
  const bundle = await findBundle(path, kernels, access?.oss);
  if (!bundle) return undefined;
  const { model_version, model_type, step, timestamp, tables, rows, files } = bundle.manifest;
  const versions = await listVersions(path, access?.oss);
  let verified = verify ? await bundle.verify() : 0;
  for (const earlier of verify ? versions.slice(0, -1) : [])
    verified += await (await Bundle.open(`${path}/${earlier}`, kernels, access?.oss)).verify();
  if (verify && rows.store !== "bundle") {
    const store = await openRows(bundle, { ...access, cacheMb: 0 });
    await store.verify().finally(() => store.close());
  }
  return {
    kind: "export",
    path: bundle.path,
    version: model_version,
    versions: versions.length > 0 ? versions : [model_version],
    model: model_type,
    labels: bundle.schema.labels.map(({ name }) => name),
    step,
    exported_at: new Date(1000 * timestamp).toISOString(),
    table_rows: sum(tables.map((table) => table.rows)),
    tables: tables.map(({ bits, ...table }) => ({ ...table, bytes: tableBytes({ bits, ...table }) })),
    rows_at: rows.store === "bundle" ? null : rows.store === "redis" ? `${rows.prefix} in ${rows.url}` : rows.url,
    files: files.map(({ name, bytes }) => ({ name, bytes })),
    verified_files: verify ? verified : undefined,
  };
}

export function describeExport(report: ExportReport): string[] {
  const { path, versions, model, labels, step, exported_at, table_rows, tables, rows_at, files, verified_files } =
    report;
  const stored =
    tables.length > 0 ? ` as ${tables[0].encoding}, ${formatBytes(sum(tables.map(({ bytes }) => bytes)))}` : "";
  const entries = new Set(files.map(({ name }) => name.split("/")[0]).filter((name) => !TABLE_FILE.test(name)));
  return [
    `${path}: an export of a ${model} model for ${listOf(labels)}, at step ${step}, made ${exported_at}.`,
    `${count(tables.length, "table")} with ${count(table_rows, "row")}${stored}${rows_at ? `, at ${rows_at}` : ""}.`,
    `It holds ${listOf([...entries])}.`,
    ...(versions.length > 1 ? [`Versions: ${listOf(versions.toReversed())}.`] : []),
    ...(verified_files === undefined
      ? []
      : [`All ${count(verified_files, "file")} match their checksums${rows_at ? ", and so do the rows" : ""}.`]),
  ];
}
