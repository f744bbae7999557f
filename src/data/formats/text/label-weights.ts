// XGBoost's libsvm may start a line with `label:weight`, which looks like the first entry of a line without a label.
import { WEIGHT_COLUMN } from "../../../native/scan/formats/libsvm.js";

const FIRST_PAIR = /^[ \t]*([-+\d.e]+):([-+\d.e]+)(?=[ \t]|$)/i;

/** Whether the sampled lines start with `label:weight`. `known` are the columns of a model or of an earlier file. */
export function hasLabelWeights(lines: readonly string[], known: readonly string[] | undefined): boolean {
  const pairs = lines.flatMap((line) => {
    const [pair, key, value] = FIRST_PAIR.exec(line) ?? [];
    return pair === undefined ? [] : [{ key, value, rest: line.slice(pair.length) }];
  });
  // A few such lines among labelled ones have lost their label.
  if (pairs.length === 0 || pairs.length < lines.length / 10) return false;
  // An index is a whole number that follows any qid, and comes once in a line.
  const isNoIndex = ({ key, rest }: (typeof pairs)[number]): boolean =>
    !/^\d+$/.test(key) || /^\s+qid:/.test(rest) || rest.includes(` ${key}:`);
  if (pairs.some(isNoIndex)) return true;
  const keys = new Set(pairs.map(({ key }) => key));
  if ([...keys].some((key) => key !== "0" && key !== "1")) return false;
  if (known === undefined) return keys.size === 2 && !pairs.some(({ rest }) => rest.includes(" 1:"));
  if (known.includes(WEIGHT_COLUMN) && keys.size === 2) return true;
  if ([...keys].some((key) => known.includes(`f${key}`))) return false;
  return known.includes(WEIGHT_COLUMN) || pairs.some(({ value }) => Number(value) !== 1);
}
