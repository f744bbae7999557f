import { Command } from "commander";
import { configOf } from "./config.js";
import { type CommonFlags, withCommonFlags } from "./options.js";
import { print, reportersOf } from "./output.js";

async function run(model: string, data: string[], flags: CommonFlags): Promise<void> {
  const [{ evaluate }, { describeMetrics }] = await Promise.all([
    import("../train/evaluate.js"),
    import("../train/metrics.js"),
  ]);
  const { checkpoint, threads } = flags;
  const result = await evaluate(model, data, {
    checkpoint,
    threads,
    config: await configOf(flags),
    ...reportersOf(flags),
  });
  print(flags, result, [`${describeMetrics(result)}.`]);
}

export const evalCommand = withCommonFlags(
  new Command("eval")
    .description("measure a model on every row of some data")
    .argument("<model>", "a run folder, or one checkpoint")
    .argument("<data...>", "files, folders or globs; - is standard input"),
).action(run);
