// Numbers as they are written for people: -$1,234.50, 317.86 USD, (12.50) or 7.5%. It is the reference of
// native/scan/values/amounts.h.
import { type Decimal, trim } from "../cells.js";

export interface Amount {
  value: number;
  /** What stands before and after the digits, such as `$` or `kg`. */
  units: string[];
  /** Whether it is like 1,234, which with the other decimal mark would be a fraction. */
  isAmbiguous: boolean;
}

const INFINITY = /^[-+]?inf(inity)?$/i;
/** A sign may stand on either side of a unit that comes first. */
const PARTS = /^([-+]?)([^-+.,\d]*)([-+]?)([.,\d](?:[-+.,\d' e]*\d)?)([^-+.,\d]*)$/i;
const UNGROUPED = { ".": /^(\d+(\.\d+)?|\.\d+)(e[-+]?\d+)?$/i, ",": /^(\d+(,\d+)?|,\d+)(e[-+]?\d+)?$/i };
/** Groups have three digits, or two before the last in India. */
const GROUPED = {
  ".": /^[1-9]\d{0,2}([,' ])(?:\d{2,3}\1)*\d{3}(\.\d+)?$/,
  ",": /^[1-9]\d{0,2}([.' ])(?:\d{2,3}\1)*\d{3}(,\d+)?$/,
};
const ONE_GROUP = /^\d+[.,]\d{3}$/;

export function isInfinity(cell: string): boolean {
  return INFINITY.test(cell);
}

/** Undefined if it is no such number. The caller must check its units. */
export function parseAmount(cell: string, decimal: Decimal): Amount | undefined {
  const plain = cell
    .replace(/[\u00a0\u202f]/g, " ")
    .replaceAll("\u2212", "-")
    .replaceAll("\u2019", "'");
  // Accountants put a negative amount in parentheses.
  const isEnclosed = plain.startsWith("(") && plain.endsWith(")");
  const parts = PARTS.exec(isEnclosed ? plain.slice(1, -1) : plain);
  if (!parts) return undefined;
  const [, outerSign, before, innerSign, digits, after] = parts;
  const signs = (isEnclosed ? "-" : "") + outerSign + innerSign;
  const groupMark = GROUPED[decimal].exec(digits)?.[1];
  if (signs.length > 1 || !(groupMark || UNGROUPED[decimal].test(digits))) return undefined;
  const ungrouped = groupMark ? digits.replaceAll(groupMark, "") : digits;
  return {
    value: Number(signs + ungrouped.replace(",", ".")),
    units: [trim(before), trim(after)].filter(Boolean),
    isAmbiguous: groupMark !== undefined && ONE_GROUP.test(digits),
  };
}
