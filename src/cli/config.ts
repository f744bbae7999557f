import type { Config } from "../config/schema.js";
import type { CommonFlags } from "./options.js";

/** The config file, under `--set`, under the named flags. */
export async function configOf(flags: CommonFlags & { config?: string }, named: Config = {}): Promise<Config> {
  const { mergeConfigs, parseSetting, readConfig } = await import("../config/read.js");
  const file = flags.config === undefined ? {} : await readConfig(flags.config);
  return mergeConfigs(file, ...(flags.set ?? []).map(parseSetting), named);
}
