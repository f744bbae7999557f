// The tables that scripts/write-table-fixtures.py had other tools write.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { openNewData } from "../../../dist/data/dataset.js";
import { scratch } from "../../support/run.js";
import { valuesIn } from "../support.js";

const fixture = JSON.parse(gunzipSync(readFileSync(new URL("../../fixtures/tables.json.gz", import.meta.url))));

/** The rows as those tools read them: of `hive`, and of each version of `delta`. */
export const judgedRows = fixture.rows;

/** The names and bytes of the files under one of the fixture's folders. */
export function filesOf(folder) {
  return Object.entries(fixture.files)
    .filter(([name]) => name.startsWith(`${folder}/`))
    .map(([name, content]) => [name.slice(folder.length + 1), Buffer.from(content, "base64")]);
}

/** Writes one of the fixture's folders, and returns its scratch folder. */
export function unpacked(folder) {
  const place = scratch();
  for (const [name, bytes] of filesOf(folder)) place.file(name, bytes);
  return place;
}

/** The Delta table's files as they were at a version. Later data files lie in its folder too, as uncommitted ones would. */
export function deltaFiles(version) {
  const versionOf = (name) =>
    name.endsWith("_last_checkpoint") ? 5 : Number(/^_delta_log\/(\d+)/.exec(name)?.[1] ?? 0);
  return filesOf("delta").filter(([name]) => versionOf(name) <= version);
}

export const logName = (version, ending = "json") => `_delta_log/${String(version).padStart(20, "0")}.${ending}`;

/** Every row of a data set, with small whole numbers as numbers, and what was logged. */
export async function tableRows(paths, config = {}, options = {}) {
  const notices = [];
  const files = await openNewData([paths].flat(), config, (line) => notices.push(line), options);
  const rows = [];
  for (const file of files) rows.push(...(await valuesIn(file)));
  const plain = (value) => (typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value);
  return {
    files,
    notices,
    rows: rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, plain(value)]))),
  };
}

export const byN = (rows) => rows.toSorted((a, b) => a.n - b.n);
