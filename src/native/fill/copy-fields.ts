// Copies values between records of two layouts.
import { asFloats } from "../../base/arrays.js";
import { ListCell } from "../scan/constants.js";
import { CopiedField } from "./constants.js";

export interface CopyFieldsArgs {
  source: Int32Array;
  /** [rows]: each row's record in `source`, or -1 if it has none. */
  starts: Int32Array;
  /** `CopiedField`s. */
  fields: Int32Array;
  /** Row r has its fixed words at `r * fixedWords`. The items of all rows' lists follow the last row, up to `used`. */
  target: Int32Array;
  fixedWords: number;
  used: number;
  /** A record in the target's layout with every value missing. If it is given, only missing values are replaced. */
  blank?: Int32Array;
}

/** Calls `visit` with the place in `fields`, in `source` and in `target` of each value that is to be copied. */
function forEachCopy(
  args: CopyFieldsArgs,
  visit: (field: number, row: number, from: number, to: number) => void,
): void {
  const { starts, fields, target, fixedWords, blank } = args;
  const floats = asFloats(target);
  const isMissing = (field: number, to: number, missing: Int32Array): boolean => {
    if (fields[field + CopiedField.itemWords] > 0) return target[to + ListCell.offset] === 0;
    const [word, words] = [fields[field + CopiedField.to], fields[field + CopiedField.words]];
    // A vector that lacks only some of its elements is a value.
    if (fields[field + CopiedField.isFloat]) return floats.subarray(to, to + words).every(Number.isNaN);
    return missing.subarray(word, word + words).every((one, at) => one === target[to + at]);
  };
  for (const [row, start] of starts.entries()) {
    for (let field = 0; start >= 0 && field < fields.length; field += CopiedField.length) {
      const to = row * fixedWords + fields[field + CopiedField.to];
      if (!blank || isMissing(field, to, blank)) visit(field, row, start + fields[field + CopiedField.from], to);
    }
  }
}

/** Returns the words of `target` that are then in use. If it has fewer, nothing is copied. */
export function copyFields(args: CopyFieldsArgs): number {
  const { source, starts, fields, target, fixedWords } = args;
  let needed = args.used;
  forEachCopy(args, (field, _row, from) => {
    const itemWords = fields[field + CopiedField.itemWords];
    if (itemWords > 0) needed += itemWords * source[from + ListCell.count];
  });
  if (needed > target.length) return needed;
  let { used } = args;
  forEachCopy(args, (field, row, from, to) => {
    target.set(source.subarray(from, from + fields[field + CopiedField.words]), to);
    const itemWords = fields[field + CopiedField.itemWords];
    if (itemWords === 0) return;
    const [offset, words] = [source[from + ListCell.offset], itemWords * source[from + ListCell.count]];
    target.set(source.subarray(starts[row] + offset, starts[row] + offset + words), used);
    // A missing list stays missing.
    if (offset !== 0) target[to + ListCell.offset] = used - row * fixedWords;
    used += words;
  });
  return used;
}
