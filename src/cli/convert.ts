import { Command } from "commander";
import { configOf } from "./config.js";
import { type CommonFlags, withCommonFlags } from "./options.js";
import { print, reportersOf } from "./output.js";

async function run(input: string, output: string, flags: CommonFlags): Promise<void> {
  const [{ convert }, { count }] = await Promise.all([import("../checkpoint/convert.js"), import("../base/words.js")]);
  const { checkpoint, threads } = flags;
  const result = await convert(input, output, {
    checkpoint,
    threads,
    config: await configOf(flags),
    ...reportersOf(flags),
  });
  const rows = result.tables.reduce((total, table) => total + table.rows, 0);
  print(flags, result, [`Wrote ${count(rows, "row")} of ${count(result.tables.length, "table")} to ${result.path}.`]);
}

export const convertCommand = withCommonFlags(
  new Command("convert")
    .description("write a run's tables in RecSDK's layout, or RecSDK's tables as a checkpoint")
    .argument("<in>", "a run, a checkpoint, or a folder of RecSDK tables")
    .argument("<out>", "the folder to write"),
).action(run);
