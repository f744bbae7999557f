// An Arrow schema's columns, and their cells as values. They are named and read as Parquet's are.
import { type DataType, type Field, Type } from "@uwdata/flechette";
import { asBytes } from "../../../base/arrays.js";
import { textOf } from "../../../native/scan/cells.js";
import { foldName } from "../../column-names.js";
import type { Value } from "../../data-file.js";
import { decimalValue, MAX_DECIMAL_SCALE } from "../columnar/decimals.js";
import { timeOfDayText } from "../columnar/time-of-day.js";

/** Timestamps and times of day count seconds, milliseconds, microseconds or nanoseconds. */
const TICKS_PER_SECOND = [1n, 10n ** 3n, 10n ** 6n, 10n ** 9n];

export interface ArrowColumn {
  name: string;
  /** The number of its field in the schema, and then in each struct on the way to it. */
  path: number[];
  isList: boolean;
  /** Makes a value of what the library gives for a cell of that type, other than null. */
  convert(cell: unknown): Value;
}

type Part = Pick<ArrowColumn, "name" | "isList" | "convert">;

function timestampValue(ticks: bigint, unit: number): Date {
  const perSecond = TICKS_PER_SECOND[unit];
  const scaled = ticks * 1000n;
  // Rounded down, before 1970 too.
  return new Date(Number(scaled / perSecond - (scaled % perSecond < 0n ? 1n : 0n)));
}

function uuidText(bytes: Uint8Array): string {
  return asBytes(bytes)
    .toString("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

const orNull = (convert: Part["convert"], cell: unknown): Value =>
  cell === null || cell === undefined ? null : convert(cell);

/** The columns in a field. Each field of a struct is one, and in a list of structs it is a list. */
function partsOf({ name, type, metadata }: Field): Part[] {
  const single = (convert: (cell: never) => Value): Part[] => [
    { name, isList: false, convert: convert as Part["convert"] },
  ];
  const inner = (innerType: DataType): Part[] => partsOf({ name, type: innerType, metadata, nullable: true });
  const inList = (parts: Part[]): Part[] =>
    parts.map((part) => ({
      name: part.name,
      isList: true,
      convert: (items) => Array.from(items as ArrayLike<unknown>, (item) => orNull(part.convert, item)),
    }));
  const inStruct = (fields: Field[], keys: (string | number)[]): Part[] =>
    fields.flatMap((field, at) =>
      partsOf(field).map((part) => ({
        name: `${name}.${part.name}`,
        isList: part.isList,
        convert: (struct: unknown) => orNull(part.convert, (struct as Record<string, unknown>)[keys[at]]),
      })),
    );
  switch (type.typeId) {
    case Type.Dictionary:
      return inner(type.dictionary);
    case Type.RunEndEncoded:
      return inner(type.children[1].type);
    case Type.List:
    case Type.LargeList:
    case Type.ListView:
    case Type.LargeListView:
    case Type.FixedSizeList:
      return inList(inner(type.children[0].type));
    case Type.Struct:
      return inStruct(
        type.children,
        type.children.map((child) => child.name),
      );
    case Type.Map: {
      const [key, value] = (type.children[0].type as DataType & { children: Field[] }).children;
      const pair = [
        { ...key, name: "key" },
        { ...value, name: "value" },
      ];
      return inList(inStruct(pair, [0, 1]));
    }
    case Type.Decimal:
      if (Math.abs(type.scale) > MAX_DECIMAL_SCALE) throw new Error(`a decimal's scale is ${type.scale}`);
      return single((unscaled: number | bigint) => decimalValue(BigInt(unscaled), type.scale));
    case Type.Date:
      return single((milliseconds: number) => new Date(milliseconds));
    case Type.Timestamp:
      return single((ticks: bigint) => timestampValue(ticks, type.unit));
    case Type.Time:
      return single((ticks: number | bigint) => timeOfDayText(ticks, Number(TICKS_PER_SECOND[type.unit])));
    case Type.FixedSizeBinary:
    case Type.Binary:
    case Type.LargeBinary:
    case Type.BinaryView:
      return single(
        metadata?.get("ARROW:extension:name") === "arrow.uuid"
          ? uuidText
          : (bytes: Uint8Array) => textOf(asBytes(bytes)),
      );
    // No field takes an object, so such a column is ignored, or refused by name.
    case Type.Interval:
    case Type.Union:
      return single(() => ({}));
    default:
      return single((cell: Value) => cell);
  }
}

/** One column in place of several: each row is a list of pairs of an id and its weight. */
function weightedList(name: string, pairsOf: (cell: unknown) => Value[][]): Part {
  return { name, isList: true, convert: pairsOf };
}

/** A map of numbers is a weighted list, unless the config or the model names its keys or its values. */
function partsOfMap(field: Field & { type: { children: Field[] } }, isNamed: (name: string) => boolean): Part[] {
  const parts = partsOf(field);
  const { typeId } = (field.type.children[0].type as { children: Field[] }).children[1].type;
  const hasNumbers = typeId === Type.Int || typeId === Type.Float;
  if (!hasNumbers || parts.length !== 2 || parts.some(({ name }) => isNamed(name))) return parts;
  return [
    weightedList(field.name, (cell) => {
      const [keys, weights] = parts.map(({ convert }) => convert(cell) as Value[]);
      return keys.map((key, at) => [key, weights[at]]);
    }),
  ];
}

/** pandas writes dicts as a struct with a field for each key. */
function structAsList(field: Field): Part {
  const parts = partsOf(field);
  const ids = parts.map(({ name }) => name.slice(field.name.length + 1));
  return weightedList(field.name, (cell) =>
    parts.map(({ convert }, at) => [ids[at], convert(cell)]).filter(([, weight]) => weight !== null),
  );
}

/** `named` has the columns of the config or the model. A struct among them is not taken apart. */
export function columnsOf(schemaFields: readonly Field[], named: readonly string[]): ArrowColumn[] {
  const names = new Set(named.map(foldName));
  const isNamed = (name: string): boolean => names.has(foldName(name));
  const columnsIn = (fields: readonly Field[], prefix: string, above: number[]): ArrowColumn[] =>
    fields.flatMap((child, at) => {
      const [name, path, { type }] = [prefix + child.name, [...above, at], child];
      const field = { ...child, name };
      if (type.typeId !== Type.Struct) {
        const parts = type.typeId === Type.Map ? partsOfMap({ ...field, type }, isNamed) : partsOf(field);
        return parts.map((part) => ({ ...part, path }));
      }
      const inner = columnsIn(type.children, `${name}.`, path);
      const isWhole = above.length === 0 && isNamed(name) && !inner.some((column) => isNamed(column.name));
      return isWhole ? [{ ...structAsList(field), path }] : inner;
    });
  return columnsIn(schemaFields, "", []);
}
