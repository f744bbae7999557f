// The usual body of a request to records: {"context": {...}, "instances": [{...}]}.

import { ColumnKind, Cursor, ScanStatus } from "./constants.js";
import { JsonError, parseJson } from "./json.js";
import { flatten, isFields, nestingOf } from "./nested.js";
import { columnKind, type RecordLayout, splitNames } from "./record.js";
import { RecordWriter, type Value } from "./record-writer.js";
import { type ScanArgs, valuesByName } from "./scanner.js";

export const SIGNATURE = "serving_default";

function parseRequest(text: Buffer): { context: Value; instances: Value[] } | undefined {
  try {
    const request = parseJson(text.toString());
    if (!isFields(request)) return undefined;
    const { context = {}, instances, signature_name = SIGNATURE, ...others } = request;
    const isUsual = Array.isArray(instances) && signature_name === SIGNATURE && Object.keys(others).length === 0;
    return isUsual ? { context, instances } : undefined;
  } catch (error) {
    if (error instanceof JsonError) return undefined;
    throw error;
  }
}

/**
 * Reads the whole text. The context's record comes first and is not a row; it gives each instance the values that it
 * lacks. Any other shape, a key that the layout does not name, and an instance with no column of its own stop the
 * scan, without a place. The native kernel also stops at rare spellings of a value.
 */
export function scanRequest({ text, layout, records, starts, cursor }: ScanArgs<RecordLayout>): number {
  const request = parseRequest(text);
  if (!request) return ScanStatus.badCell;
  const names = splitNames(layout);
  const nesting = nestingOf(new Set(names));
  const writer = new RecordWriter(layout);
  cursor[Cursor.rows] = 0;
  cursor[Cursor.words] = 0;
  for (const [at, row] of [request.context, ...request.instances].entries()) {
    const values = isFields(row) ? valuesByName(flatten(row, nesting), names) : undefined;
    if (!values) return ScanStatus.badCell;
    const hasOwn = values.some(
      (value, column) => value !== undefined && columnKind(layout, column) !== ColumnKind.skip,
    );
    if (at > 0 && !hasOwn) return ScanStatus.badCell;
    const start = cursor[Cursor.words];
    if (cursor[Cursor.rows] === starts.length || start + layout.fixedWords > records.length) return ScanStatus.full;
    const status = writer.write(values, records, start, at > 0 ? records : undefined);
    if (status !== ScanStatus.done) return status;
    if (at > 0) starts[cursor[Cursor.rows]++] = start;
    cursor[Cursor.words] += writer.used;
  }
  return ScanStatus.done;
}
