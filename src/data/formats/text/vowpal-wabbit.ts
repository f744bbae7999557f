// Vowpal Wabbit's text. src/native/scan/formats/vowpal-wabbit.ts says how its features become columns.
import { keyPath, quote } from "../../../base/words.js";
import {
  HEAD_COLUMNS,
  isNumberColumn,
  numberColumnOf,
  splitVowpal,
  type VowpalColumns,
  vowpalColumns,
  vowpalEntries,
} from "../../../native/scan/formats/vowpal-wabbit.js";
import type { RecordLayout } from "../../../native/scan/record.js";
import { type Entries, MalformedRow, type ScanArgs, unlessMalformed } from "../../../native/scan/scanner.js";
import { shapeInput } from "../../columns.js";
import type { ColumnDefault, Format, Input, LineFile, ReadContext } from "../../data-file.js";
import { findKeys, keyedLayout, withAbsent } from "../keys.js";
import { KeyedLineReader, openLines, sampleLines } from "./keyed-reader.js";

/** A feature with values is a number if this share of the rows have it. Rarer ones are weighted ids, as words are. */
const NUMBER_SHARE = 0.25;
const MAX_NUMBERS = 1000;

class VowpalReader extends KeyedLineReader<RecordLayout> {
  readonly #columns: VowpalColumns;

  constructor(input: Input<LineFile>, block: number, context: ReadContext) {
    super(input, block, keyedLayout(input), context);
    this.#columns = vowpalColumns(this.layout);
  }

  protected scan(args: ScanArgs<RecordLayout>): number {
    return this.context.kernels.scanVowpal(args);
  }

  protected entries(line: string): Entries {
    const row = vowpalEntries(line, this.#columns);
    for (const { column } of this.input.fields) {
      const name = this.input.file.columns[column];
      const items = row.get(name);
      if (!Array.isArray(items) || !Array.isArray(items[0]) || this.#columns.weighted.has(name)) continue;
      throw new MalformedRow(
        `the namespace ${quote(name)} has a value other than 1, but is read without weights`,
        `set ${keyPath(["features", name, "weighted"])} = true for training`,
        line.indexOf("|") + 1,
      );
    }
    return row;
  }
}

/** The columns of the features that are numbers, and the namespaces in which others have values. */
function surveyValues(
  lines: readonly string[],
  given: readonly string[],
): { numbers: string[]; weighted: Set<string> } {
  const seen = new Map<string, { list: string; times: number; hasValues: boolean; values: Set<number> }>();
  for (const feature of lines.flatMap((line) => unlessMalformed(() => splitVowpal(line))?.features ?? [])) {
    const { list, value } = feature;
    const column = numberColumnOf(feature);
    const found = seen.get(column) ?? { list, times: 0, hasValues: false, values: new Set() };
    found.times++;
    found.hasValues ||= value !== 0 && value !== 1;
    if (found.values.size < 2) found.values.add(value);
    seen.set(column, found);
  }
  const valued = [...seen].filter(([, { hasValues }]) => hasValues);
  // An id under a scaled namespace has a value too, but always the same.
  const common = valued.filter(
    ([column, { times, values }]) => isNumberColumn(column) && values.size > 1 && times >= NUMBER_SHARE * lines.length,
  );
  const numbers = new Set([...given, ...(common.length > MAX_NUMBERS ? [] : common.map(([column]) => column))]);
  const weighted = new Set(valued.filter(([column]) => !numbers.has(column)).map(([, { list }]) => list));
  return { numbers: [...numbers], weighted };
}

function defaultOf(name: string, weighted: ReadonlySet<string>): ColumnDefault {
  if (name === "tag") return { type: "ignore", reason: "it only names the row" };
  if (name === "base") return { type: "ignore", reason: "it is another model's prediction" };
  return isNumberColumn(name) ? { type: "number" } : { type: "ids", ...(weighted.has(name) && { weighted: true }) };
}

export const vowpalFormat: Format<LineFile> = {
  async open(head, hints, log, kernels) {
    const file = openLines(head, "vw");
    if (file.rows === 0) return file;
    const { known, expected } = hints;
    // Which features are numbers is decided once, by the first file that a model is trained on.
    const { numbers, weighted } = known
      ? { numbers: known.filter(isNumberColumn), weighted: new Set<string>() }
      : surveyValues(sampleLines(file, head), expected.filter(isNumberColumn));
    // A line may leave out its importance, base and tag, and so may a whole file.
    const optional = HEAD_COLUMNS.slice(1).filter((name) => known?.includes(name));
    const found = await findKeys({ ...file, columns: [...optional, ...numbers] }, VowpalReader, known, kernels);
    const lists = found.filter((name) => !HEAD_COLUMNS.includes(name) && !isNumberColumn(name));
    const ordered = [...HEAD_COLUMNS.filter((name) => found.includes(name)), ...lists, ...numbers];
    const columns = withAbsent(file, ordered, hints, log);
    const features = columns.filter((name) => name !== "label" && name !== "weight");
    return {
      ...file,
      columns,
      defaults: {
        weight: columns.find((name) => name === "weight"),
        features: Object.fromEntries(features.map((name) => [name, defaultOf(name, weighted)])),
      },
      noLabelProblem: `${file.name}: no line has a label; start each with one, and a space before the bar`,
    };
  },
  read: (input, block, context) => new VowpalReader(input, block, context),
  values: (file, block, context) => new VowpalReader(shapeInput(file), block, context).values(),
};
