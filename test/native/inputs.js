// Valid arguments for the kernels that take pages or a text layout.

import { classKey } from "../../dist/native/scan/cells.js";
import { CellRule, ColumnKind, ColumnSpec, Cursor, ListShape } from "../../dist/native/scan/constants.js";
import { idWords, REFUSE, setColumn, wordsOfKind } from "../../dist/native/scan/record.js";
import { SEGMENT_HEADER_WORDS, SEGMENTS, SegmentHeader } from "../../dist/native/table/constants.js";
import { recordWords } from "../../dist/native/table/embeddings.js";
import { range } from "./support.js";

/** A store with room for the places below `places`. `views` are its pages. */
export function makeStore(kernels, shape, places, pageShift = 3) {
  const pages = kernels.createPages(false);
  const views = range(Math.ceil(places / 2 ** pageShift)).map((page) =>
    pages.allocate(page, recordWords(shape) << pageShift),
  );
  return { ...shape, pages, pageShift, views };
}

/** An empty index. `segments` holds each table's pages. */
export function makeIndex(kernels, tables) {
  const pages = kernels.createPages(false);
  const segments = tables.map(({ split, words, capacity, limit = capacity - 1 }, table) =>
    range(split ? SEGMENTS : 1).map((segment) => {
      const page = pages.allocate(table * SEGMENTS + segment, SEGMENT_HEADER_WORDS + capacity * words);
      page[SegmentHeader.limit] = limit;
      return page;
    }),
  );
  return { pages, tables: Int32Array.from(tables.flatMap(({ split, words }) => [split ? 1 : 0, words])), segments };
}

export function joined(arrays) {
  const words = new Int32Array(arrays.reduce((length, array) => length + array.length, 0));
  let at = 0;
  for (const array of arrays) {
    words.set(array, at);
    at += array.length;
  }
  return words;
}

const REFUSING = { ifMissing: REFUSE, ifUnknown: REFUSE };
const [NUMBERS, BINARY] = [
  { min: -Infinity, max: Infinity },
  { kind: ColumnKind.class, classes: ["0", "1"] },
];
const RULES = {
  label: { ...BINARY, ...REFUSING },
  positive: { ...BINARY, ...REFUSING, ifUnknown: 0 },
  class: {
    ...BINARY,
    classes: ["7", "-3", "42", "0.5", "2.5", "007", "tea", "é語"],
    ...REFUSING,
    ifMissing: Number.NaN,
  },
  amount: { kind: ColumnKind.bounded, ...NUMBERS, ...REFUSING },
  weight: { kind: ColumnKind.bounded, ...NUMBERS, min: 0, ifMissing: 1 },
  price: { kind: ColumnKind.number, classes: ["$", "USD", "€", "%"], values: [1, 1, 1, 100] },
  written: { kind: ColumnKind.id, rules: CellRule.asWritten },
  date: { kind: ColumnKind.id, rules: CellRule.calendar },
  probability: { kind: ColumnKind.bounded, min: 0, max: 1, ifMissing: Number.NaN },
};

/**
 * A column is the name of a kind or of one of `RULES`; or that and a separator; or an object with that `name` and more
 * words of a `ColumnSpec`. Columns fill the record in order.
 */
export function makeLayout(names, { delimiter = ",", decimal = ".", skipsEmptyRows = false, ...syntax } = {}) {
  const columns = new Int32Array(names.length * ColumnSpec.length);
  const entries = [];
  let word = 0;
  for (const [column, named] of names.entries()) {
    const [described, separator] = [named].flat();
    const { name, ...more } = typeof described === "string" ? { name: described } : described;
    const { classes = [], values = [], ...rule } = { ...(RULES[name] ?? { kind: ColumnKind[name] }), ...more };
    const place = { word, firstClass: entries.length, classCount: classes.length };
    setColumn(columns, column, { list: separator && ListShape.ids, ...rule, ...place, separators: separator });
    const keyed = classes.map((text, at) => ({ key: classKey(text), value: values[at] ?? at }));
    for (const { key, value } of keyed.sort((a, b) => Number(a.key - b.key))) entries.push([...idWords(key), value]);
    if (name !== "skip") word += wordsOfKind(rule.kind);
  }
  return {
    delimiter: Buffer.from(delimiter),
    quotes: true,
    escapes: false,
    stopsAtEscape: false,
    ...syntax,
    decimal: decimal.codePointAt(0),
    skipsEmptyRows,
    columns,
    classes: Int32Array.from(entries.flat()),
    limits: new Int32Array(0),
    fixedWords: word,
  };
}

export function makeScan(text, layout, { rows = 64, words = 1024 } = {}) {
  return {
    // Not from Buffer's pool, so that the sanitizer sees a read past the end.
    text: Buffer.from(new TextEncoder().encode(text).buffer),
    layout,
    records: new Int32Array(words),
    starts: new Int32Array(rows),
    rowOffsets: new Int32Array(rows),
    cursor: new Int32Array(Cursor.length),
  };
}
