// JSON Lines to records.

import { JsonError, parseJson } from "../json.js";
import { type Fields, flatten, isFields, nestingOf } from "../nested.js";
import { type RecordLayout, splitNames } from "../record.js";
import type { Value } from "../record-writer.js";
import { MalformedRow, type ScanArgs, scanLines, valuesByName } from "../scanner.js";

export function jsonRow(line: string): Fields {
  let row: Value;
  try {
    // Files joined end to end repeat their byte-order mark.
    row = parseJson(line.replace(/^\ufeff/, " "));
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    throw new MalformedRow(
      `this is not JSON: ${error.message}`,
      "write one whole object on each line",
      error.offset + 1,
    );
  }
  if (!isFields(row))
    throw new MalformedRow("this is not a JSON object", 'write each row as {"column": value, ...}', 1);
  return row;
}

/** It also stops at a key that the layout does not name. */
export function scanJson(args: ScanArgs<RecordLayout>): number {
  const names = splitNames(args.layout);
  const nesting = nestingOf(new Set(names));
  return scanLines(args, (line) => valuesByName(flatten(jsonRow(line), nesting), names));
}
