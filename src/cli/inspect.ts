import { Command } from "commander";
import { configOf } from "./config.js";
import { type CommonFlags, repeatable, withCommonFlags } from "./options.js";
import { print, reportersOf } from "./output.js";

async function run(
  path: string,
  flags: CommonFlags & { verify?: boolean; config?: string; label?: string[] },
): Promise<void> {
  const [{ inspect }, { describeReport }] = await Promise.all([
    import("../tools/inspect.js"),
    import("../tools/describe.js"),
  ]);
  const config = await configOf(flags, { data: { label: flags.label } });
  const report = await inspect(path, {
    verify: flags.verify,
    checkpoint: flags.checkpoint,
    config,
    ...reportersOf(flags),
  });
  print(flags, report, describeReport(report));
}

export const inspectCommand = withCommonFlags(
  new Command("inspect")
    .description("describe data, a run or a checkpoint")
    .argument("<path>", "a file, folder or glob of data, a run folder, or one checkpoint")
    .option("--verify", "check every checksum")
    .option("-c, --config <file>", "for data: a TOML config")
    .option("--label <column>", "for data: the column to predict; repeatable", repeatable),
  ["threads"],
).action(run);
