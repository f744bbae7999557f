// The log's sample, with the values that its rows get from side tables.
import { isMissing } from "../../native/scan/cells.js";
import type { DataFile, Value } from "../data-file.js";
import { type Sample, sampleOf } from "../infer/sample.js";
import type { Spelling } from "../values/rules.js";
import type { Join } from "./join.js";

/** A sample, and the names of its columns. */
export interface NamedSample {
  names: string[];
  sample: Sample;
  /** For each column, how its file spells it. */
  spellings: (Spelling | undefined)[];
}

export function namedSample({ columns, spellings }: DataFile, sample: Sample): NamedSample {
  return { names: columns, sample, spellings: columns.map((_, at) => spellings?.[at]) };
}

/** A file as it would be with these columns. */
export function fileWith(file: DataFile, { names, spellings }: NamedSample): DataFile {
  return { ...file, columns: names, spellings: spellings as Spelling[] };
}

/** Only the named columns, in that order. */
export function narrowed({ names, sample, spellings }: NamedSample, kept: string[]): NamedSample {
  const pick = <T>(byColumn: T[]): T[] => kept.map((name) => byColumn[names.indexOf(name)]);
  return {
    names: kept,
    sample: { ...sample, columns: pick(sample.columns), shapes: pick(sample.shapes) },
    spellings: pick(spellings),
  };
}

/** `values` and `spelled` have each of the join's columns. One that the sample has already gets only the values that it is missing. */
export function withJoined(
  log: NamedSample,
  join: Join,
  values: Value[][],
  spelled: NamedSample["spellings"],
): NamedSample {
  const joined = sampleOf(values, log.sample.rowNumbers);
  const [names, columns, shapes] = [[...log.names], [...log.sample.columns], [...log.sample.shapes]];
  const spellings = [...log.spellings];
  for (const [at, { column }] of join.columns.entries()) {
    if (!names.includes(column)) names.push(column);
    const index = names.indexOf(column);
    const own: string[] | undefined = columns[index];
    columns[index] = joined.columns[at].map((cell, row) => (own && !isMissing(own[row]) ? own[row] : cell));
    shapes[index] ??= joined.shapes[at];
    spellings[index] ??= spelled[at];
  }
  return { names, sample: { ...log.sample, columns, shapes }, spellings };
}
