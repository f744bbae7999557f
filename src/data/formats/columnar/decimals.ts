// Decimals, which Parquet and Arrow both store as whole numbers with a scale.
import type { Value } from "../../data-file.js";

/** Arrow's widest decimal has 76 digits. A larger scale is damage, and its power of ten would take long to compute. */
export const MAX_DECIMAL_SCALE = 1000;
/** A float64 gives back any decimal with this many significant digits. */
const FLOAT_DIGITS = 15;

/**
 * `unscaled / 10^scale`, exactly. Databases keep ids as decimals, so a whole one is a bigint. A fraction is a number,
 * or its digits if a number would round them.
 */
export function decimalValue(unscaled: bigint, scale: number): Value {
  const unit = 10n ** BigInt(Math.abs(scale));
  if (scale <= 0) return unscaled * unit;
  if (unscaled % unit === 0n) return unscaled / unit;
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  const text = `${unscaled < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale).replace(/0+$/, "")}`;
  return digits.replace(/^0+|0+$/g, "").length <= FLOAT_DIGITS ? Number(text) : text;
}
