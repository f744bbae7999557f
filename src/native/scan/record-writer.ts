// One row's values to a record, for every format. Twin of native/scan/record.h.
import { asFloats } from "../../base/arrays.js";
import { type Decimal, findHex, findId, ID_WORDS, isMissing, parseNumber, setId, splitList, trim } from "./cells.js";
import { parseTime } from "./cells-time.js";
import { ColumnKind, MAX_LIST, MISSING_LABEL, type RecordLayout, ScanStatus } from "./text.js";

/** A cell as its format holds it. Delimited text gives strings, with a point as the decimal mark. */
export type Value = string | number | bigint | boolean | null | undefined | Date | Value[] | { [key: string]: Value };

function findWhole(value: number | bigint, isHex: boolean): boolean {
  if (!(value >= -(2 ** 63) && value < 2 ** 64 && (typeof value === "bigint" || Number.isInteger(value)))) return false;
  setId(value);
  if (isHex && value < 0 && value >= -(2 ** 31)) ID_WORDS[1] = 0;
  return true;
}

type Scalar = string | number | bigint;

/** Everything but a number becomes the text that a cell would hold. A list of one value is that value. */
function scalarOf(value: Value): Scalar | undefined {
  if (typeof value === "string") return trim(value);
  if (value === null || value === undefined || Number.isNaN(value)) return "";
  if (typeof value !== "object") return typeof value === "number" || typeof value === "bigint" ? value : String(value);
  if (value instanceof Date) return value.toJSON() ?? undefined;
  return Array.isArray(value) && value.length <= 1 && !Array.isArray(value[0]) ? scalarOf(value[0]) : undefined;
}

export class RecordWriter {
  /** After a write: the record's words, or the column at fault. */
  used = 0;
  faultColumn = 0;
  #records: Int32Array = new Int32Array(0);
  #floats: Float32Array = new Float32Array(0);
  #start = 0;

  constructor(
    private readonly layout: RecordLayout,
    private readonly decimal: Decimal = ".",
  ) {}

  /** Writes a record at `start`, where its fixed words must fit. Returns a `ScanStatus`. `base` is a record that undefined values are taken from. */
  write(values: ArrayLike<Value>, records: Int32Array, start: number, base?: Int32Array): number {
    const { columns, fixedWords } = this.layout;
    if (records !== this.#records) this.#floats = asFloats(records);
    this.#records = records;
    this.#start = start;
    this.used = fixedWords;
    for (let column = 0; 3 * column < columns.length; column++) {
      if (columns[3 * column] === ColumnKind.skip) continue;
      const value = values[column];
      const status =
        base && value === undefined
          ? this.#copy(column, base)
          : this.#store(column, value, start + columns[3 * column + 1]);
      this.faultColumn = column;
      if (status !== ScanStatus.done) return status;
    }
    return ScanStatus.done;
  }

  #copy(column: number, base: Int32Array): number {
    const { columns } = this.layout;
    const [kind, from] = [columns[3 * column], columns[3 * column + 1]];
    const word = this.#start + from;
    this.#records[word] = base[from];
    if (kind >= ColumnKind.id) this.#records[word + 1] = base[from + 1];
    if (kind < ColumnKind.id || !columns[3 * column + 2]) return ScanStatus.done;
    const words = 2 * base[from + 1];
    if (this.#start + this.used + words > this.#records.length) return ScanStatus.full;
    this.#records[word] = this.used;
    this.#records.set(base.subarray(base[from], base[from] + words), this.#start + this.used);
    this.used += words;
    return ScanStatus.done;
  }

  #store(column: number, value: Value, word: number): number {
    const kind = this.layout.columns[3 * column];
    const option = this.layout.columns[3 * column + 2];
    const isId = kind === ColumnKind.id || kind === ColumnKind.hex;
    if (isId && option) return this.#storeList(kind, value, option, word);
    const scalar = scalarOf(value);
    if (scalar === undefined) return ScanStatus.badCell;
    if (isId) return this.#storeId(kind, scalar, word);
    let result: number | undefined;
    if (kind === ColumnKind.time) result = parseTime(String(scalar));
    else if (kind === ColumnKind.label) result = this.#label(column, scalar, option);
    else result = option ? this.#weight(scalar) : this.#number(scalar, value);
    if (result === undefined) return ScanStatus.badCell;
    if (kind === ColumnKind.time) this.#records.set([result, 0], word);
    else this.#floats[word] = result;
    return ScanStatus.done;
  }

  #number(scalar: Scalar, value?: Value): number | undefined {
    if (typeof value === "boolean") return Number(value);
    if (typeof scalar === "string") return parseNumber(scalar, this.decimal);
    const number = Math.fround(Number(scalar));
    return Number.isFinite(number) ? number : undefined;
  }

  #weight(scalar: Scalar): number | undefined {
    const weight = this.#number(scalar);
    if (Number.isNaN(weight)) return 1;
    return weight !== undefined && weight >= 0 ? weight : undefined;
  }

  #label(column: number, scalar: Scalar, othersAreNegative: number): number | undefined {
    const { labels } = this.layout;
    this.#findId(ColumnKind.id, scalar);
    for (let at = 0; at < labels.length; at += 4) {
      if (labels[at] === column && labels[at + 1] === ID_WORDS[0] && labels[at + 2] === ID_WORDS[1])
        return labels[at + 3] === MISSING_LABEL ? Number.NaN : labels[at + 3];
    }
    return othersAreNegative && !(typeof scalar === "string" && isMissing(scalar)) ? 0 : undefined;
  }

  /** Leaves it in `ID_WORDS`. */
  #findId(kind: number, scalar: Scalar): boolean {
    const isHex = kind === ColumnKind.hex;
    if (typeof scalar !== "string" && findWhole(scalar, isHex)) return true;
    if (isHex) return typeof scalar === "string" && findHex(scalar);
    findId(String(scalar), this.decimal);
    return true;
  }

  #storeId(kind: number, scalar: Scalar, word: number): number {
    if (!this.#findId(kind, scalar)) return ScanStatus.badCell;
    this.#records[word] = ID_WORDS[0];
    this.#records[word + 1] = ID_WORDS[1];
    return ScanStatus.done;
  }

  #storeList(kind: number, value: Value, separator: number, word: number): number {
    const records = this.#records;
    const isText = typeof value === "string";
    const items = isText
      ? splitList(trim(value), String.fromCharCode(separator))
      : Array.isArray(value)
        ? value
        : [value];
    records[word] = this.used;
    records[word + 1] = 0;
    for (const item of items) {
      const scalar = isText ? (item as string) : Array.isArray(item) ? undefined : scalarOf(item);
      if (scalar === undefined) return ScanStatus.badCell;
      if (typeof scalar === "string" && isMissing(scalar)) continue;
      if (records[word + 1]++ === MAX_LIST) return ScanStatus.longList;
      if (this.#start + this.used + 2 > records.length) return ScanStatus.full;
      if (this.#storeId(kind, scalar, this.#start + this.used) !== ScanStatus.done) return ScanStatus.badCell;
      this.used += 2;
    }
    return ScanStatus.done;
  }
}
