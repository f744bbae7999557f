import { Command } from "commander";
import { count } from "../../base/words.js";
import { wholeNumber } from "../flags/common.js";
import { type DayFlags, wholeNumbers, withDayFlags } from "../flags/days.js";
import { print, reportersOf } from "../output.js";
import { interruptible } from "../signals.js";

interface Flags extends DayFlags {
  out: string;
  contiguous?: boolean;
  frequencyThreshold?: number;
  shuffle?: boolean;
  keepOrder?: number[];
  seed?: number;
  skipBadRows?: boolean;
}

async function run(days: string[], flags: Flags): Promise<void> {
  const { criteoNpy } = await import("../../datasets/criteo/criteo-npy.js");
  const { out } = flags;
  const result = await interruptible((signal) => criteoNpy(days, out, { ...flags, ...reportersOf(flags), signal }));
  const written = result.days.filter(({ skipped }) => !skipped);
  const rows = written.reduce((total, day) => total + day.rows, 0);
  const sizes = result.num_embeddings_per_feature;
  print(flags, result, [
    `Wrote ${count(rows, "row")} of ${count(written.length, "day")} to ${out}.`,
    ...(sizes ? [`The ids need --num_embeddings_per_feature ${sizes}`] : []),
  ]);
}

export const criteoNpyCommand = withDayFlags(
  new Command("criteo-npy")
    .description("write Criteo's raw days as DLRM's day_N_{dense,sparse,labels}.npy")
    .argument("<days...>", "files, plain or gzip, or their folder; day_N keeps its N, and others count from 0")
    .requiredOption("--out <folder>", "where to write")
    .option("--contiguous", "number each column's ids from 2, in order of first appearance over all the days")
    .option("--frequency-threshold <n>", "ids seen fewer times become 1; implies --contiguous", wholeNumber)
    .option("--shuffle", "shuffle the rows within each day")
    .option("--keep-order <days>", "days not to shuffle, such as 23", wholeNumbers)
    .option("--seed <n>", "of the shuffle (default: 128)", wholeNumber)
    .option("--skip-bad-rows", "count and skip bad rows"),
  "the dictionary of ids",
).action(run);
