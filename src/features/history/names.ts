// What the lists of a history are called, and the user's sections of [features] for them.
import { defined } from "../../base/objects.js";
import { findColumn } from "../../data/column-names.js";
import type { ColumnInput } from "../fitting/choose-columns.js";
import type { FeatureConfig } from "../settings.js";

export const HISTORY_SUFFIX = "_history";

/** The names of the lists of a column's values: over all of a user's events, and over the positive ones. */
export function listNames(column: string): [all: string, positive: string] {
  return [`${column}${HISTORY_SUFFIX}`, `${column}_positive${HISTORY_SUFFIX}`];
}

/** Undefined if the user has written none. */
export function userSection({ features = {} }: ColumnInput, name: string): FeatureConfig | undefined {
  const keys = Object.keys(features);
  const at = findColumn(keys, name);
  return at < 0 ? undefined : defined(features[keys[at]]);
}
