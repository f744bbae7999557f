// Criteo's logs: delimited text that has no header, and is known by its columns.
import { isHexId } from "../../../native/scan/cells.js";
import { findColumn } from "../../column-names.js";
import type { DataFile, Hints } from "../../data-file.js";
import { CRITEO_COLUMNS, CRITEO_IDS, criteoDefaults } from "../criteo-columns.js";
import type { TextTable } from "./header.js";

const HASH_DIGITS = 8;

/** Whether every row ends in delimiters after Criteo's last column. */
function isPadded({ rows, width }: TextTable): boolean {
  return width > CRITEO_COLUMNS.length && rows.every((row) => !row.cells.slice(CRITEO_COLUMNS.length).some(Boolean));
}

function looksLikeCriteo(table: TextTable): boolean {
  const width = isPadded(table) ? CRITEO_COLUMNS.length : table.width;
  const ids = table.rows.flatMap((row) => row.cells.slice(width - CRITEO_IDS.length, width)).filter(Boolean);
  const hashes = ids.filter((cell) => cell.length === HASH_DIGITS && isHexId(cell));
  return (width === CRITEO_COLUMNS.length || width === CRITEO_COLUMNS.length - 1) && hashes.length > ids.length / 2;
}

/** Criteo's names for a table without a header, if it is Criteo's. `known` are a model's names for as many columns. */
export function criteoColumns(table: TextTable, { format }: Hints, known: string[] | undefined): string[] | undefined {
  // A model may have been given its own names for Criteo's columns.
  const isRenamed = known !== undefined && CRITEO_COLUMNS.slice(1).some((name) => findColumn(known, name) < 0);
  if (format !== "criteo" && (format !== undefined || isRenamed || !looksLikeCriteo(table))) return undefined;
  if (table.width === CRITEO_COLUMNS.length - 1) return CRITEO_COLUMNS.slice(1);
  return isPadded(table) ? Array.from({ length: table.width }, (_, at) => CRITEO_COLUMNS[at] ?? "") : CRITEO_COLUMNS;
}

/** What is known of a file in Criteo's format, with these columns. */
export function describeCriteo(
  name: string,
  columns: string[],
  hasHeader: boolean,
): Pick<DataFile, "defaults" | "noLabelProblem"> {
  const noLabel = `${name}, line 1: the rows have 39 fields, so there is no label; train on a file with all 40`;
  const features = criteoDefaults(columns);
  return { defaults: features && { features }, noLabelProblem: hasHeader ? undefined : noLabel };
}
