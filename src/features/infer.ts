// From the training data and the user's config, to a schema.

import { sum, toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { defined } from "../base/objects.js";
import { option } from "../base/option-names.js";
import { quote } from "../base/words.js";
import { VALUE_ENCODING } from "../data/column-types.js";
import { requireColumn } from "../data/columns.js";
import { numbersIn } from "../data/infer/column-type.js";
import { checkTimeNotation } from "../data/infer/time.js";
import { valueWarnings } from "../data/infer/value-warnings.js";
import { leakWarnings, orderWarnings } from "../data/infer/warnings.js";
import { chooseColumns, IGNORED_BY_USER, type IgnoredColumn, ROLES, type Roles } from "./fitting/choose-columns.js";
import { fitFeatures } from "./fitting/fit.js";
import { formatDefaults } from "./fitting/format-defaults.js";
import { crossRequest, furtherRequest, ownRequest, unusedTypeWarnings } from "./fitting/requests.js";
import { chooseHistories, sectionsOfData } from "./history/choose.js";
import { shareItemTable } from "./history/item-lists.js";
import type { HistoryInput } from "./history/settings.js";
import { SCHEMA_VERSION, type Schema } from "./schema.js";
import { chooseSequences } from "./sequences/choose.js";
import { alignedColumn } from "./sequences/link.js";
import { type FeatureConfig, isCross } from "./settings.js";

export interface InferenceInput extends HistoryInput {
  /** The default width of embeddings. */
  dim: number;
  /** Whether the model is of no use without a sequence. */
  needsSequence?: boolean;
}

export interface Inference {
  schema: Schema;
  /** The user's `[features]`, completed with all that was inferred. */
  features: Record<string, FeatureConfig>;
  ignored: IgnoredColumn[];
  /** Looks for faults in the sample. That takes a while, and choosing settings infers many schemas. */
  warnings(): Promise<string[]>;
}

function findRoles({ file, roles: configured }: InferenceInput): Roles {
  const roles = { ...configured, weight: configured?.weight ?? file.defaults?.weight };
  const find = (role: keyof Roles): string | undefined =>
    roles[role] && requireColumn(file, roles[role], `data.${role}`);
  const found: Roles = defined(Object.fromEntries(ROLES.map((role) => [role, find(role)])));
  const events = (["user", "item", "timestamp"] as const).filter((role) => found[role] !== undefined);
  for (const role of events) {
    const first = events.find((other) => found[other] === found[role]) ?? role;
    if (first !== role)
      throw new InputError(
        `${option(`data.${first}`)} and ${option(`data.${role}`)} both name ${quote(found[role] as string)}; give each its own column`,
      );
  }
  return found;
}

/** A missing weight is 1. A bad one is reported when its row is read. */
function meanWeightOf(cells: readonly string[]): number {
  const weights = numbersIn(cells).filter((weight) => weight >= 0);
  return (sum(weights) + cells.length - weights.length) / cells.length || 1;
}

export async function inferSchema(input: InferenceInput): Promise<Inference> {
  const { file, sample, labels, dim, bucketsOnly, needsSequence = false } = input;
  const cells = async (column: string): Promise<string[]> =>
    (await sample()).columns[file.columns.indexOf(column)] ?? [];
  const roles = findRoles(input);
  const defaults = await formatDefaults(file, sample);
  const own = await chooseColumns({ ...input, roles, features: sectionsOfData(input) }, defaults);
  const { ignored, histories, unfeatured, ...withHistories } = await chooseHistories(
    { ...input, roles },
    { ...own, chosen: await shareItemTable(own.chosen, roles.item, cells) },
  );
  const chosen = await chooseSequences(withHistories.chosen, { cells, needsSequence });
  const columnNames = [
    ...new Set([...file.columns, ...[...chosen.map(({ column }) => column), ...ignored].map(({ name }) => name)]),
  ];
  const times = chosen.filter(({ column }) => column.type === "time").map(({ column }) => column.name);
  for (const name of new Set([...times, ...toList(roles.timestamp)]))
    checkTimeNotation(file, name, await cells(name), times.includes(name));
  const numbers = chosen.filter(({ column }) => column.type === "number");
  const ids = chosen.filter(({ column }) => column.type !== "number");
  // With the id columns first, the encoder can collate them straight into the batch.
  const requests = [...ids, ...numbers].map(ownRequest);
  const sections = new Map<string, FeatureConfig>(ignored.map(({ name }) => [name, { type: "ignore" }]));
  const further: string[] = [];
  for (const [name, { column, type, ...section }] of Object.entries(input.features ?? {})) {
    if (column === undefined || isCross({ type, ...section })) continue;
    further.push(name);
    if (type === "ignore") {
      ignored.push({ name, reason: IGNORED_BY_USER });
      sections.set(name, { column, type });
    } else
      requests.push(
        furtherRequest(name, { column, ...defined({ type, ...section }) }, { ...file, columns: columnNames }, chosen),
      );
  }
  // Crosses come last, as they are made from the others.
  for (const [name, section] of Object.entries(input.features ?? {})) {
    if (!isCross(section) || section.type === "ignore") continue;
    further.push(name);
    requests.push(crossRequest(name, defined(section), { ...file, columns: columnNames }));
  }
  const eventColumn = chosen.find(({ column }) => column.name === roles.timestamp)?.column.name;
  const { features, settings } = await fitFeatures(requests, {
    columns: chosen.map(({ column }) => column),
    cells,
    dim,
    bucketsOnly,
    eventColumn,
  });
  for (const [name, section] of settings) sections.set(name, section);
  // `[history]` decides the rest of these, and would be overridden if that were written down too.
  for (const { column, type, userSettings } of chosen)
    if (!file.columns.includes(column.name)) sections.set(column.name, { type, ...userSettings });

  const schema: Schema = {
    version: SCHEMA_VERSION,
    header: file.columns,
    valueEncoding: VALUE_ENCODING,
    columns: [...[...numbers, ...ids].map(({ column }) => alignedColumn(column, features)), ...unfeatured],
    features,
    labels,
    ...roles,
    ...(file.numbering && { numbering: file.numbering }),
    ...(histories.length > 0 && { histories }),
    ...(roles.weight !== undefined && { meanWeight: meanWeightOf(await cells(roles.weight)) }),
  };
  // Data of a known layout is not sampled only to look for leaks.
  const isKnownLayout = file.columns.every(
    (name, index) => defaults.has(index) || labels.some((label) => label.name === name),
  );
  const names = [...columnNames, ...further].filter((name) => name !== "" && sections.has(name));
  return {
    schema,
    features: Object.fromEntries(names.map((name) => [name, sections.get(name) as FeatureConfig])),
    ignored,
    warnings: async () => [
      ...unusedTypeWarnings(requests),
      ...(isKnownLayout ? [] : [...leakWarnings(schema, await sample()), ...valueWarnings(schema, await sample())]),
      ...(await orderWarnings(file, schema, sample)),
    ],
  };
}
