// A day holds ln(x + 3), but a model's encoder takes the count itself, whatever the format.
import { asFloats, asWords } from "../../base/arrays.js";
import type { NpyValues } from "../../formats/npy.js";
import { transformNumber } from "../numbers.js";

/** NumPy's float32 logarithm may be this far from the nearest value. */
const NUMPY_ULPS = 4;
const CACHE_BITS = 15;

const word = new Int32Array(1);
const float = asFloats(word);

function bitsOf(value: number): number {
  float[0] = value;
  return word[0];
}

export function logOfCount(count: number): number {
  return transformNumber({ kind: "log" }, count);
}

/** Past a million or so, several counts have one logarithm; this is one of them. */
function countOfLog(log: number): number {
  const count = Math.exp(log) - 3;
  const whole = Math.round(count) + 0;
  return Math.abs(bitsOf(logOfCount(whole)) - bitsOf(log)) <= NUMPY_ULPS && whole >= -2 ? whole : count;
}

// Counts repeat, and an exponential and a logarithm cost more than all else in a row.
const cachedLogs = new Int32Array(2 ** CACHE_BITS);
const cachedCounts = new Float32Array(2 ** CACHE_BITS).fill(countOfLog(0));

/** Integers are counts that were never transformed. */
export function toCounts(values: NpyValues): Float32Array<ArrayBuffer> {
  if (!(values instanceof Float32Array || values instanceof Float64Array))
    return Float32Array.from(values as Iterable<number | bigint>, Number);
  const counts = new Float32Array(values);
  const logs = asWords(counts);
  for (let at = 0; at < logs.length; at++) {
    const slot = Math.imul(logs[at], 0x9e3779b1) >>> (32 - CACHE_BITS);
    if (cachedLogs[slot] !== logs[at]) {
      cachedLogs[slot] = logs[at];
      cachedCounts[slot] = countOfLog(counts[at]);
    }
    counts[at] = cachedCounts[slot];
  }
  return counts;
}
