// Which columns feed features, and how each is parsed: by the user's config, else by the format, else by a sample.

import { InputError } from "../../base/errors.js";
import { defined } from "../../base/objects.js";
import { option } from "../../base/option-names.js";
import { keyPath, quote } from "../../base/words.js";
import type { ColumnType, ParsedColumn } from "../../data/column-types.js";
import { requireColumn } from "../../data/columns.js";
import type { ColumnDefault, DataFile } from "../../data/data-file.js";
import { type ColumnChoice, inferColumnTypes } from "../../data/infer/column-type.js";
import type { Sampler } from "../../data/infer/sample.js";
import { type Label, labelSource } from "../../data/label.js";
import { idMeaning, numberMeaning } from "../../data/values/meaning.js";
import { columnTypeOf, type FeatureType } from "../registry.js";
import { type FeatureConfig, hasParts } from "../settings.js";
import { listParsing, textParsing, vectorParsing } from "./list-parsing.js";
import type { Roles } from "./roles.js";

type FormatDefault = Partial<ColumnDefault>;

export const IGNORED_BY_USER = "you asked";

export interface ColumnInput {
  file: DataFile;
  sample: Sampler;
  /** They must name their columns as the file spells them. */
  labels: Label[];
  roles?: Roles;
  /** The user's `[features]`. */
  features?: Record<string, FeatureConfig>;
  /** Whether the model takes numbers only as buckets. */
  bucketsOnly: boolean;
}

/** A column that features can be made from. */
export interface ChosenColumn {
  column: ParsedColumn;
  /** The type of the column's own feature. */
  type: FeatureType;
  userSettings: FeatureConfig;
  /** What the user wrote, over the format's defaults, with its type and separator. */
  settings: FeatureConfig;
}

export interface IgnoredColumn {
  name: string;
  reason: string;
}

/** The sections of `[features]` that are named for a column, under the file's spelling of it. */
function sectionsByColumn({ file, features = {} }: ColumnInput): Map<string, FeatureConfig> {
  const sections = new Map<string, FeatureConfig>();
  for (const [key, section] of Object.entries(features)) {
    if (section.column !== undefined || hasParts(section)) continue;
    const name = requireColumn(file, key, section.type === "ignore" ? "a column to ignore" : "a key of [features]");
    if (sections.has(name)) {
      throw new InputError(
        `${keyPath(["features", key])} describes the column ${quote(name)} a second time; spell it one way`,
      );
    }
    sections.set(name, defined(section));
  }
  return sections;
}

/** By column: why it cannot be a feature. */
function reservedColumns(labels: readonly Label[], { timestamp }: Roles): Map<string | undefined, string> {
  return new Map([
    ...labels.map(({ name, weightColumn }) => [weightColumn, `the weight of the label ${quote(name)}`] as const),
    ...labels.map(({ name, outOf }) => [outOf, `the total of the label ${quote(name)}`] as const),
    ...labels.map((label) => [labelSource(label), "the label"] as const),
    [timestamp, "the timestamp"],
  ]);
}

function impliedType(settings: FeatureConfig): ColumnType | undefined {
  const { separator, transform, buckets, encoding, table, dim, parts, zone, weighted, width, ngrams } = settings;
  if (parts !== undefined || zone !== undefined) return "time";
  if (width !== undefined || settings.means !== undefined) return "vector";
  if (ngrams !== undefined) return "text";
  if (separator !== undefined || weighted !== undefined) return "ids";
  if (transform !== undefined || buckets !== undefined) return "number";
  return encoding !== undefined || table !== undefined || dim !== undefined ? "id" : undefined;
}

/** The type that the user sets or implies; else the format's; else the one that a sample suggests. */
async function chooseType(
  { file, sample, bucketsOnly }: ColumnInput,
  index: number,
  user: FeatureConfig,
  defaults: FormatDefault,
): Promise<ColumnChoice> {
  if (user.type === "ignore") return { type: "ignore", reason: IGNORED_BY_USER };
  if (user.type !== undefined) return { type: columnTypeOf(user.type) };
  // An encoding says nothing against a format's lists.
  const overridesFormat =
    [user.transform, user.encoding, user.separator, user.buckets].some((value) => value !== undefined) &&
    !(user.encoding && defaults.type === "ids");
  if (defaults.type !== undefined && !overridesFormat) {
    if (defaults.type === "ignore") return { type: "ignore", reason: defaults.reason ?? "its format says so" };
    return { type: columnTypeOf(defaults.type) };
  }
  const inferred = inferColumnTypes(file.columns, await sample())[index];
  const implied = impliedType(user);
  // `table` and `dim` suggest an id, but lists and bucketed numbers have them too.
  const hasTable =
    inferred.type === "ids" ||
    (inferred.type === "text" && !user.encoding && user.table === undefined) ||
    (inferred.type === "vector" && bucketsOnly) ||
    (inferred.type === "time" && !user.encoding) ||
    (inferred.type === "number" && bucketsOnly && !user.encoding);
  return implied === undefined || (implied === "id" && hasTable) ? inferred : { type: implied };
}

/** A weight that is also a feature must be a number, and a group must be a single id. */
function typeInRole(name: string, role: "weight" | "group", choice: ColumnChoice, user: FeatureConfig): ColumnChoice {
  if (choice.type === "ignore") return choice;
  const type = role === "weight" ? "number" : "id";
  const userType = user.type ?? impliedType({ ...user, table: undefined, dim: undefined }) ?? type;
  if (choice.type !== "ids" && choice.type !== "vector" && userType === type) return { type };
  throw new InputError(
    `data.${role} is ${quote(name)}, which must be a single ${type} but is read as ${choice.type}; name another column, or set ${keyPath(["features", name, "type"])} = "${type}"`,
  );
}

/** The user and the item are single ids, whatever their cells look like. Either may be left out of the features. */
function typeOfEntity(name: string, role: "user" | "item", user: FeatureConfig): ColumnChoice {
  if (user.type === "ignore") return { type: "ignore", reason: IGNORED_BY_USER };
  if ((user.type ?? impliedType(user) ?? "id") === "id") return { type: "id" };
  throw new InputError(
    `${option(`data.${role}`)} is ${quote(name)}, which must be a single id, but ${keyPath(["features", name])} makes it something else; name another column, or remove those keys`,
  );
}

async function chooseParsing(
  { file, sample }: ColumnInput,
  index: number,
  type: ColumnType,
  user: FeatureConfig,
  defaults: FormatDefault,
): Promise<Pick<ChosenColumn, "column" | "settings">> {
  const name = file.columns[index];
  const defaultsApply = (defaults.type === "number") === (type === "number") && user.buckets === undefined;
  const base = defaultsApply && defaults.type !== "ignore" ? defaults : {};
  // Only Criteo's counts have a default transform, and the published models read a missing count as 0.
  const settings: FeatureConfig = {
    ...(base.transform && { missing: "zero" }),
    ...base,
    ...user,
    type: user.type ?? type,
  };
  if (type === "time") return { column: { name, type }, settings };
  if (type === "text") return textParsing(name, settings);
  if (type === "vector") return vectorParsing(name, settings, (await sample()).columns[index]);
  // A column that its format describes is not sampled.
  const cells = defaults.type === type ? [] : (await sample()).columns[index];
  if (type === "number") return { column: { name, type, ...(cells.length > 0 && numberMeaning(cells)) }, settings };
  const { encoding = "auto" } = settings;
  if (type === "id")
    return {
      column: { name, type, ...idMeaning(name, encoding, cells, file.spellings?.[index]) },
      settings: defined({ ...settings, separator: undefined }),
    };
  return listParsing(name, settings, cells);
}

/** `defaults` are the format's, by column index. The roles must name their columns as the file spells them. */
export async function chooseColumns(
  input: ColumnInput,
  defaults: Map<number, FormatDefault>,
): Promise<{ chosen: ChosenColumn[]; ignored: IgnoredColumn[] }> {
  const { file, labels, roles = {} } = input;
  const reserved = reservedColumns(labels, roles);
  const sections = sectionsByColumn(input);
  const chosen: ChosenColumn[] = [];
  const ignored: IgnoredColumn[] = [];
  for (const [index, name] of file.columns.entries()) {
    const [userSettings = {}, byFormat = {}] = [sections.get(name), defaults.get(index)];
    const entity = (["user", "item"] as const).find((role) => roles[role] === name);
    if (entity && reserved.has(name))
      throw new InputError(
        `${option(`data.${entity}`)} is ${quote(name)}, which is ${reserved.get(name)}; name another column`,
      );
    if (
      name === roles.timestamp &&
      sections.has(name) &&
      (userSettings.type ?? impliedType(userSettings) ?? "time") === "time"
    ) {
      const parsing = await chooseParsing(input, index, "time", userSettings, {});
      chosen.push({ ...parsing, type: "time", userSettings });
      continue;
    }
    if (reserved.has(name) && sections.has(name) && userSettings.type !== "ignore")
      throw new InputError(
        `${quote(name)} is ${reserved.get(name)}, so it cannot be a feature; remove ${keyPath(["features", name])}`,
      );
    if (reserved.has(name) || (name === roles.weight && !sections.has(name))) continue;
    let choice = entity
      ? typeOfEntity(name, entity, userSettings)
      : await chooseType(input, index, userSettings, byFormat);
    if (name === roles.weight || name === roles.group)
      choice = typeInRole(name, name === roles.weight ? "weight" : "group", choice, userSettings);
    if (choice.type === "ignore") {
      ignored.push({ name, reason: choice.reason });
      continue;
    }
    const parsing = await chooseParsing(input, index, choice.type, userSettings, byFormat);
    chosen.push({ ...parsing, type: parsing.settings.type as FeatureType, userSettings });
  }
  return { chosen, ignored };
}
