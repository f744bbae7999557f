// Reads a config file, which may be recloom's TOML or EasyRec's pipeline.config.
import type { Log } from "../base/words.js";
import { parseConfig, readConfigText } from "../config/read.js";
import type { Config } from "../config/schema.js";
import type { Pipeline } from "./easyrec/pipeline.js";
import { isPipeline } from "./easyrec/text-format.js";

/** Only a pipeline.config has more than `config`. */
export type ConfigFile = Pick<Pipeline, "config"> & Partial<Pipeline>;

/** `log` is warned of the settings of a pipeline.config that recloom leaves out. */
export async function readConfigFile(path: string, log?: Log): Promise<ConfigFile> {
  const text = await readConfigText(path);
  if (!isPipeline(text)) return { config: parseConfig(text, path) };
  const pipeline = (await import("./easyrec/pipeline.js")).importPipeline(text, path);
  if (pipeline.notCarriedOver.length > 0) log?.(`Warning: these settings of ${path} are not carried over:`);
  for (const setting of pipeline.notCarriedOver) log?.(`  ${setting}`);
  return pipeline;
}

/** Reads and checks a TOML config, or EasyRec's pipeline.config. `log` is told which of its settings are left out. */
export async function readConfig(path: string, { log }: { log?: Log } = {}): Promise<Config> {
  return (await readConfigFile(path, log)).config;
}
