// How a file of delimited text spells its rows.
import type { RowSyntax } from "../../../../native/scan/formats/split-row.js";

/** The delimiter that stands for any run of spaces and tabs, spelled as in pandas. */
export const BLANKS = "\\s+";
export const HIVE_DELIMITER = "\x01";

export interface Dialect extends Pick<RowSyntax, "quotes" | "escapes"> {
  delimiter: string;
  /** Set where the first rows do not show whether backslashes escape. Each later row that has one then decides for itself. */
  mayEscape?: boolean;
}

/** With quotes as RFC 4180 has them. */
export const standardDialect = (delimiter: string): Dialect => ({ delimiter, quotes: true, escapes: false });

export function syntaxOf({ delimiter, quotes, escapes }: Dialect): RowSyntax {
  return { delimiter: Buffer.from(delimiter === BLANKS ? "" : delimiter), quotes, escapes, stopsAtEscape: false };
}
