// Why a column's ids are unknown. A model keeps no id's text, so other spellings of sampled ids are tried on it.

import { mostCommon, sum } from "../../base/arrays.js";
import { quote } from "../../base/words.js";
import type { IdColumn } from "../../data/column-types.js";
import { inferListFacts } from "../../data/infer/lists.js";
import { roundedId } from "../../data/infer/rounded-ids.js";
import { isMissing } from "../../native/scan/cells.js";

const MAX_IDS_TRIED = 200;
/** The longest code that is tried with leading zeros. */
const MAX_DIGITS = 20;
/** A spelling explains the unknown ids if the model knows this share of them in it. */
const EXPLAINED = 0.5;

/** For each of some ids, whether a feature has an embedding for it. */
export type Knows = (ids: readonly string[]) => Promise<boolean[]>;

interface Respelling {
  /** Completes "The model knows them ...". */
  how: string;
  apply(id: string): string;
}

const removing = (how: string, pattern: RegExp): Respelling => ({ how, apply: (id) => id.replace(pattern, "") });

const USUAL_RESPELLINGS: Respelling[] = [
  { how: "in lower case", apply: (id) => id.toLowerCase() },
  { how: "in upper case", apply: (id) => id.toUpperCase() },
  {
    how: "capitalized",
    apply: (id) => id.toLowerCase().replace(/(?<![\p{L}\p{N}])\p{L}/gu, (first) => first.toUpperCase()),
  },
  { how: "with composed accents (NFC)", apply: (id) => id.normalize("NFC") },
  { how: "with decomposed accents (NFD)", apply: (id) => id.normalize("NFD") },
  { how: "as Python's text, and not its bytes", apply: (id) => id.replace(/^b'(.*)'$/, "$1") },
  removing("without leading zeros", /^0+(?=\d)/),
  removing("without quotes", /^['"]|['"]$/g),
  removing("without white space", /\s/g),
  removing("without hyphens", /-/g),
  ...Array.from({ length: MAX_DIGITS - 1 }, (_, at) => ({
    how: `with leading zeros, as ${at + 2} digits`,
    apply: (id: string) => (/^\d+$/.test(id) ? id.padStart(at + 2, "0") : id),
  })),
];

/** Without each start, and each end, that most of the ids share. */
function affixRespellings(ids: readonly string[]): Respelling[] {
  const respellings: Respelling[] = [];
  for (const side of ["prefix", "suffix"]) {
    for (let length = 1; length <= 64; length++) {
      const affixOf = (id: string): string => (side === "prefix" ? id.slice(0, length) : id.slice(-length));
      const affixes = ids.filter((id) => id.length > length).map(affixOf);
      const affix = mostCommon(affixes);
      if (affix === undefined || affixes.filter((one) => one === affix).length < EXPLAINED * ids.length) break;
      const remove = (id: string): string => (side === "prefix" ? id.slice(length) : id.slice(0, -length));
      respellings.push({
        how: `without the ${side} ${quote(affix)}`,
        apply: (id) => (affixOf(id) === affix ? remove(id) : id),
      });
    }
  }
  return respellings;
}

/** Some distinct ids of a column's cells. */
export function idsIn(cells: readonly string[], column: IdColumn): string[] {
  const items =
    column.type === "ids"
      ? inferListFacts(cells, { weighted: column.weighted ?? false }).items.map(({ text }) => text)
      : cells;
  return [...new Set(items.filter((item) => !isMissing(item)))].slice(0, MAX_IDS_TRIED);
}

const shareOf = (flags: readonly boolean[]): number => sum(flags.map(Number)) / flags.length;

async function respellingCause(ids: readonly string[], knows: Knows): Promise<string | undefined> {
  const respellings = [...USUAL_RESPELLINGS, ...affixRespellings(ids)];
  const known = await knows(respellings.flatMap(({ apply }) => ids.map(apply)));
  const [best] = respellings
    .map((respelling, at) => ({ ...respelling, known: known.slice(at * ids.length, (at + 1) * ids.length) }))
    .sort((a, b) => shareOf(b.known) - shareOf(a.known));
  if (shareOf(best.known) < EXPLAINED) return undefined;
  const example = ids[best.known.indexOf(true)];
  return `The model knows them ${best.how}, as ${quote(best.apply(example))} for ${quote(example)}; write them as in training.`;
}

async function swapCause(ids: readonly string[], others: ReadonlyMap<string, Knows>): Promise<string | undefined> {
  // Any column may hold small whole numbers, so they say nothing of where they belong.
  if (ids.every((id) => /^\d{1,9}$/.test(id))) return undefined;
  for (const [name, knows] of others)
    if (shareOf(await knows(ids)) >= EXPLAINED)
      return `The model knows them, such as ${quote(ids[0])}, as values of ${quote(name)}; check that the columns are not swapped.`;
  return undefined;
}

/**
 * A sentence on why ids are unknown, and what to do. `others` are the features of other columns, by name.
 * Undefined if the feature knows all of `sampled`.
 */
export async function likelyCause(
  sampled: readonly string[],
  knows: Knows,
  others: ReadonlyMap<string, Knows>,
): Promise<string | undefined> {
  const known = await knows(sampled);
  const ids = sampled.filter((_, at) => !known[at]);
  if (ids.length === 0) return undefined;
  const rounded = roundedId(ids);
  if (rounded) return `They were rounded to floats, as ${rounded} was; save them as text or as integers.`;
  return (
    (await respellingCause(ids, knows)) ??
    (await swapCause(ids, others)) ??
    `Check that values such as ${quote(ids[0])} are written as in training; if they are new, train on newer data.`
  );
}
