// Which format a name stands for.
import { basename } from "node:path";
import { InputError } from "../base/errors.js";
import { quote, suggest } from "../base/words.js";

export const TARGETS = ["csv", "tsv", "criteo", "jsonl", "libsvm", "parquet", "tfrecord", "npy"] as const;
export type Target = (typeof TARGETS)[number];

const NAMES: [RegExp, Target][] = [
  [/\.csv$/, "csv"],
  [/\.(tsv|tab)$/, "tsv"],
  [/\.(jsonl|ndjson|json)$/, "jsonl"],
  [/\.(libsvm|svm|libfm|svmlight|libffm|ffm)$/, "libsvm"],
  [/\.(parquet|pq)$/, "parquet"],
  [/\.(tfrecords?|tfrec)$/, "tfrecord"],
  [/\.np[yz]$|^day_\d+$/, "npy"],
];

export function chooseTarget(output: string, to: string | undefined): Target {
  const name = basename(output).toLowerCase();
  const named = NAMES.find(([pattern]) => pattern.test(name.replace(/\.gz$/, "")))?.[1];
  const target = to === undefined ? named : TARGETS.find((one) => one === to);
  if (to !== undefined && !target) throw new InputError(`--to is ${quote(to)}; ${suggest(to, TARGETS)}`);
  if (!target)
    throw new InputError(
      `which format is ${output} to be? End it in .csv, .tsv, .jsonl, .libsvm, .parquet or .tfrecord, or add --to: ${TARGETS.join(", ")}`,
    );
  if (name.endsWith(".gz") && (target === "parquet" || target === "npy"))
    throw new InputError(`${target} is read in place, and so cannot be gzipped; leave .gz out of ${output}`);
  return target;
}
