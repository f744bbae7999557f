// The public `exportModel`. It lies above export/ because it can find the run through a config file.
import { dirname } from "node:path";
import { locate } from "../artifact/locate.js";
import { InputError } from "../base/errors.js";
import { launchOf } from "../base/launcher.js";
import { option } from "../base/option-names.js";
import { type ExportResult, exportCheckpoint } from "../export/export.js";
import { checkExportOptions, type ExportOptions } from "../export/options.js";

/** The run that a config file names, or else the one that the file lies in. */
async function runOf(configPath: string): Promise<string> {
  const { readConfigFile } = await import("../compat/config-file.js");
  const { modelDir } = await readConfigFile(configPath);
  if (modelDir) return modelDir;
  if ((await locate(dirname(configPath)))?.kind === "run") return dirname(configPath);
  throw new InputError(`${configPath} names no model_dir, and lies in no run; give ${option("modelDir")}`);
}

/** Writes a model for serving. Under a launcher such as mpirun only the first rank does; the others get undefined. */
export async function exportModel(options: ExportOptions): Promise<ExportResult | undefined> {
  checkExportOptions(options);
  if (launchOf().rank > 0) return undefined;
  const { modelDir, pipelineConfigPath, checkpointPath, log } = options;
  // A checkpoint has the config that it was trained with, so a config file only ever says where the run is.
  if (modelDir && pipelineConfigPath)
    log?.(`Using the config saved in ${modelDir}, not ${pipelineConfigPath}.`, "progress");
  const needsRun = pipelineConfigPath && !modelDir && !checkpointPath;
  return exportCheckpoint({ ...options, modelDir: needsRun ? await runOf(pipelineConfigPath) : modelDir });
}
