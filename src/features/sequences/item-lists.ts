// Lists that hold the ids of items share the item's embeddings, and keep their order.
import { defined } from "../../base/objects.js";
import type { IdColumn } from "../../data/column-types.js";
import type { ChosenColumn } from "../fitting/choose-columns.js";
import { listsHoldIds } from "./same-ids.js";
import { sampledIds } from "./sampled-ids.js";

/** The list, with its ids read as those of `source` are, and looked up in the same table unless the user names another. */
export function sharingTable(list: ChosenColumn, source: ChosenColumn): ChosenColumn {
  const { name, encoding, valueWords, missingWords } = source.column as IdColumn;
  const { table = source.settings.table ?? name } = list.userSettings;
  const column = defined({ ...list.column, encoding, valueWords, missingWords }) as IdColumn;
  return { ...list, column, settings: { ...list.settings, table, ...(encoding !== "auto" && { encoding }) } };
}

/** The same columns, with those lists changed whose values are ids of the column `item`. The user's settings win. */
export async function shareItemTable(
  chosen: readonly ChosenColumn[],
  item: string | undefined,
  cells: (column: string) => Promise<string[]>,
): Promise<ChosenColumn[]> {
  const source = chosen.find(({ column }) => column.name === item);
  if (!source) return [...chosen];
  const idsOf = async ({ column }: ChosenColumn): Promise<bigint[]> =>
    sampledIds(column as IdColumn, await cells(column.name)).flat();
  const shared: ChosenColumn[] = [];
  for (const one of chosen) {
    const { table, dim, encoding } = one.userSettings;
    const isFree = one.column.type === "ids" && [table, dim, encoding].every((value) => value === undefined);
    // A sequence has no place for weights.
    const type = one.userSettings.type === undefined && !one.settings.weighted ? "sequence" : one.type;
    const asItems = sharingTable({ ...one, type, settings: { ...one.settings, type } }, source);
    shared.push(isFree && listsHoldIds(await idsOf(asItems), await idsOf(source)) ? asItems : one);
  }
  return shared;
}
