// Which columns may be left out as noise without the user's asking.
import type { Config } from "./schema.js";

/** Fewer columns of noise than this do a model little harm. */
export const MIN_NOISE_COLUMNS = 24;

/** The columns, features and tables that a config names. It would be refused, or mean something else, without them. */
export function namedIn({ data = {}, model = {}, features = {}, history, embedding }: Config): string[] {
  return [
    ...Object.entries(features).flatMap(([name, one]) => [name, one.column, one.columns, one.table, one.candidate]),
    ...[model.deep_features, model.wide_features, ...Object.values(model.groups ?? {}), history?.attributes],
    ...[data.user, data.item, data.timestamp, data.group, data.weight],
    Object.keys(embedding?.tables ?? {}),
  ].flatMap((names) => names ?? []);
}
