// What the scanner is to do with each column of a file.
import { InputError } from "../../base/errors.js";
import { listOf, quote, suggest } from "../../base/words.js";
import { parseId } from "../../kernels/cells.js";
import { ColumnKind, idWords, type TextLayout } from "../../kernels/text.js";
import { findColumn, fixedWords, type Label, type Schema } from "../schema.js";
import type { TextFile } from "./text-file.js";

const inEveryCase = (words: string[]): string[] =>
  words.flatMap((word) => [word, word.toUpperCase(), word[0].toUpperCase() + word.slice(1)]);
/** Also as spreadsheets, printf and NumPy's savetxt write it with an exponent. */
const inEveryNotation = (whole: string): string[] => [
  whole,
  ...["E+00", ".00E+00", ".000000e+00", `.${"0".repeat(18)}e+00`].map((end) => whole + end),
];
const POSITIVE = [...inEveryNotation("1"), "+1", ...inEveryCase(["true", "yes", "t", "y"])];
const NEGATIVE = inEveryCase(["false", "no", "f", "n"]);

/** Checks rows' shape, and stores nothing. */
export function shapeLayout(file: TextFile): TextLayout {
  return {
    delimiter: file.delimiter.charCodeAt(0),
    decimal: file.decimal.charCodeAt(0),
    skipsEmptyRows: true,
    columns: new Int32Array(3 * file.columns.length),
    labels: new Int32Array(0),
    fixedWords: 0,
  };
}

/** The file's own spelling of a name that the config gives in `source`. */
export function requireColumn(file: TextFile, name: string, source: string): string {
  const column = findColumn(file.columns, name);
  if (column >= 0) return file.columns[column];
  const remedy =
    file.hasHeader || file.format === "criteo" ? "" : " (the file has no header; add one, or set data.columns)";
  const line = Math.max(1, file.headLines);
  throw new InputError(
    `${file.name}, line ${line}: ${source} is ${quote(name)}, but no column has that name; ${suggest(name, file.columns)}${remedy}`,
  );
}

export function columnOf(file: TextFile, name: string, role: string): number {
  const column = findColumn(file.columns, name);
  if (column < 0) {
    const remedy =
      file.hasHeader || file.format === "criteo" ? "add or rename it" : "add a header line, or set data.columns";
    throw new InputError(
      `${file.name}, line ${Math.max(1, file.headLines)}: no column is named ${quote(name)}, ${role}; the columns are ${listOf(file.columns)}; ${remedy}`,
    );
  }
  const twin = file.columns.indexOf(file.columns[column], column + 1);
  if (twin >= 0) {
    throw new InputError(
      `${file.name}, line ${file.headLines}: columns ${column + 1} and ${twin + 1} are both named ${quote(name)}; rename one`,
    );
  }
  return column;
}

/** A file writes the negative class as 0 or as -1; one with both is not binary. */
function labelValues({ positive, negative }: Label, lowValue: number): [string[], string[]] {
  if (positive === undefined)
    return [
      POSITIVE,
      [...NEGATIVE, ...(lowValue >= 0 ? inEveryNotation("0") : []), ...(lowValue <= 0 ? inEveryNotation("-1") : [])],
    ];
  return [[positive], negative === undefined ? [] : [negative]];
}

/** Only training reads the timestamp, and prediction reads no label. */
export function schemaLayout(file: TextFile, schema: Schema, use: "train" | "evaluate" | "predict"): TextLayout {
  const layout = { ...shapeLayout(file), fixedWords: fixedWords(schema) };
  const labels: number[] = [];
  const place = (name: string, role: string, kind: number, word: number, option = 0): number => {
    const column = columnOf(file, name, role);
    if (layout.columns[3 * column] !== ColumnKind.skip) {
      throw new InputError(
        `${file.name}: column ${quote(file.columns[column])} would be read twice, once as ${quote(name)}; give each its own column`,
      );
    }
    layout.columns.set([kind, word, option], 3 * column);
    return column;
  };
  for (const [word, label] of use === "predict" ? [] : schema.labels.entries()) {
    const othersAreNegative = label.positive !== undefined && label.negative === undefined;
    const column = place(label.name, "the label", ColumnKind.label, word, Number(othersAreNegative));
    const [positives, negatives] = labelValues(label, file.lowValues[column]);
    // 0 and 1 come first, because the scanner tries them in order.
    const values = [...negatives.map((text) => [text, 0] as const), ...positives.map((text) => [text, 1] as const)];
    for (const [text, value] of values.sort(([a], [b]) => Number(/^-?\d$/.test(b)) - Number(/^-?\d$/.test(a)))) {
      labels.push(column, ...idWords(parseId(text, ".")), value);
    }
  }
  let word = schema.labels.length;
  for (const { name } of schema.numbers) place(name, "a feature of the model", ColumnKind.number, word++);
  for (const { name, encoding, separator } of schema.ids) {
    place(
      name,
      "a feature of the model",
      encoding === "hex" ? ColumnKind.hex : ColumnKind.id,
      word,
      separator?.charCodeAt(0),
    );
    word += 2;
  }
  if (schema.timestamp !== undefined && use === "train")
    place(schema.timestamp, "the timestamp", ColumnKind.position, word);
  // In a file with no label, a row of nothing but missing values is still a row to score.
  const skipsEmptyRows = schema.labels.some(({ name }) => findColumn(file.columns, name) >= 0);
  return { ...layout, labels: Int32Array.from(labels), skipsEmptyRows };
}
