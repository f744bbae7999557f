// JSON Lines: an object to a line.

import { jsonEntries } from "../../../native/scan/formats/json-lines.js";
import type { RecordLayout } from "../../../native/scan/record.js";
import type { ScanArgs } from "../../../native/scan/scanner.js";
import { shapeInput } from "../../columns.js";
import type { Format, Input, LineFile, ReadContext } from "../../data-file.js";
import { findKeys, keyedLayout, withAbsent } from "../keys.js";
import { KeyedLineReader, openLines } from "./keyed-reader.js";

class JsonReader extends KeyedLineReader<RecordLayout> {
  protected readonly entries = jsonEntries;

  constructor(input: Input<LineFile>, block: number, context: ReadContext) {
    super(input, block, keyedLayout(input), context);
  }

  protected scan(args: ScanArgs<RecordLayout>): number {
    return this.context.kernels.scanJson(args);
  }
}

export const jsonLinesFormat: Format<LineFile> = {
  async open(head, hints, log, kernels) {
    const file = openLines(head, "jsonl");
    if (file.rows === 0) return file;
    return { ...file, columns: withAbsent(file, await findKeys(file, JsonReader, hints.known, kernels), hints, log) };
  },
  read: (input, block, context) => new JsonReader(input, block, context),
  values: (file, block, context) => new JsonReader(shapeInput(file), block, context).values(),
};
