// Rows as libsvm text, which has a label and numbered features, but no names and no ids.

import { InputError } from "../../base/errors.js";
import { option, setting } from "../../base/option-names.js";
import { listOf, quote } from "../../base/words.js";
import type { Value } from "../../data/data-file.js";
import { deriveSeed, hashId } from "../../native/hash.js";
import { isMissing, parseHex, parseNumber } from "../../native/scan/cells.js";
import { idWords } from "../../native/scan/record.js";
import { parseId } from "../../native/scan/values/ids.js";
import type { ConversionNotes } from "../notes.js";
import { isWeighted, type Pair } from "../read/lists.js";
import type { ColumnRole } from "../read/roles.js";
import type { RowBlock } from "../read/rows.js";
import { scalarText } from "./cells.js";

/** Linear solvers keep a weight for every index up to the greatest. */
const HASH_BITS = 24;
/** The columns that reading libsvm or libffm gives. They are written back under their own indices. */
const OWN_NAME = /^(?:f(\d+)|field_(\d+)|features)$/;

/** Each with its weight. */
function itemsOf(value: Value, role: ColumnRole): [item: string, weight: number][] {
  const pairs = isWeighted(role) ? ((value ?? []) as Pair[]) : [value].flat().map((item): Pair => [item, 1]);
  return pairs.flatMap(([item, weight]) =>
    isMissing(scalarText(item, role)) ? [] : [[scalarText(item, role), weight]],
  );
}

function labelText(value: Value, role: ColumnRole): string | undefined {
  const text = scalarText(value, role);
  const positive = role.label?.values.kind === "binary" ? role.label.values.positive : undefined;
  if (isMissing(text)) return undefined;
  if (positive !== undefined) return parseId(text) === parseId(positive) ? "1" : "0";
  if (parseNumber(text, ".") !== undefined) return text;
  return /^(true|yes|t|y)$/i.test(text) ? "1" : /^(false|no|f|n)$/i.test(text) ? "0" : undefined;
}

/** An item's index and value, or undefined if it is malformed. */
type Entry = (item: string) => [index: number, value: string] | undefined;

function numberEntry(index: number): Entry {
  return (item) => (parseNumber(item, ".") === undefined ? undefined : [index, item]);
}

function hashedEntry({ name, isHex }: ColumnRole, firstIndex: number): Entry {
  const seed = deriveSeed(0, name);
  return (item) => {
    const id = isHex ? parseHex(item) : parseId(item);
    return id === undefined ? undefined : [firstIndex + (hashId(...idWords(id), seed) >>> (32 - HASH_BITS)), "1"];
  };
}

const indexEntry: Entry = (item) => (/^\d{1,15}$/.test(item) ? [Number(item), "1"] : undefined);

function entriesOf(features: readonly ColumnRole[], notes: ConversionNotes): { entry: Entry; field?: string }[] {
  const own = features.map(({ name }) => OWN_NAME.exec(name));
  if (own.every((match) => match !== null))
    return own.map(([, index, field]) => ({ entry: index ? numberEntry(Number(index)) : indexEntry, field }));
  const [numbers, ids] = ["number", "id"].map((use) => features.filter((role) => role.use === use));
  const names = (roles: ColumnRole[]): string =>
    listOf(
      roles.map(({ name }) => name),
      6,
    );
  if (numbers.length > 0)
    notes.add(`libsvm keeps no names: ${names(numbers)} are its features from 1, and 0 where missing.`);
  if (ids.length > 0)
    notes.add(
      `libsvm has no ids: those of ${names(ids)} are hashed to 2^${HASH_BITS} features, which some will share.`,
    );
  return features.map((role) => ({
    entry: role.use === "number" ? numberEntry(numbers.indexOf(role) + 1) : hashedEntry(role, numbers.length + 1),
  }));
}

export async function* libsvmText(
  source: AsyncIterable<RowBlock>,
  roles: readonly ColumnRole[],
  notes: ConversionNotes,
): AsyncGenerator<string> {
  const labels = roles.filter(({ use }) => use === "label");
  if (labels.length !== 1) throw new InputError(`libsvm has one label; name it with ${option("data.label")}`);
  const features = roles.filter(({ use, name }) => use === "number" || use === "id" || OWN_NAME.test(name));
  const others = roles.filter((role) => role !== labels[0] && !features.includes(role));
  if (others.length > 0) notes.add(`libsvm has no place for ${listOf(others.map(({ name }) => name))}.`);
  const columns = entriesOf(features, notes).map((how, at) => ({ ...how, column: roles.indexOf(features[at]) }));
  const labelColumn = roles.indexOf(labels[0]);
  const line = (rows: RowBlock, values: Value[], row: number): string => {
    const label = labelText(values[labelColumn], labels[0]);
    if (label === undefined)
      throw rows.fault(
        row,
        labels[0],
        `libsvm needs a number as the label; correct it, or add ${setting("data.positive", "VALUE")}`,
      );
    const [pairs, triples] = [new Map<number, string>(), [] as string[]];
    for (const { column, entry, field } of columns) {
      for (const [item, weight] of itemsOf(values[column], roles[column])) {
        const [index, amount] = entry(item) ?? [];
        const value = weight === 1 ? amount : String(weight);
        if (index === undefined || value === undefined)
          throw rows.fault(
            row,
            roles[column],
            `${quote(item)} is not of the kind of the column's other values; correct it`,
          );
        if (field !== undefined) triples.push(`${field}:${index}:${value}`);
        else if (Number(value) !== 0)
          pairs.set(index, pairs.has(index) ? String(Number(pairs.get(index)) + Number(value)) : value);
      }
    }
    const sorted = [...pairs].sort(([a], [b]) => a - b).map((pair) => pair.join(":"));
    return `${[label, ...sorted, ...triples].join(" ")}\n`;
  };
  for await (const rows of source) yield rows.values.map((values, row) => line(rows, values, row)).join("");
}
