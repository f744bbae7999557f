import { Command } from "commander";
import { type AccessFlags, accessOf, withAccessFlags } from "../flags/access.js";
import { type CommonFlags, withCommonFlags } from "../flags/common.js";
import { configOf } from "../flags/config.js";
import { print, reportersOf } from "../output.js";

async function run(
  model: string,
  data: string[],
  flags: CommonFlags & AccessFlags & { group?: string; dump?: string },
): Promise<void> {
  const [{ evaluate }, { describeMetrics }] = await Promise.all([
    import("../../inference/evaluate.js"),
    import("../../metrics/metrics.js"),
  ]);
  const { checkpoint, threads, dump, group } = flags;
  const result = await evaluate(model, data, {
    checkpoint,
    threads,
    dump,
    access: accessOf(flags),
    config: await configOf(flags, { data: { group } }),
    ...reportersOf(flags),
  });
  print(flags, result, [`${describeMetrics(result, "full")}.`]);
}

export const evalCommand = withAccessFlags(
  withCommonFlags(
    new Command("eval")
      .description("measure a model on every row of some data")
      .argument("<model>", "a run folder, one checkpoint, or an export")
      .argument("<data...>", "files, folders or globs; - is standard input")
      .option("--group <column>", "also measure the AUC within each value of this column")
      .option("--dump <folder>", "write the labels and the predictions there, as .npy"),
  ),
).action(run);
