import { dirname } from "node:path";
import { Command, Option } from "commander";
import { InputError } from "../../base/errors.js";
import { count } from "../../base/words.js";
import { type DayFlags, wholeNumbers, withDayFlags } from "../flags/days.js";
import { print, reportersOf } from "../output.js";
import { interruptible } from "../signals.js";

interface Flags extends DayFlags {
  inMemoryBinaryCriteoPath?: string;
  outputPath?: string;
  numEmbeddingsPerFeature: number[];
  multiHotSizes: number[];
  multiHotDistributionType: "uniform" | "pareto";
  copyLabelsAndDense?: boolean;
  scratch?: string;
  tablesOnly?: boolean;
}

async function run(flags: Flags): Promise<void> {
  const { multihot } = await import("../../datasets/criteo/multihot.js");
  const {
    inMemoryBinaryCriteoPath: input,
    outputPath,
    scratch,
    tablesOnly,
    multiHotDistributionType: distribution,
  } = flags;
  const output = outputPath ?? (tablesOnly && scratch !== undefined ? dirname(scratch) : undefined);
  if (input === undefined && !tablesOnly)
    throw new InputError("where are the days? Add --in_memory_binary_criteo_path FOLDER");
  if (output === undefined)
    throw new InputError(`where should it write? Add ${tablesOnly ? "--scratch FILE" : "--output_path FOLDER"}`);
  const result = await interruptible((signal) =>
    multihot(input ?? "", output, { ...flags, distribution, ...reportersOf(flags), signal }),
  );
  const written = result.days.filter(({ skipped }) => !skipped);
  const rows = written.reduce((total, day) => total + day.rows, 0);
  print(flags, result, [
    ...(tablesOnly ? [] : [`Wrote ${count(rows, "row")} of ${count(written.length, "day")} to ${output}.`]),
    ...(result.scratch ? [`To expand ids while training, add --set data.multi_hot_tables=${result.scratch}`] : []),
  ]);
}

export const multihotCommand = withDayFlags(
  new Command("multihot")
    .description("expand the ids of npy days into MLPerf's synthetic multi-hot data")
    .option("--in-memory-binary-criteo-path <folder>", "where day_N_sparse.npy are")
    .option("--output-path <folder>", "where to write day_N_sparse_multi_hot.npz")
    .requiredOption("--num-embeddings-per-feature <list>", "the rows of each feature's table", wholeNumbers)
    .requiredOption("--multi-hot-sizes <list>", "the ids in each feature's bag", wholeNumbers)
    .addOption(
      new Option("--multi-hot-distribution-type <type>", "how ids are drawn")
        .choices(["uniform", "pareto"])
        .default("uniform"),
    )
    .option("--copy-labels-and-dense", "copy each day's labels and dense values too")
    .option("--scratch <file>", "keep the tables here (default: in the output folder, if they exceed --memory-mb)")
    .option("--tables-only", "write the scratch file and no day, to expand ids while training"),
  "tables",
).action(run);
