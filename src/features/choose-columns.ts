// Which columns feed features, and how each is parsed: by the user's config, else by the format, else by a sample.
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { keyPath, quote } from "../base/words.js";
import type { ColumnType, ParsedColumn } from "../data/column-types.js";
import type { DataFile } from "../data/data-file.js";
import { type ColumnChoice, inferColumnType, inferSeparator } from "../data/infer/column-type.js";
import type { Sampler } from "../data/infer/sample.js";
import { kindsOfType } from "./registry.js";
import type { FeatureConfig } from "./settings.js";

export const IGNORED_BY_USER = "you asked";

export interface ColumnInput {
  file: DataFile;
  sample: Sampler;
  /** Whether the model takes numbers only as buckets. */
  bucketsOnly: boolean;
}

/** A column that features can be made from. */
export interface ChosenColumn {
  column: ParsedColumn;
  /** What the user wrote, over the format's defaults, with its type and separator. */
  settings: FeatureConfig;
}

function impliedType({ separator, transform, buckets, encoding, table, dim }: FeatureConfig): ColumnType | undefined {
  if (separator !== undefined) return "ids";
  if (transform !== undefined || buckets !== undefined) return "number";
  return encoding !== undefined || table !== undefined || dim !== undefined ? "id" : undefined;
}

/** The type that the user sets or implies; else the format's; else the one that a sample suggests. */
export async function chooseType(
  { file, sample, bucketsOnly }: ColumnInput,
  index: number,
  user: FeatureConfig,
  defaults: FeatureConfig,
): Promise<ColumnChoice> {
  if (user.type === "ignore") return { type: "ignore", reason: IGNORED_BY_USER };
  if (user.type !== undefined) return { type: kindsOfType(user.type)[0].reads };
  // An encoding says nothing against a format's lists.
  const overridesFormat =
    [user.transform, user.encoding, user.separator, user.buckets].some((value) => value !== undefined) &&
    !(user.encoding && defaults.type === "ids");
  if (defaults.type !== undefined && !overridesFormat)
    return defaults.type === "ignore" ? { type: "ignore", reason: "it only groups the rows" } : { type: defaults.type };
  const { columns, rowNumbers, shapes } = await sample();
  const inferred = inferColumnType(file.columns[index], columns[index], rowNumbers, shapes[index]);
  const implied = impliedType(user);
  // `table` and `dim` suggest an id, but lists and bucketed numbers have them too.
  const hasTable = inferred.type === "ids" || (inferred.type === "number" && bucketsOnly && !user.encoding);
  return implied === undefined || (implied === "id" && hasTable) ? inferred : { type: implied };
}

/** A weight that is also a feature must be a number, and a group must be a single id. */
export function typeInRole(
  name: string,
  role: "weight" | "group",
  choice: ColumnChoice,
  user: FeatureConfig,
): ColumnChoice {
  if (choice.type === "ignore") return choice;
  const type = role === "weight" ? "number" : "id";
  const userType = user.type ?? impliedType({ ...user, table: undefined, dim: undefined }) ?? type;
  if (choice.type !== "ids" && userType === type) return { type };
  throw new InputError(
    `data.${role} is ${quote(name)}, which must be a single ${type} but is read as ${choice.type}; name another column, or set ${keyPath(["features", name, "type"])} = "${type}"`,
  );
}

export async function chooseParsing(
  { file, sample }: ColumnInput,
  index: number,
  type: ColumnType,
  user: FeatureConfig,
  defaults: FeatureConfig,
): Promise<ChosenColumn> {
  const name = file.columns[index];
  const defaultsApply = (defaults.type === "number") === (type === "number") && user.buckets === undefined;
  const base = defaultsApply ? defaults : {};
  // Only Criteo's counts have a default transform, and the published models read a missing count as 0.
  const settings: FeatureConfig = {
    ...(base.transform && { missing: "zero" }),
    ...base,
    ...user,
    type: user.type ?? type,
  };
  if (type === "number") return { column: { name, type }, settings };
  const { encoding = "auto" } = settings;
  if (type === "id")
    return { column: { name, type, encoding }, settings: defined({ ...settings, separator: undefined }) };
  const separator = settings.separator ?? inferSeparator((await sample()).columns[index]);
  return { column: { name, type, encoding, separator }, settings: { ...settings, separator } };
}
