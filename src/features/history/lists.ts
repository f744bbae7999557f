// The parallel lists of one history, as columns with their sequence features.
import { InputError } from "../../base/errors.js";
import { setting } from "../../base/option-names.js";
import { keyPath, quote } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import type { ChosenColumn, ColumnInput } from "../fitting/choose-columns.js";
import { sharingTable } from "../sequences/item-lists.js";
import type { FeatureConfig } from "../settings.js";
import { userSection } from "./names.js";

/** A list, and the column whose values it holds. */
export interface ListRequest {
  name: string;
  source: ChosenColumn;
}

/** If the data has a column of the list's name, its rows can bring their own lists, which are read as it spells them. */
function listColumn(
  input: ColumnInput,
  { name, source }: ListRequest,
  shape: FeatureConfig,
  chosen: readonly ChosenColumn[],
): ChosenColumn {
  const userSettings = userSection(input, name) ?? {};
  const { separator = "|", type = "sequence" } = userSettings;
  const own = chosen.find(({ column }) => column.name === name);
  const column = own?.column ?? { name, type: "ids", encoding: "auto", separator };
  if (column.type !== "ids" || column.weighted || (type !== "sequence" && type !== "ids")) {
    throw new InputError(
      `${quote(name)} is the name of a history, which is a list of ids; set ${keyPath(["features", name, "type"])} = "sequence", or turn histories off with ${setting("history.length", 0)}`,
    );
  }
  const settings = { ...(type === "sequence" && shape), ...(own?.settings ?? userSettings), type };
  return sharingTable({ column, type, userSettings, settings }, source);
}

/**
 * The lists that the user has not left out. The first request is for the items. The others are made from that list, so
 * there are none without it.
 */
export function chooseLists(
  input: ColumnInput,
  requests: readonly ListRequest[],
  length: number,
  chosen: readonly ChosenColumn[],
): { list: ChosenColumn; of: string }[] {
  const { columns } = input.file;
  const spelled = requests.map(({ name, source }) => ({ name: columns[findColumn(columns, name)] ?? name, source }));
  const typeOf = ({ name }: ListRequest): FeatureConfig["type"] => userSection(input, name)?.type ?? "sequence";
  const [items] = spelled;
  if (typeOf(items) === "ignore") return [];
  return spelled
    .filter((request) => typeOf(request) !== "ignore")
    .map((request) => {
      const isParallel = request !== items && typeOf(items) === "sequence";
      const shape = isParallel ? { parallel_to: items.name } : { max_length: length };
      return { list: listColumn(input, request, shape, chosen), of: request.source.column.name };
    });
}
