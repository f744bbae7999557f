// One `convert` for tables, rows and configs. The input's content decides which.

import { existsSync, statSync } from "node:fs";
import { sum } from "../base/arrays.js";
import { explainFileError, InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { option } from "../base/option-names.js";
import type { CheckpointChoice } from "../checkpoint/open.js";
import { isPipelineFile, pipelineToToml } from "../compat/easyrec/to-toml.js";
import type { Config } from "../config/schema.js";
import { validateConfig } from "../config/schema.js";
import { checkPath } from "../storage/open.js";
import { writeOutput } from "../storage/output-file.js";
import { type ConvertDataOptions, convertData } from "./data.js";
import type { OutputFormat } from "./output-format.js";
import { convertTables, isTableSource, type TablesResult } from "./tables.js";

export interface ConvertOptions extends ConvertDataOptions {
  checkpoint?: CheckpointChoice;
  /** For rows, `data`, `labels` and `features` say how to read them. Tables pass through memory, so `embedding` applies. */
  config?: Pick<Config, "data" | "labels" | "features" | "embedding">;
  threads?: number;
}

export interface ConvertResult {
  /** What was written. */
  format: TablesResult["format"] | OutputFormat | "toml";
  path: string;
  /** Of data, or of all tables. */
  rows: number;
  tables: TablesResult["tables"];
  /** What the output could not hold as it was. */
  not_carried_over: string[];
}

/** The options that apply to only one kind of input. */
const SPECIFIC_OPTIONS = ["checkpoint", "to", "layout", "linePerSample", "dropRemainder"] as const;

function refuseUnused(options: ConvertOptions, used: readonly (keyof ConvertOptions)[], input: string): void {
  const unused = SPECIFIC_OPTIONS.find((key) => options[key] !== undefined && !used.includes(key));
  if (unused) throw new InputError(`${option(unused)} has no effect on ${input}; leave it out`);
}

/** A run's tables to RecSDK's and back, rows to another format, or EasyRec's pipeline.config to TOML. */
export async function convert(input: string, output: string, options: ConvertOptions = {}): Promise<ConvertResult> {
  const { log = () => {}, overwrite = false } = options;
  for (const path of [input, output]) checkPath(path);
  if (output.includes("://") || output === "-")
    throw new InputError("convert writes to a local file or folder; give one, and copy it afterwards");
  const config = validateConfig(options.config ?? {});
  const nothing = { rows: 0, tables: [], not_carried_over: [] };
  const isTables = await isTableSource(input).catch((error: unknown) => {
    throw explainFileError(error, "read", input);
  });
  if (isTables) {
    refuseUnused(options, ["checkpoint"], "tables");
    const result = await convertTables(input, output, { ...options, config, log });
    return { ...nothing, ...result, rows: sum(result.tables.map(({ rows }) => rows)) };
  }
  const isPipeline = await isPipelineFile(input);
  if (/\.toml$/i.test(output) || isPipeline) {
    if (!isPipeline && existsSync(input) && statSync(input).isFile())
      throw new InputError(
        `${input} is not EasyRec's pipeline.config, and nothing else becomes TOML; choose another ending`,
      );
    refuseUnused(options, [], "a config");
    if (!/\.toml$/i.test(output))
      throw new InputError(`${input} is a pipeline.config, which becomes TOML; end ${output} in .toml`);
    const { text, notCarriedOver } = await pipelineToToml(input, log);
    await writeOutput(output, [text], { replace: overwrite, log });
    return { ...nothing, format: "toml", path: output, not_carried_over: notCarriedOver };
  }
  refuseUnused(options, ["to", "layout", "linePerSample", "dropRemainder"], "rows");
  const unused = Object.keys(defined(config)).filter((section) => !["data", "labels", "features"].includes(section));
  if (unused.length > 0) log(`The keys of ${unused.join(", ")} have no effect on converting rows.`);
  const result = await convertData(input, output, config, { ...options, log }).catch((error: unknown) => {
    throw explainFileError(error, "convert to", output);
  });
  return { ...nothing, ...result };
}
