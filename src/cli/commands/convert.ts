import { Command, Option } from "commander";
import { count } from "../../base/words.js";
import type { ConvertOptions, ConvertResult } from "../../convert/convert.js";
import { OUTPUT_FORMATS } from "../../convert/output-format.js";
import { type CommonFlags, repeatable, wholeNumber, withCommonFlags } from "../flags/common.js";
import { configOf } from "../flags/config.js";
import { print, reportersOf } from "../output.js";
import { interruptible } from "../signals.js";

type Flags = CommonFlags & Omit<ConvertOptions, "config"> & { config?: string; label?: string[] };

async function run(input: string, output: string, flags: Flags): Promise<void> {
  const { convert } = await import("../../convert/convert.js");
  const config = await configOf(flags, flags.label && { data: { label: flags.label } });
  const result = await interruptible((signal) =>
    convert(input, output, { ...flags, config, ...reportersOf(flags), signal }),
  );
  const describe = ({ format, rows, tables, path }: ConvertResult): string => {
    if (format === "toml") return `the config to ${path}`;
    if (tables.length > 0) return `${count(rows, "row")} of ${count(tables.length, "table")} to ${path}`;
    return `${count(rows, "row")} to ${path}${format === "npy" ? "_*" : ""}`;
  };
  print(flags, result, [`Wrote ${describe(result)}.`]);
}

export const convertCommand = withCommonFlags(
  new Command("convert")
    .description("convert rows between formats, tables to and from RecSDK's, or a pipeline.config to TOML")
    .argument("<in>", "a data file, folder or glob (- is standard input); a run or RecSDK's tables; a pipeline.config")
    .argument("<out>", "a file whose ending names the format (.gz compresses), or a folder for npy and tables")
    .addOption(new Option("--to <format>", "the format of rows, where the name does not say").choices(OUTPUT_FORMATS))
    .addOption(
      new Option("--layout <name>", "write TFRecords as RecSDK does (default: a feature for each column)").choices([
        ...["dlrm", "multihot", "widedeep", "mmoe"],
      ]),
    )
    .option("--line-per-sample <n>", "rows in each record of a layout (default: 1024, and 1 for widedeep)", wholeNumber)
    .option("--drop-remainder", "drop the last rows if they do not fill a record")
    .option("--label <column>", "the label, where its name is not a usual one; repeatable", repeatable)
    .option("-c, --config <file>", "a config whose data and features say how to read the rows")
    .option("--overwrite", "replace the output of rows or of a config"),
).action(run);
