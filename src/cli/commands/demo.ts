import { Command } from "commander";
import { type CommonFlags, withCommonFlags } from "../flags/common.js";
import { print, reportersOf } from "../output.js";
import { summaryOf } from "../summary.js";

async function run(flags: CommonFlags & { out?: string; overwrite?: boolean }): Promise<void> {
  const { demo } = await import("../../tools/demo.js");
  const { out, overwrite, threads } = flags;
  const result = await demo({ out, overwrite, threads, ...reportersOf(flags) });
  print(flags, result, [
    ...(await summaryOf(result)),
    `The data is synthetic, and the best possible AUC on it is ${result.best_possible_auc.toFixed(4)}.`,
    "On your own: recloom train clicks.csv --label click",
  ]);
}

export const demoCommand = withCommonFlags(
  new Command("demo")
    .description("train and evaluate on built-in synthetic clicks")
    .option("--out <folder>", "keep the run there")
    .option("--overwrite", "replace the run in --out"),
  ["set", "checkpoint"],
).action(run);
