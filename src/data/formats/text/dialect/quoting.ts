// Finds whether a text file has quotes, and whether its backslashes escape.
import { mostCommon } from "../../../../base/arrays.js";
import { STREAM_SAMPLE_ROWS } from "../../head.js";
import { splitRows, type TextTable } from "../header.js";
import { type Dialect, HIVE_DELIMITER } from "./dialect.js";

const STANDARD = { quotes: true, escapes: false };
const SPARK = { quotes: true, escapes: true };
const HIVE = { quotes: false, escapes: false };
/** A Hive table that is ESCAPED BY a backslash, or a dump of MySQL's. */
const HIVE_ESCAPED = { quotes: false, escapes: true };

/** A cell that is `""`, or has an escaped quote: only a writer of CSV leaves those. */
function hasCsvQuotes(text: string): boolean {
  return text.split(/[\r\n]/).some((line) => line.split(HIVE_DELIMITER).some((cell) => /^"(|.*["\\]".*)"$/.test(cell)));
}

/** Whether some backslashes are doubled, and none stands where an escaping writer would not leave it. */
function hasOnlyEscapes(text: string): boolean {
  return text.includes("\\\\") && !text.replace(/\\[\\Nnr\p{Cc}]/gu, "").includes("\\");
}

/** What the file could be, the likeliest first. */
function candidates(
  { dialect: { delimiter }, header }: TextTable,
  text: Buffer,
): Pick<Dialect, "quotes" | "escapes">[] {
  if (header || delimiter === "," || delimiter === ";") return [STANDARD, SPARK];
  if (delimiter !== HIVE_DELIMITER || hasCsvQuotes(text.toString())) return [STANDARD, SPARK, HIVE, HIVE_ESCAPED];
  return [...(hasOnlyEscapes(text.toString()) ? [HIVE_ESCAPED, HIVE] : [HIVE, HIVE_ESCAPED]), STANDARD, SPARK];
}

/**
 * The way that leaves the fewest malformed rows. So `"5\" disk"` has an escaped quote, and `"C:\",1` has none.
 * With `prefersStandard`, a file that can be read with standard quotes is, however odd its values then look.
 */
export function findQuoting(text: Buffer, table: TextTable, prefersStandard: boolean): Dialect {
  const { delimiter } = table.dialect;
  const faultsOf = (dialect: Dialect): number => {
    const rows = splitRows(text, table.bodyStart, dialect, STREAM_SAMPLE_ROWS);
    const width = table.header ? table.width : mostCommon(rows.map(({ cells }) => cells.length));
    return rows.filter((row) => row.fault || row.cells.length !== width || (row.isLoose && !prefersStandard)).length;
  };
  // A missing value, \N, reads the same either way.
  const hasBackslash = text.includes("\\") && /\\[^N]/.test(text.toString("latin1"));
  const ways = [...(prefersStandard ? [STANDARD] : []), ...candidates(table, text)]
    .filter(({ escapes }) => hasBackslash || !escapes)
    .map((way): Dialect => ({ delimiter, ...way }));
  const isInDoubt = ways.length > 1 && (hasBackslash || text.includes('"'));
  const trials = ways.map((dialect) => ({ dialect, faults: isInDoubt ? faultsOf(dialect) : 0 }));
  const [best] = trials.toSorted((a, b) => a.faults - b.faults);
  const escaping = trials.find(({ dialect }) => dialect.escapes && dialect.quotes === best.dialect.quotes);
  const mayEscape = !prefersStandard && !best.dialect.escapes && (!escaping || escaping.faults === best.faults);
  return { ...best.dialect, mayEscape };
}
