// The config's [export] section: what training exports by itself.
import { z } from "zod";
import { name } from "../base/setting-types.js";

export const exportSchema = z.strictObject({
  dir: name.describe("Export the model into this folder when training ends. Default: no export."),
  checkpoint: z.enum(["best", "final"]).describe("Which model. Default `final`."),
  quantize: z.enum(["fp16", "int8"]).describe("Store smaller rows. Default: float32."),
  saved_model: z.boolean().describe("Write a TensorFlow SavedModel beside `model.onnx`. Default false."),
  asset_files: z.array(name).describe("Files to copy into the export's `assets/`."),
  assets_extra: z.array(name).describe("Files to copy into the export's `assets.extra/`."),
  done_file: name.describe("Last of all, write `ExportDone` to this file in the version's folder."),
});
