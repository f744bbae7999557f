import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { ConfigFile } from "../../compat/config-file.js";
import type { PresetName } from "../../compat/recsdk/presets.js";
import type { Config } from "../../config/schema.js";
import { reportersOf } from "../output.js";
import type { CommonFlags } from "./common.js";

type ConfigFlags = CommonFlags & { config?: string; join?: string[] };

/** `--join` adds to the tables of the config, which may have more to say of the same file. */
function withJoinFlags(config: Config, { join = [] }: ConfigFlags): Config {
  const listed = config.data?.join ?? [];
  const added = join.filter((file) => !listed.some((one) => resolve(one.file) === resolve(file)));
  if (added.length === 0) return config;
  return { ...config, data: { ...config.data, join: [...listed, ...added.map((file) => ({ file }))] } };
}

/** The config file, and its overrides: `--set`, which the named flags override in turn. */
async function layersOf(flags: ConfigFlags, named: Config): Promise<ConfigFile & { overrides: Config }> {
  const [{ mergeConfigs }, { parseSetting }] = await Promise.all([import("../../config/read.js"), import("./set.js")]);
  const overrides = mergeConfigs(...(flags.set ?? []).map(parseSetting), named);
  if (flags.config === undefined) return { config: {}, overrides };
  const { readConfigFile } = await import("../../compat/config-file.js");
  return { ...(await readConfigFile(flags.config, reportersOf(flags).log)), overrides };
}

export async function configOf(flags: ConfigFlags, named: Config = {}): Promise<Config> {
  const { mergeConfigs } = await import("../../config/read.js");
  const { config, overrides } = await layersOf(flags, named);
  return withJoinFlags(mergeConfigs(config, overrides), flags);
}

/** As `configOf`, over a preset. A pipeline.config's `model_dir` stands in for `--out`. */
export async function trainingOf(
  flags: ConfigFlags & { preset?: string; out?: string },
  named: Config,
): Promise<{ config: Config; out: string | undefined }> {
  const { mergeConfigs } = await import("../../config/read.js");
  const { log } = reportersOf(flags);
  const { config, overrides, modelDir, notCarriedOver } = await layersOf(flags, named);
  const evalPaths = [config.data?.eval ?? []].flat();
  const bringsOwnData = notCarriedOver && overrides.data?.train !== undefined && overrides.data.eval === undefined;
  // Someone else's pipeline.config names files on its author's machine.
  if (bringsOwnData && evalPaths.length > 0 && evalPaths.every((path) => !path.includes("*") && !existsSync(path))) {
    log(`Warning: ignoring eval_input_path, as there is no ${evalPaths[0]}; give --eval.`);
    delete config.data?.eval;
  }
  const out = flags.out ?? modelDir;
  if (flags.preset === undefined) return { config: withJoinFlags(mergeConfigs(config, overrides), flags), out };
  const { applyPreset } = await import("../../compat/recsdk/apply-preset.js");
  const preset = await applyPreset(flags.preset as PresetName, { config, overrides, log });
  return { config: withJoinFlags(preset, flags), out };
}
