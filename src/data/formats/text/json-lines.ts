// JSON Lines: an object to a line.

import { jsonRow } from "../../../native/scan/formats/json-lines.js";
import { flatten } from "../../../native/scan/nested.js";
import type { RecordLayout } from "../../../native/scan/record.js";
import { type Entries, type ScanArgs, unlessMalformed } from "../../../native/scan/scanner.js";
import { shapeInput } from "../../columns.js";
import type { FileHead, Format, Hints, Input, LineFile, ReadContext } from "../../data-file.js";
import { nestedColumns } from "../../lists/nested-columns.js";
import { STREAM_SAMPLE_ROWS } from "../head.js";
import { findKeys, keyedLayout, tooManyKeys, withAbsent } from "../keys.js";
import { MAX_COLUMNS } from "./header.js";
import { KeyedLineReader, openLines } from "./keyed-reader.js";

const NESTING_SAMPLE_BYTES = 2 ** 20;

/** Whether the row's own keys are past the limit. Counting them is much faster than building so large an object. */
function hasTooManyKeys(line: string): boolean {
  if (line.length < 4 * MAX_COLUMNS) return false;
  for (let [at, depth, keys, isInString] = [0, 0, 0, false]; at < line.length; at++) {
    const character = line[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) at += character === "\\" ? 1 : 0;
    else if (character === "{") depth++;
    else if (character === "}") depth--;
    else if (character === ":" && depth === 1 && ++keys > MAX_COLUMNS) return true;
  }
  return false;
}

class JsonReader extends KeyedLineReader<RecordLayout> {
  constructor(input: Input<LineFile>, block: number, context: ReadContext) {
    super(input, block, keyedLayout(input), context);
  }

  protected entries(line: string): Entries {
    if (hasTooManyKeys(line)) throw tooManyKeys(this.input.file);
    return flatten(jsonRow(line), this.keys.nesting);
  }

  protected scan(args: ScanArgs<RecordLayout>): number {
    return this.context.kernels.scanJson(args);
  }
}

/** Empty if the first rows have no nested objects. Searching for keys finds the other columns. */
function firstNestedColumns({ text }: FileHead, hints: Hints): string[] {
  const lines = text.toString("utf8", 0, NESTING_SAMPLE_BYTES).split(/[\r\n]+/, STREAM_SAMPLE_ROWS);
  if (!lines.some((line) => /:\s*\[?\s*\{/.test(line))) return [];
  const rows = lines.flatMap((line) => unlessMalformed(() => [jsonRow(line)]) ?? []);
  // Past the limit, the search for keys refuses the file.
  return nestedColumns(rows, hints).filter((name, at) => at <= MAX_COLUMNS && !name.includes("\0"));
}

export const jsonLinesFormat: Format<LineFile> = {
  async open(head, hints, log, kernels) {
    const file = { ...openLines(head, "jsonl"), columns: firstNestedColumns(head, hints) };
    if (file.rows === 0) return file;
    return { ...file, columns: withAbsent(file, await findKeys(file, JsonReader, hints.known, kernels), hints, log) };
  },
  read: (input, block, context) => new JsonReader(input, block, context),
  values: (file, block, context) => new JsonReader(shapeInput(file), block, context).values(),
};
