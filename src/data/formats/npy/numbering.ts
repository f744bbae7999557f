// Days with contiguous ids fit together only if one call of `criteo-npy` numbered them. Its receipts say which did.
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { textOrEmpty } from "../../../base/machine.js";
import type { Log } from "../../../base/words.js";

/** What decided the ids' numbers: the count below which an id is rare, and each raw day's name and size, in order. */
export const numberingSchema = z.object({ threshold: z.number(), days: z.array(z.string()) });
export type Numbering = z.infer<typeof numberingSchema>;

const receiptSchema = z.object({
  numbering: z.object({ threshold: z.number(), inputs: z.array(z.tuple([z.number(), z.string()])) }),
});

/** The hidden file that says how a day was made. It is named for the first of the day's files. */
export function receiptOf(firstPath: string): string {
  return join(dirname(firstPath), `.${basename(firstPath)}.json`);
}

/** Undefined if the day has its raw ids, or has been copied without its receipt. */
export function readNumbering(firstPath: string): Numbering | undefined {
  const [recipe] = textOrEmpty(() => readFileSync(receiptOf(firstPath), "utf8")).split("\n");
  let json: unknown;
  try {
    json = JSON.parse(recipe);
  } catch {
    return undefined;
  }
  const numbering = receiptSchema.safeParse(json).data?.numbering;
  // An input's fingerprint ends in its time of change, which a copy of the same day does not share.
  return (
    numbering && {
      threshold: numbering.threshold,
      days: numbering.inputs.map(([, input]) => input.replace(/ \d+$/, "")),
    }
  );
}

/** Ids are numbered as they first appear, so more days keep the earlier days' numbers, unless rare ids are left out. */
function agree(one: Numbering, other: Numbering): boolean {
  if (one.threshold !== other.threshold || (one.threshold > 1 && one.days.length !== other.days.length)) return false;
  return one.days.every((day, at) => day === (other.days[at] ?? day));
}

/** Warns of the first of the days that is numbered otherwise than `expected`, which is that of `source`. */
export function warnOfOtherNumbering(
  days: readonly { name: string; numbering?: Numbering }[],
  expected: Numbering | undefined,
  source: string,
  log: Log,
): void {
  const other = expected && days.find(({ numbering }) => numbering && !agree(numbering, expected));
  if (other)
    log(
      `Warning: ${other.name} got its contiguous ids from another call of criteo-npy than ${source}, so the same number stands for another id. Convert all the days in one call, or leave their ids as they are.`,
    );
}
