// Saved settings that a resumed run passes over, as they no longer fit its data.
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import { type Config, toList } from "../config/schema.js";
import { expandPaths, STANDARD_INPUT } from "../data/paths.js";

function canBeReadAgain(path: string): boolean {
  if (path === STANDARD_INPUT || path === "/dev/stdin") return false;
  try {
    expandPaths([path], () => {});
    return true;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

/** Yesterday's evaluation data must not stop today's training. */
export function withoutLostEval(merged: Config, given: Config, log: Log): Config {
  if (given.data?.eval !== undefined) return merged;
  const paths = toList(merged.data?.eval);
  const lost = paths.filter((path) => !canBeReadAgain(path));
  if (lost.length === 0) return merged;
  const names = lost.map((path) => (path === STANDARD_INPUT ? "standard input" : path));
  log(`Warning: passing over the saved data.eval that cannot be read again, ${names.join(", ")}; give --eval anew.`);
  const left = paths.filter((path) => !lost.includes(path));
  if (left.length > 0) return { ...merged, data: { ...merged.data, eval: left } };
  return {
    ...merged,
    data: { ...merged.data, eval: undefined },
    train: { ...merged.train, eval_every: given.train?.eval_every },
  };
}

/** A stream is read once, and would wait for a whole window of the size that suited the files before it. */
export function forStream(merged: Config, given: Config): Config {
  return {
    ...merged,
    data: { ...merged.data, shuffle_rows: given.data?.shuffle_rows },
    train: { ...merged.train, epochs: given.train?.epochs },
  };
}
