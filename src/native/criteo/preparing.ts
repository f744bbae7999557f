// The kernels of the tools that prepare Criteo's days.
import { paretoValue } from "./preparing-pareto.js";

const WORDS = 624;

/** MT19937 as `numpy.random.seed` leaves it: its words, and then how many of them are used. */
export function twisterState(seed: number): Int32Array {
  const state = new Int32Array(WORDS + 1);
  state[0] = seed;
  for (let i = 1; i < WORDS; i++) state[i] = Math.imul(1812433253, state[i - 1] ^ (state[i - 1] >>> 30)) + i;
  state[WORDS] = WORDS;
  return state;
}

function nextWord(state: Int32Array): number {
  if (state[WORDS] === WORDS) {
    for (let i = 0; i < WORDS; i++) {
      const joined = (state[i] & 0x80000000) | (state[(i + 1) % WORDS] & 0x7fffffff);
      state[i] = state[(i + 397) % WORDS] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
    }
    state[WORDS] = 0;
  }
  let word = state[state[WORDS]++];
  word ^= word >>> 11;
  word ^= (word << 7) & 0x9d2c5680;
  word ^= (word << 15) & 0xefc60000;
  return (word ^ (word >>> 18)) >>> 0;
}

export interface DrawIdsArgs {
  /** From `twisterState`; it moves on. */
  state: Int32Array;
  /** Every id is below this. */
  limit: number;
  pareto: boolean;
  ids: Int32Array;
}

/** NumPy's `randint(0, limit)`, or `pareto(0.25).astype(int32) % limit` on x86-64. */
function drawIds({ state, limit, pareto, ids }: DrawIdsArgs): void {
  const mask = 2 ** (32 - Math.clz32(limit - 1)) - 1;
  for (let i = 0; i < ids.length; i++) {
    if (pareto) {
      const value = paretoValue(1 - ((nextWord(state) >>> 5) * 2 ** 26 + (nextWord(state) >>> 6)) / 2 ** 53);
      ids[i] = value < 2 ** 31 ? Math.trunc(value) % limit : (limit - (2 ** 31 % limit)) % limit;
    } else {
      do ids[i] = limit === 1 ? 0 : nextWord(state) & mask;
      while (ids[i] >= limit);
    }
  }
}

export interface ExpandIdsArgs {
  /** The first id of each bag. */
  firsts: Int32Array;
  /** The row of `table` that holds each bag's other ids. */
  places: Int32Array;
  table: Int32Array;
  /** The ids in a row of the table. */
  width: number;
  /** Receives `width + 1` ids for each bag. */
  bags: Int32Array;
}

function expandIds({ firsts, places, table, width, bags }: ExpandIdsArgs): void {
  for (let bag = 0, at = 0; bag < firsts.length; bag++) {
    bags[at++] = firsts[bag];
    for (let i = 0; i < width; i++) bags[at++] = table[places[bag] * width + i];
  }
}

export interface CriteoKernels {
  drawIds(args: DrawIdsArgs): void;
  expandIds(args: ExpandIdsArgs): void;
}

export const referenceCriteoKernels: CriteoKernels = { drawIds, expandIds };
