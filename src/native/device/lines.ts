// The lines of the GPU's cache that a step's embeddings lie in.
import { Place } from "../table/constants.js";
import { Claim, LINE_CHANGED, LINE_HEAT, LINE_LEAVING } from "./constants.js";

export interface ClaimLinesArgs {
  /** One for each key. */
  places: Int32Array;
  /** For each slot, its line plus 1, or 0. A slot past its end has no line. */
  lineOf: Int32Array;
  /** One for each line. */
  states: Int32Array;
  /** The present step as a line's state holds it: a multiple of `LINE_STEP`. */
  step: number;
  /** Gets each key's line, or -1. */
  found: Int32Array;
  /** Gets a `Claim`. */
  claim: Int32Array;
}

/** Finds the keys' lines, and marks them as this step's: hotter, changed, and not leaving. */
export function claimLines({ places, lineOf, states, step, found, claim }: ClaimLinesArgs): void {
  claim.fill(0);
  for (const [key, place] of places.entries()) {
    const isSlot = place >= Place.firstSlot;
    const line = isSlot && place < lineOf.length ? lineOf[place] - 1 : -1;
    found[key] = line;
    if (isSlot) claim[line < 0 ? Claim.missing : Claim.present]++;
    if (line < 0) continue;
    if (states[line] & LINE_LEAVING) claim[Claim.wereLeaving]++;
    states[line] = step | LINE_CHANGED | Math.min((states[line] & LINE_HEAT) + 1, LINE_HEAT);
  }
}

export interface SortLinesArgs {
  lines: Int32Array;
  /** A page holds 2^pageShift lines. */
  pageShift: number;
  /** `[lines, 2]`. Gets each line's number in `lines`, and its place in its page. */
  pairs: Int32Array;
  /** `[pages + 1]`. Gets each page's first pair, and then the number of pairs. */
  starts: Int32Array;
}

/** A stable sort by page of the lines that are not negative. */
export function sortLines({ lines, pageShift, pairs, starts }: SortLinesArgs): void {
  starts.fill(0);
  for (const line of lines) if (line >= 0) starts[(line >> pageShift) + 1]++;
  for (let page = 1; page < starts.length; page++) starts[page] += starts[page - 1];
  const next = starts.slice();
  for (const [number, line] of lines.entries()) {
    if (line < 0) continue;
    const at = 2 * next[line >> pageShift]++;
    pairs[at] = number;
    pairs[at + 1] = line & ((1 << pageShift) - 1);
  }
}
