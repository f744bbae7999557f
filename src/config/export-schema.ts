// The config's [export] section: what training exports by itself.
import { z } from "zod";
import { name } from "./values.js";

export const exportSchema = z.strictObject({
  dir: name.describe("Export the model into this folder when training ends. Default: no export."),
  checkpoint: z.enum(["best", "final"]).describe("Which model. Default `final`."),
});
