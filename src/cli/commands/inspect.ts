import { Command } from "commander";
import { type AccessFlags, accessOf, withAccessFlags } from "../flags/access.js";
import { type CommonFlags, ignoring, type RoleFlags, repeatable, rolesOf, withCommonFlags } from "../flags/common.js";
import { configOf } from "../flags/config.js";
import { print, reportersOf } from "../output.js";

async function run(
  path: string,
  flags: CommonFlags &
    AccessFlags &
    RoleFlags & { verify?: boolean; config?: string; label?: string[]; ignore?: string[]; join?: string[] },
): Promise<void> {
  const [{ inspect }, { describeInspection }] = await Promise.all([
    import("../../tools/inspect.js"),
    import("../describe-inspection.js"),
  ]);
  const config = await configOf(flags, {
    data: { label: flags.label, ...rolesOf(flags) },
    features: ignoring(flags.ignore),
  });
  const report = await inspect(path, {
    verify: flags.verify,
    checkpoint: flags.checkpoint,
    config,
    access: accessOf(flags),
    ...reportersOf(flags),
  });
  print(flags, report, describeInspection(report));
}

export const inspectCommand = withAccessFlags(
  withCommonFlags(
    new Command("inspect")
      .description("describe data, a run, a checkpoint or an export")
      .argument("<path>", "a file, folder or glob of data, a run folder, one checkpoint, or an export")
      .option("--verify", "check every checksum")
      .option("-c, --config <file>", "for data: a TOML config")
      .option("--label <column>", "for data: the column to predict; repeatable", repeatable)
      .option("--ignore <column>", "for data: a column to leave out; repeatable", repeatable)
      .option("--join <file>", "for data: a side table; repeatable", repeatable)
      .option("--user <column>", "for data: the column with each row's user")
      .option("--item <column>", "for data: the column with each row's item")
      .option("--time <column>", "for data: the column with each row's time"),
    ["threads"],
  ),
).action(run);
