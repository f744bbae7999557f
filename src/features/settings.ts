// The config's [features.COLUMN] sections. Most defaults are inferred from the data.
import { z } from "zod";
import { name, whole, width } from "../base/setting-types.js";

export const featureSchema = z
  .strictObject({
    type: z.enum(["id", "ids", "number", "ignore"]).describe("Inferred if absent. `ids` is a list in one cell."),
    column: name.describe("Makes this a second look-up of the ids in that column."),
    encoding: z.enum(["auto", "hex"]).describe("How text becomes an id. Default `auto`."),
    table: name.describe("Features that name one table share its ids and embeddings. Default: the feature's name."),
    dim: width.describe("The width of the feature's embeddings. Default `model.embedding_dim`."),
    pooling: z.enum(["sum", "mean"]).describe("How a list's embeddings are combined. Default `sum`."),
    separator: z
      .string()
      .regex(/^[^\0\r\n"\x80-\uffff]$/, "expected one ASCII character, other than a quote or a line end")
      .describe("The character between a list's ids. Detected if absent."),
    transform: z.enum(["log", "standardize", "none"]).describe("How a number is scaled. Inferred if absent."),
    mean: z.number().describe("Of `standardize`. Fitted if absent."),
    deviation: z.number().positive().describe("Of `standardize`. Fitted if absent."),
    buckets: z
      .union([whole(2, 10_000), z.array(z.number()).min(1)], { error: "expected a count from 2, or a list of edges" })
      .describe(
        "Makes a number an id: this many quantiles, or these ascending edges. With `transform` too, it is both.",
      ),
    missing: z
      .enum(["own", "zero"])
      .describe(
        "Whether a missing number is a value of its own (the default), or 0 (the default for Criteo's counts in runs that set `train.epochs` or `train.steps`).",
      ),
  })
  .partial();

export type FeatureConfig = z.input<typeof featureSchema>;
