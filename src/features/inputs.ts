// What a model's features are, and which columns a file or a request must bring for them.

import { filledColumns, schemaOfFiles } from "../data/fill/filled-columns.js";
import { recordFields } from "../data/schema/fields.js";
import { describeFeatures } from "./describe.js";
import type { Feature } from "./registry.js";
import type { Schema } from "./schema.js";

export interface FeatureSummary {
  name: string;
  /** What it is, in a few words. */
  description: string;
  /** The side table that its column comes from, or "history". */
  source?: string;
}

export interface InputSummary {
  /** The columns that a request needs. */
  required_columns: string[];
  /** The columns that the model fills in where a request has no value of its own. */
  optional_columns: string[];
  features: FeatureSummary[];
}

/** By feature: where the model gets its column from, for those that a request need not bring. */
export function featureSources(schema: Schema): Map<string, string> {
  const filled = filledColumns(schema);
  const sources = new Map<string, string>();
  for (const { name, inputs } of schema.features) {
    const source = inputs.map((column) => filled.get(column)).find(Boolean);
    if (source !== undefined) sources.set(name, source);
  }
  return sources;
}

export function summarizeInputs(schema: Schema): InputSummary {
  const sources = featureSources(schema);
  return {
    required_columns: recordFields(schemaOfFiles(schema, []), "predict").map(({ name }) => name),
    optional_columns: [...filledColumns(schema).keys()],
    features: describeFeatures(schema).map((feature) => {
      const source = sources.get(feature.name);
      return { ...feature, ...(source !== undefined && { source }) };
    }),
  };
}

/** Whether it is computed from columns or from other features, and is no mere encoding of one column. */
export function isDerived({ kind }: Feature): boolean {
  return !["id", "list", "number", "bucket"].includes(kind);
}

export function hasDerivedFeatures(schema: Schema): boolean {
  return filledColumns(schema).size > 0 || schema.features.some(isDerived);
}
