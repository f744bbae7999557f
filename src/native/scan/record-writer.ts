// One row's values to a record, for every format. It is the reference of native/scan/record_writer.h.
import { asFloats } from "../../base/arrays.js";
import {
  type Decimal,
  hashText,
  isMissing,
  isMissingId,
  parseNumber,
  readClassKey,
  readHex,
  setFloatClassKey,
  setWhole,
  splitList,
  trim,
} from "./cells.js";
import { CellRule, ClassEntry, ColumnKind, ColumnSpec, ListCell, MAX_LIST, ScanStatus } from "./constants.js";
import { brokenLimit, REFUSE, type RecordLayout, setList, wordsOfKind } from "./record.js";
import { isInfinity, parseAmount } from "./values/amounts.js";
import { parseBoolean } from "./values/booleans.js";
import { fits64Bits, readId, setIdOfNumber } from "./values/ids.js";
import { isNoTime, parseTime, setTime, timeOfNumber } from "./values/times.js";

/** A cell as its format holds it. Delimited text gives strings, with a point as the decimal mark. */
export type Value = string | number | bigint | boolean | null | undefined | Date | Value[] | { [key: string]: Value };

type Scalar = string | number | bigint;

/** Everything but a number becomes the text that a cell would hold. A list of one value is that value. */
function scalarOf(value: Value): Scalar | undefined {
  if (typeof value === "string") return trim(value);
  if (value === null || value === undefined || Number.isNaN(value)) return "";
  if (typeof value !== "object") return typeof value === "number" || typeof value === "bigint" ? value : String(value);
  if (value instanceof Date) return value.toJSON() ?? undefined;
  return Array.isArray(value) && value.length <= 1 && !Array.isArray(value[0]) ? scalarOf(value[0]) : undefined;
}

function readHexId(scalar: Scalar, id: Int32Array): boolean {
  if (typeof scalar === "string") return readHex(scalar, id);
  if (!fits64Bits(scalar)) return false;
  setWhole(scalar, id);
  // Eight hex digits that were saved as an int32 may have become negative.
  if (scalar < 0 && scalar >= -(2 ** 31)) id[1] = 0;
  return true;
}

/** Its private methods take `spec`, the place of a column's `ColumnSpec` in the layout. */
export class RecordWriter {
  /** After a write: the record's words, or the column at fault. */
  used = 0;
  faultColumn = 0;
  readonly #columns: Int32Array;
  readonly #columnFloats: Float32Array;
  /** The low and high word of the id or class key that is being stored. */
  readonly #id = new Int32Array(2);
  #records: Int32Array = new Int32Array(0);
  #floats: Float32Array = new Float32Array(0);
  #start = 0;

  constructor(
    private readonly layout: RecordLayout,
    private readonly decimal: Decimal = ".",
  ) {
    this.#columns = layout.columns;
    this.#columnFloats = asFloats(layout.columns);
  }

  /**
   * Writes a record at `start`, where its fixed words must fit, and returns a `ScanStatus`.
   * Undefined values are taken from the record `base`, if there is one.
   */
  write(values: ArrayLike<Value>, records: Int32Array, start: number, base?: Int32Array): number {
    if (records !== this.#records) this.#floats = asFloats(records);
    this.#records = records;
    this.#start = start;
    this.used = this.layout.fixedWords;
    for (let column = 0, spec = 0; spec < this.#columns.length; column++, spec += ColumnSpec.length) {
      if (this.#columns[spec + ColumnSpec.kind] === ColumnKind.skip) continue;
      const value = values[column];
      const status = base && value === undefined ? this.#copy(spec, base) : this.#store(spec, value);
      this.faultColumn = column;
      if (status !== ScanStatus.done) return status;
    }
    const broken = brokenLimit(this.layout.limits, this.#floats, start);
    if (!broken) return ScanStatus.done;
    this.faultColumn = broken.column;
    return broken.status;
  }

  #copy(spec: number, base: Int32Array): number {
    const word = this.#columns[spec + ColumnSpec.word];
    if (!this.#columns[spec + ColumnSpec.separator]) {
      const end = word + wordsOfKind(this.#columns[spec + ColumnSpec.kind]);
      for (let at = word; at < end; at++) this.#records[this.#start + at] = base[at];
      return ScanStatus.done;
    }
    const [offset, count] = [base[word + ListCell.offset], base[word + ListCell.count]];
    if (this.#start + this.used + 2 * count > this.#records.length) return ScanStatus.full;
    setList(this.#records, this.#start + word, this.used, count);
    this.#records.set(base.subarray(offset, offset + 2 * count), this.#start + this.used);
    this.used += 2 * count;
    return ScanStatus.done;
  }

  #store(spec: number, value: Value): number {
    const kind = this.#columns[spec + ColumnSpec.kind];
    const separator = this.#columns[spec + ColumnSpec.separator];
    const cell = this.#start + this.#columns[spec + ColumnSpec.word];
    if (separator) return this.#storeList(spec, value, separator, cell);
    const scalar = scalarOf(value);
    if (scalar === undefined) return ScanStatus.badCell;
    switch (kind) {
      case ColumnKind.number:
        return this.#storeFloat(this.#number(spec, scalar), cell);
      case ColumnKind.bounded:
        return this.#storeFloat(this.#bounded(spec, scalar), cell);
      case ColumnKind.class:
        return this.#storeFloat(this.#class(spec, scalar), cell);
      case ColumnKind.time:
        return this.#storeTime(spec, scalar, cell);
      default:
        return this.#storeId(spec, scalar, cell);
    }
  }

  #storeFloat(value: number, cell: number): number {
    if (value === REFUSE) return ScanStatus.badCell;
    this.#floats[cell] = value;
    return ScanStatus.done;
  }

  #number(spec: number, scalar: Scalar): number {
    if (typeof scalar === "string") return parseNumber(scalar, this.decimal) ?? this.#otherNumber(spec, scalar);
    const number = Math.fround(Number(scalar));
    return Number.isFinite(number) ? number : this.#otherNumber(spec, String(scalar));
  }

  /** A number that is not in plain digits: a boolean, infinity, or an amount with a unit or with groups of digits. */
  #otherNumber(spec: number, cell: string): number {
    const rules = this.#columns[spec + ColumnSpec.rules];
    const truth = parseBoolean(cell, rules);
    if (truth !== undefined) return truth;
    if (this.#columns[spec + ColumnSpec.kind] === ColumnKind.number && isInfinity(cell)) {
      if (this.layout.infinities) this.layout.infinities[spec / ColumnSpec.length] = 1;
      return Number.NaN;
    }
    const amount = parseAmount(cell, this.decimal);
    if (!amount || (amount.isAmbiguous && !(rules & CellRule.thousands))) return REFUSE;
    let { value } = amount;
    for (const unit of amount.units) {
      hashText(unit, this.#id);
      value /= this.#findClass(spec, this.#id) ?? Number.NaN;
    }
    return Number.isFinite(Math.fround(value)) ? Math.fround(value) : REFUSE;
  }

  #bounded(spec: number, scalar: Scalar): number {
    const floats = this.#columnFloats;
    const number = this.#number(spec, scalar);
    if (Number.isNaN(number)) return floats[spec + ColumnSpec.ifMissing];
    return number >= floats[spec + ColumnSpec.min] && number <= floats[spec + ColumnSpec.max] ? number : REFUSE;
  }

  #class(spec: number, scalar: Scalar): number {
    const key = this.#id;
    if (typeof scalar === "string") readClassKey(scalar, this.decimal, key);
    else if (fits64Bits(scalar)) setWhole(scalar, key);
    else if (!setFloatClassKey(Number(scalar), key)) readClassKey(String(scalar), ".", key);
    const isAbsent = typeof scalar === "string" && isMissing(scalar);
    return (
      this.#findClass(spec, key) ?? this.#columnFloats[spec + (isAbsent ? ColumnSpec.ifMissing : ColumnSpec.ifUnknown)]
    );
  }

  /** The value of the column's `ClassEntry` that has this key. */
  #findClass(spec: number, key: Int32Array): number | undefined {
    const { classes } = this.layout;
    let first = this.#columns[spec + ColumnSpec.firstClass];
    let end = first + this.#columns[spec + ColumnSpec.classCount];
    while (first < end) {
      const middle = (first + end) >> 1;
      const entry = middle * ClassEntry.length;
      const order =
        classes[entry + ClassEntry.high] - key[1] || (classes[entry + ClassEntry.low] >>> 0) - (key[0] >>> 0);
      if (order === 0) return classes[entry + ClassEntry.value];
      if (order < 0) first = middle + 1;
      else end = middle;
    }
    return undefined;
  }

  #storeTime(spec: number, scalar: Scalar, cell: number): number {
    const rules = this.#columns[spec + ColumnSpec.rules];
    const isText = typeof scalar === "string";
    if (isText && (isMissing(scalar) || isNoTime(scalar))) {
      setTime(this.#records, cell, Number.NaN);
      return this.#columnFloats[spec + ColumnSpec.ifMissing] === REFUSE ? ScanStatus.badCell : ScanStatus.done;
    }
    const micros = isText ? parseTime(scalar, rules) : timeOfNumber(Number(scalar), rules);
    if (typeof micros !== "number") return ScanStatus.badCell;
    setTime(this.#records, cell, micros);
    return ScanStatus.done;
  }

  #storeId(spec: number, scalar: Scalar, cell: number): number {
    const id = this.#id;
    const isHex = this.#columns[spec + ColumnSpec.kind] === ColumnKind.hex;
    if (!(isHex ? readHexId(scalar, id) : this.#readId(spec, scalar, id))) return ScanStatus.badCell;
    this.#records[cell] = id[0];
    this.#records[cell + 1] = id[1];
    return ScanStatus.done;
  }

  #readId(spec: number, scalar: Scalar, id: Int32Array): boolean {
    const rules = this.#columns[spec + ColumnSpec.rules];
    if (typeof scalar !== "string") setIdOfNumber(scalar, rules, id);
    else if (isMissingId(scalar, this.#columns[spec + ColumnSpec.valueWords])) hashText("", id);
    else return readId(scalar, rules, this.decimal, id);
    return true;
  }

  #storeList(spec: number, value: Value, separator: number, cell: number): number {
    const isText = typeof value === "string";
    let items: Value[] = Array.isArray(value) ? value : [value];
    if (isText) items = splitList(trim(value), String.fromCharCode(separator));
    const offset = this.used;
    let count = 0;
    for (const item of items) {
      if (Array.isArray(item)) return ScanStatus.badCell;
      const scalar = isText ? (item as string) : scalarOf(item);
      if (scalar === undefined) return ScanStatus.badCell;
      if (typeof scalar === "string" && isMissingId(scalar, this.#columns[spec + ColumnSpec.valueWords])) continue;
      if (count++ === MAX_LIST) return ScanStatus.longList;
      if (this.#start + this.used + 2 > this.#records.length) return ScanStatus.full;
      if (this.#storeId(spec, scalar, this.#start + this.used) !== ScanStatus.done) return ScanStatus.badCell;
      this.used += 2;
    }
    setList(this.#records, cell, offset, count);
    return ScanStatus.done;
  }
}
