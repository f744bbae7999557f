import { InputError } from "./errors.js";

/** Checks a whole-number argument. `name` is what the error calls it. */
export function requireWhole(name: string, value: number, min: number, max = Number.MAX_SAFE_INTEGER): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  const end = max === Number.MAX_SAFE_INTEGER ? "" : ` to ${max}`;
  throw new InputError(`${name} has the value ${value}; give a whole number from ${min}${end}`);
}
