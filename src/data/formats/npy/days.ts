// The names of DLRM's day layout.
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { explainFileError } from "../../../base/errors.js";

const ENDINGS = {
  dense: "_dense.npy",
  sparse: "_sparse.npy",
  labels: "_labels.npy",
  multiHot: "_sparse_multi_hot.npz",
};

export type DayPart = keyof typeof ENDINGS;
export const DAY_PARTS = Object.keys(ENDINGS) as DayPart[];

/** `stem` is a path without a part's ending, such as `data/day_0`. */
export function partPath(stem: string, part: DayPart): string {
  return stem + ENDINGS[part];
}

export function splitPartPath(path: string): { stem: string; part: DayPart } | undefined {
  const part = DAY_PARTS.find((one) => path.endsWith(ENDINGS[one]));
  return part && { stem: path.slice(0, -ENDINGS[part].length), part };
}

export function dayStem(folder: string, day: number): string {
  return join(folder, `day_${day}`);
}

/** The N of a name that starts with `day_N`. */
export function dayNumber(path: string): number | undefined {
  const digits = /^day_(0|[1-9]\d{0,5})(?!\d)/.exec(basename(path))?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The days of which a folder has this part, in order. */
export function findDays(folder: string, part: DayPart): number[] {
  try {
    return readdirSync(folder)
      .flatMap((name) => {
        const day = dayNumber(name);
        return day !== undefined && name === partPath(dayStem("", day), part) ? [day] : [];
      })
      .sort((a, b) => a - b);
  } catch (error) {
    throw explainFileError(error, "read", folder);
  }
}
