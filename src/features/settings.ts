// The config's [features.NAME] sections. Most defaults are inferred from the data.
import { z } from "zod";
import { name } from "../base/setting-types.js";
import { parsingSettings } from "../data/column-types.js";
import { FEATURE_TYPES, KIND_KEYS } from "./registry.js";
import { tableSettings } from "./table-use.js";

export const featureSchema = z
  .strictObject({
    type: z
      .enum([...FEATURE_TYPES, "ignore"])
      .describe("Inferred if absent. `ids` is a list in one cell, and `ignore` leaves the column out."),
    column: name.describe("Makes this one more feature from that column, with settings of its own."),
    ...parsingSettings,
    ...tableSettings,
    ...KIND_KEYS,
  })
  .partial();

export type FeatureConfig = z.input<typeof featureSchema>;

/** Whether the section asks for a cross or a rate, which are made from other features. */
export function hasParts({ type, columns }: FeatureConfig): boolean {
  return type === "cross" || type === "rate" || columns !== undefined;
}
