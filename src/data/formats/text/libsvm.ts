// libsvm, libfm and libffm. src/native/scan/text-libsvm.ts says how their entries become columns.

import { InputError } from "../../../base/errors.js";
import { setting } from "../../../base/option-names.js";
import { count } from "../../../base/words.js";
import { type LibsvmLayout, libsvmEntries, splitSparse, VALUE_COLUMN } from "../../../native/scan/formats/libsvm.js";
import type { ScanArgs } from "../../../native/scan/scanner.js";
import { type Entries, unlessMalformed } from "../../../native/scan/scanner.js";
import { shapeInput } from "../../columns.js";
import type { ColumnDefault, FileHead, Format, Input, LineFile, ReadContext } from "../../data-file.js";
import { sortNaturally } from "../../paths.js";
import { STREAM_SAMPLE_ROWS } from "../head.js";
import { findKeys, keyedLayout } from "../keys.js";
import { MAX_COLUMNS } from "./header.js";
import { KeyedLineReader, openLines } from "./keyed-reader.js";
import { isSeekable, readRange, spreadOver } from "./ranges.js";

const BLOCKS_SAMPLED = 4;
const SPARSE_COLUMN = /^(f\d+|field_\d+|features|qid)$/;

interface LibsvmFile extends LineFile {
  /** The lists whose ids keep their values, as weights. */
  weighted: string[];
}

class LibsvmReader extends KeyedLineReader<LibsvmLayout> {
  readonly #valueColumns: Set<string>;

  constructor(input: Input<LibsvmFile>, block: number, context: ReadContext) {
    super(input, block, { ...keyedLayout(input), dropsValues: false, weighted: input.file.weighted }, context);
    this.#valueColumns = new Set(input.file.columns.filter((name) => VALUE_COLUMN.test(name)));
  }

  protected scan(args: ScanArgs<LibsvmLayout>): number {
    return this.context.kernels.scanLibsvm(args);
  }

  protected entries(line: string): Entries {
    const { row, dropped } = libsvmEntries(line, this.#valueColumns, this.layout.weighted ?? []);
    if (dropped && !this.layout.dropsValues) {
      this.layout.dropsValues = true;
      const key = dropped.field ?? dropped.index;
      this.context.warn(
        `Warning: in ${this.input.file.name}, ${dropped.field ? "field" : "index"} ${key} is read as an id, so its values count as 1; to keep them, train with features.f${key}.type = "number", or features.${dropped.field ? `field_${key}` : "features"}.weighted = true.`,
      );
    }
    return row;
  }
}

function sampleLines(file: LineFile, head: FileHead): string[] {
  const texts = isSeekable(file)
    ? spreadOver(file.blocks, BLOCKS_SAMPLED).map((block) => readRange(file, block).text)
    : [head.text.subarray(file.headBytes)];
  return texts.flatMap((text) => (text.toString().match(/[^\r\n]+/g) ?? []).slice(0, STREAM_SAMPLE_ROWS));
}

/** An index is a number if it has values other than 0 and 1; so is a field of one index. */
function findValueColumns(lines: readonly string[]): string[] {
  const keys = new Map<string, { index: string; isOneIndex: boolean; hasValues: boolean }>();
  for (const line of lines) {
    for (const { field, index, value } of unlessMalformed(() => splitSparse(line))?.entries ?? []) {
      const seen = keys.get(field ?? index) ?? { index, isOneIndex: true, hasValues: false };
      seen.isOneIndex &&= index === seen.index;
      seen.hasValues ||= index !== "qid" && Number(value) !== 0 && Number(value) !== 1;
      keys.set(field ?? index, seen);
    }
  }
  return [...keys].filter(([, seen]) => seen.isOneIndex && seen.hasValues).map(([key]) => `f${key}`);
}

function defaultOf(name: string): ColumnDefault {
  if (name === "qid") return { type: "ignore" };
  // A field that always has one index in the sample may have several later.
  return { type: VALUE_COLUMN.test(name) ? "number" : "ids" };
}

export const libsvmFormat: Format<LibsvmFile> = {
  async open(head, { known, expected, weighted = [] }, _log, kernels) {
    const file = { ...openLines(head, "libsvm"), weighted };
    if (file.rows === 0) return file;
    // Which indices are numbers is decided once, by the first file that a model is trained on.
    const inherited = known?.filter((name) => SPARSE_COLUMN.test(name));
    const names = inherited ?? [
      ...expected.filter((name) => VALUE_COLUMN.test(name)),
      ...(weighted.includes("features") ? [] : findValueColumns(sampleLines(file, head))),
    ];
    const columns = [...new Set(names)];
    if (columns.length > MAX_COLUMNS) {
      throw new InputError(
        `${file.name}: more than the limit of ${count(MAX_COLUMNS, "column")} have values other than 1; write 1 for each index that is an id, or add ${setting("features.features.weighted", "true")}`,
      );
    }
    const found = await findKeys({ ...file, columns }, LibsvmReader, known, kernels);
    const features = sortNaturally(found.filter((name) => name !== "label"));
    const labels = found.includes("label") ? ["label"] : [];
    const defaults = { features: Object.fromEntries(features.map((name) => [name, defaultOf(name)])) };
    return { ...file, columns: [...labels, ...features], defaults };
  },
  read: (input, block, context) => new LibsvmReader(input, block, context),
  values: (file, block, context) => new LibsvmReader(shapeInput(file), block, context).values(),
};
