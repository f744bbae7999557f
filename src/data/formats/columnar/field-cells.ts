// Copies one field's encoded values from a column's pages into rows' records.
import { ListCell, MAX_LIST } from "../../../native/scan/constants.js";
import { setList } from "../../../native/scan/record.js";
import type { InputField, ReadContext } from "../../data-file.js";
import type { Records } from "../../records.js";
import { recordLayout } from "../layout.js";
import { infinityNotice } from "../problems.js";
import { type Encoding, encodePools, REFUSED } from "./encode-pools.js";
import type { ColumnReader, Page } from "./page.js";

/** Rows that lie within one page of every column. */
export interface RowSlice {
  first: number;
  rows: number;
  /** Each record's words so far. */
  lengths: Int32Array;
  starts: Int32Array;
  /** For each row, 0, or 1 + a column that is at fault. */
  faults: Int32Array;
}

function copyWords(words: Int32Array, indices: Int32Array, into: Int32Array, starts: Int32Array): void {
  for (let row = 0; row < indices.length; row++) into[starts[row]] = words[indices[row]];
}

function copyPairs(words: Int32Array, indices: Int32Array, into: Int32Array, starts: Int32Array): void {
  for (let row = 0; row < indices.length; row++) {
    const from = indices[row] << 1;
    const to = starts[row];
    into[to] = words[from];
    into[to + 1] = words[from + 1];
  }
}

export class FieldCells {
  readonly isList: boolean;
  readonly #encoding: Encoding;
  readonly #isWide: boolean;
  #page!: Page;
  #encoded!: Records;
  #refusesAny = false;

  constructor(
    private readonly field: InputField,
    readonly pages: ColumnReader,
    private readonly context: Pick<ReadContext, "kernels" | "warn">,
  ) {
    this.isList = field.kind === "id" && field.separator !== undefined;
    this.#isWide = field.kind === "id" || field.kind === "time";
    const layout = recordLayout({ fields: [{ ...field, word: 0, column: 0 }], fixedWords: this.#isWide ? 2 : 1 }, 1);
    // Limits compare the columns of a whole row, so the reader checks them.
    this.#encoding = { ...layout, limits: new Int32Array(0), items: pages.isList };
  }

  /** Returns the row at which the page ends. */
  moveTo(row: number): number {
    const page = this.pages.pageAt(row);
    // Pages share their column's dictionary.
    if (!this.#page || page.pools[0] !== this.#page.pools[0]) {
      this.#encoded = encodePools(page.pools, this.#encoding, this.context.kernels);
      if (this.#encoding.infinities?.[0]) this.context.warn(infinityNotice(this.field));
      this.#refusesAny = this.#encoded.starts.includes(REFUSED);
    }
    this.#page = page;
    return page.end;
  }

  /** For a field that is not a list. */
  copyValues({ first, rows, starts, faults }: RowSlice, into: Int32Array): void {
    const { indices, listStarts } = this.#page;
    const { words, starts: places } = this.#encoded;
    const from = first - this.#page.first;
    const { word, column } = this.field;
    const isWide = this.#isWide;
    // Unless a value was refused, each lies at a multiple of its size, which saves a look-up that misses the cache.
    if (!listStarts && !this.#refusesAny) {
      (isWide ? copyPairs : copyWords)(words, indices.subarray(from, from + rows), into.subarray(word), starts);
      return;
    }
    for (let row = 0; row < rows; row++) {
      const place = listStarts ? this.#onlyItem(listStarts, from + row) : places[indices[from + row]];
      if (place === REFUSED) faults[row] ||= 1 + column;
      else {
        const to = starts[row] + word;
        into[to] = words[place];
        if (isWide) into[to + 1] = words[place + 1];
      }
    }
  }

  #onlyItem(listStarts: Int32Array, row: number): number {
    const length = listStarts[row + 1] - listStarts[row];
    return length > 1 ? REFUSED : this.#encoded.starts[length === 0 ? 0 : this.#page.indices[listStarts[row]]];
  }

  /** Adds each row's ids to its length. With `into`, it writes them there too. */
  copyLists({ first, rows, lengths, starts, faults }: RowSlice, into?: Int32Array): void {
    const { indices, listStarts } = this.#page;
    const { words, starts: places } = this.#encoded;
    const { word, column } = this.field;
    for (let row = 0, at = first - this.#page.first; row < rows; row++, at++) {
      if (faults[row] !== 0) continue;
      let length = lengths[row];
      for (
        let cell = listStarts ? listStarts[at] : at, end = listStarts ? listStarts[at + 1] : at + 1;
        cell < end;
        cell++
      ) {
        const place = places[indices[cell]];
        if (place === REFUSED) faults[row] = 1 + column;
        const size = place === REFUSED ? 0 : 2 * words[place + ListCell.count];
        for (let copied = 0; into && copied < size; copied++)
          into[starts[row] + length + copied] = words[place + ListCell.length + copied];
        length += size;
      }
      if (length - lengths[row] > 2 * MAX_LIST) faults[row] = 1 + column;
      if (faults[row] !== 0) continue;
      if (into) setList(into, starts[row] + word, lengths[row], (length - lengths[row]) / 2);
      lengths[row] = length;
    }
  }
}
