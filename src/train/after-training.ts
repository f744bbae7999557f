// What the config's [export] section asks of a training run.

import { resolve } from "node:path";
import { InputError } from "../base/errors.js";
import { launchOf } from "../base/launcher.js";
import { defined } from "../base/objects.js";
import type { CallOptions } from "../base/progress.js";
import { openCheckpoint } from "../checkpoint/open.js";
import type { Config } from "../config/schema.js";
import { findAssets } from "../export/assets.js";
import { type ExportResult, exportCheckpoint } from "../export/export.js";
import { checkExportOptions, type ExportOptions } from "../export/options.js";
import { openStorage } from "../storage/open.js";

function optionsOf({ export: section }: Config, run: string): ExportOptions | undefined {
  if (section?.dir === undefined) return undefined;
  const { dir, quantize, saved_model, asset_files, assets_extra, done_file } = section;
  const files = { assetFiles: asset_files, assetsExtra: assets_extra, exportDoneFile: done_file };
  return { exportDir: dir, modelDir: run, quantize, savedModel: saved_model, ...files };
}

/** Finds before the first step what would fail after the last. */
export async function checkExportTarget(config: Config, run: string): Promise<void> {
  const options = optionsOf(config, run);
  const [idle] = Object.keys(defined(config.export));
  if (!options && idle) throw new InputError(`export.${idle} has no effect without export.dir; set that too`);
  if (!options) return;
  if (resolve(options.exportDir) === resolve(run))
    throw new InputError(
      `export.dir is the run's own folder; choose another, such as ${run.replace(/\/+$/, "")}/export`,
    );
  checkExportOptions(options);
  if (launchOf().rank > 0) return;
  await findAssets(options);
  const release = await (await openStorage(options.exportDir)).lock();
  await release();
}

/** Reads the run's last checkpoint or its best, so call it once that is saved. */
export async function exportTrained(config: Config, run: string, call: CallOptions): Promise<ExportResult | undefined> {
  const options = optionsOf(config, run);
  if (!options || launchOf().rank > 0) return undefined;
  const wantsBest = config.export?.checkpoint === "best";
  const best = wantsBest && (await openCheckpoint(run)).manifest.progress?.best;
  if (wantsBest && !best) call.log?.("The run was never evaluated, so it has no best model; exporting the final one.");
  return exportCheckpoint({ ...options, ...call, checkpoint: best ? "best" : undefined });
}
