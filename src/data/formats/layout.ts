// What a scanner is to do with each column.

import { parseId } from "../../native/scan/cells.js";
import { ColumnKind, idWords, MISSING_LABEL, type RecordLayout } from "../../native/scan/text.js";
import type { Input } from "../data-file.js";
import type { Field } from "../fields.js";
import type { Label } from "../label.js";

const inEveryCase = (words: string[]): string[] =>
  words.flatMap((word) => [word, word.toUpperCase(), word[0].toUpperCase() + word.slice(1)]);
/** Also as spreadsheets, printf and NumPy's savetxt write it with an exponent. */
const inEveryNotation = (whole: string): string[] => [
  whole,
  ...["E+00", ".00E+00", ".000000e+00", `.${"0".repeat(18)}e+00`].map((end) => whole + end),
];
const POSITIVE = [...inEveryNotation("1"), "+1", ...inEveryCase(["true", "yes", "t", "y"])];
const NEGATIVE = inEveryCase(["false", "no", "f", "n"]);

/** A file writes the negative class as 0 or as -1; one with both is not binary. */
function labelTexts({ values }: Label, lowValue: number): [string[], string[]] {
  const { positive, negative } = values.kind === "binary" ? values : {};
  if (positive !== undefined) return [[positive], negative === undefined ? [] : [negative]];
  const [zero, minusOne] = [lowValue >= 0 ? inEveryNotation("0") : [], lowValue <= 0 ? inEveryNotation("-1") : []];
  return [POSITIVE, [...NEGATIVE, ...zero, ...minusOne]];
}

/** Each value's id and meaning. 0 and 1 come first, because a scanner tries them in order. */
function labelValues(label: Label, lowValue: number): number[][] {
  const [positives, negatives] = labelTexts(label, lowValue);
  const values = [
    ...negatives.map((text) => [text, 0] as const),
    ...positives.map((text) => [text, 1] as const),
    ...(label.optional ? [["", MISSING_LABEL] as const] : []),
  ];
  values.sort(([a], [b]) => Number(/^-?\d$/.test(b)) - Number(/^-?\d$/.test(a)));
  return values.map(([text, value]) => [...idWords(parseId(text, ".")), value]);
}

function kindAndOption(field: Field): [number, number] {
  switch (field.kind) {
    case "label":
      return [ColumnKind.label, Number(labelTexts(field.label, 0)[1].length === 0)];
    case "id":
      return [field.encoding === "hex" ? ColumnKind.hex : ColumnKind.id, field.separator?.charCodeAt(0) ?? 0];
    case "time":
      return [ColumnKind.time, 0];
    default:
      return [ColumnKind.number, Number(field.kind === "weight")];
  }
}

/** `lowValues` tells, for each of the `width` columns, whether it has zeros (1), minus ones (-1) or either (0). */
export function recordLayout(
  { fields, fixedWords }: Pick<Input, "fields" | "fixedWords">,
  width: number,
  lowValues: readonly number[] = [],
): RecordLayout {
  const columns = new Int32Array(3 * width);
  const labels: number[] = [];
  for (const field of fields) {
    const [kind, option] = kindAndOption(field);
    columns.set([kind, field.word, option], 3 * field.column);
    if (field.kind !== "label") continue;
    for (const entry of labelValues(field.label, lowValues[field.column] ?? 0)) labels.push(field.column, ...entry);
  }
  return { columns, labels: Int32Array.from(labels), fixedWords };
}

/** An input has many blocks, and making its layout again for each would show in the time. */
export function oncePerInput<Key extends Input, Made>(make: (input: Key) => Made): (input: Key) => Made {
  const made = new WeakMap<Key, Made>();
  return (input) => made.get(input) ?? (made.set(input, make(input)).get(input) as Made);
}
