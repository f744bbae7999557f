// Rewrites the values that only their own file can explain, or that a typed format has a type for.
import type { Value } from "../../data/data-file.js";
import { acceptedUnits, numberRules, type Spelling } from "../../data/values/rules.js";
import { parseNumber, trim } from "../../native/scan/cells.js";
import { CellRule } from "../../native/scan/constants.js";
import { isInfinity, parseAmount } from "../../native/scan/values/amounts.js";
import { parseBoolean } from "../../native/scan/values/booleans.js";
import { parseTime } from "../../native/scan/values/times.js";
import type { ConversionNotes } from "../notes.js";
import { type ColumnRole, holdsNumbers } from "./roles.js";

type Respell = (value: Value) => Value;

/** 31/05/2024. The other spellings of a time are clear in any file. */
const YEAR_LAST = /^\d\d?[-/]\d\d?[-/]\d\d/;

function respellNumbers({ name, column }: ColumnRole, spelling: Spelling | undefined, notes: ConversionNotes): Respell {
  const meaning = column?.type === "number" ? column : {};
  const [rules, units] = [numberRules(meaning, spelling), new Map(acceptedUnits(meaning, spelling))];
  return (value) => {
    const cell = typeof value === "string" ? trim(value) : undefined;
    if (cell === undefined || parseNumber(cell, ".") !== undefined) return value;
    const truth = parseBoolean(cell, rules);
    if (truth !== undefined) return truth === 1;
    if (isInfinity(cell)) return cell.startsWith("-") ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
    const amount = parseAmount(cell, ".");
    const isClear =
      amount?.units.every((unit) => units.has(unit)) && (!amount.isAmbiguous || rules & CellRule.thousands);
    if (!amount || !isClear) return value;
    if (amount.units.length > 0) notes.count("the unit is left out", name);
    return amount.units.reduce((number, unit) => number / (units.get(unit) as number), amount.value);
  };
}

function respellTimes({ rules = 0 }: Spelling = {}): Respell {
  return (value) => {
    const needsFile = rules & CellRule.milliseconds || (typeof value === "string" && YEAR_LAST.test(value));
    const micros = needsFile ? parseTime(String(value), rules | CellRule.calendar) : undefined;
    return typeof micros === "number" ? new Date(micros / 1000) : value;
  };
}

/** Undefined for a column whose values stay as they are. So does any value that a reader would refuse. */
export function respellerOf(
  role: ColumnRole,
  spelling: Spelling | undefined,
  notes: ConversionNotes,
): Respell | undefined {
  const { column, list } = role;
  if (list) return undefined;
  if (holdsNumbers(role)) return respellNumbers(role, spelling, notes);
  const holdsTimes = column?.type === "time" || (column?.type === "id" && column.encoding === "time");
  return holdsTimes ? respellTimes(spelling) : undefined;
}
