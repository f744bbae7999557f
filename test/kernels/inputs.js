// Valid arguments for the kernels that take pages or a text layout.

import { ColumnKind, Cursor } from "../../dist/native/scan/text.js";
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

const KIND_WORDS = { skip: 0, label: 1, number: 1, id: 2, hex: 2, time: 2 };

/** A column is a kind's name, or that and its option. Columns fill the record in their order. */
export function makeLayout(columns, { delimiter = ",", decimal = ".", skipsEmptyRows = false } = {}) {
  let fixedWords = 0;
  const labels = [];
  const words = columns.flatMap((column, number) => {
    const [kind, option = 0] = [column].flat();
    if (kind === "label") labels.push(number, 0, 0, 0, number, 1, 0, 1);
    fixedWords += KIND_WORDS[kind];
    return [ColumnKind[kind], fixedWords - KIND_WORDS[kind], option.codePointAt?.(0) ?? option];
  });
  return {
    delimiter: delimiter.codePointAt(0),
    decimal: decimal.codePointAt(0),
    skipsEmptyRows,
    columns: Int32Array.from(words),
    labels: Int32Array.from(labels),
    fixedWords,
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
