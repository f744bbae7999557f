// Which lists are sequences, whose ids they hold, and which of them are parallel. The user's settings always win.
import { countValues } from "../../base/arrays.js";
import { findColumn, foldName } from "../../data/column-names.js";
import type { IdColumn } from "../../data/column-types.js";
import type { ChosenColumn } from "../fitting/choose-columns.js";
import { sharingTable } from "./item-lists.js";
import { listsHoldIds } from "./same-ids.js";
import { sampledIds } from "./sampled-ids.js";

/** Lists are parallel if their lengths agree in nearly all sampled rows, and vary enough for that not to be chance. */
const PARALLEL = { share: 0.98, leastOtherLengths: 20 };
const MAX_SAMPLED_LISTS = 1000;
const NAMES_USER = /user|uid|customer|member|visitor/;

export interface SequenceChoice {
  cells(column: string): Promise<string[]>;
  /** Whether the model needs a sequence, so that lists become sequences if there is no other. */
  needsSequence: boolean;
}

/** The ids in each sampled cell of a column. */
type Sample = (one: ChosenColumn) => Promise<bigint[][]>;

function sampler(cells: SequenceChoice["cells"]): Sample {
  const samples = new Map<string, bigint[][]>();
  return async ({ column }) => {
    const [key, all] = [JSON.stringify(column), await cells(column.name)];
    const step = column.type === "ids" ? Math.ceil(all.length / MAX_SAMPLED_LISTS) : 1;
    const ids =
      samples.get(key) ??
      sampledIds(
        column as IdColumn,
        all.filter((_, row) => row % step === 0),
      );
    samples.set(key, ids);
    return ids;
  };
}

const isSequence = ({ type }: ChosenColumn): boolean => type === "sequence";

function isUntypedList({ type, column, userSettings }: ChosenColumn): boolean {
  return type === "ids" && userSettings.type === undefined && column.type === "ids" && !column.weighted;
}

function asSequence(list: ChosenColumn, more: ChosenColumn["settings"] = {}): ChosenColumn {
  return { ...list, type: "sequence", settings: { ...list.settings, type: "sequence", ...more } };
}

/** Small whole numbers match several columns. Then the names decide, and after them the share of ids that both have. */
function likeness(list: string, listed: readonly bigint[], source: string, ids: readonly bigint[]): number {
  const stem = foldName(source).replace(/_?id$/, "");
  const byName = NAMES_USER.test(stem) ? 0 : stem !== "" && foldName(list).includes(stem) ? 2 : 1;
  const [own, others, all] = [listed, ids, listed.concat(ids)].map((values) => new Set(values).size);
  return byName + (own + others - all) / all;
}

/** The list with the table of the id column whose ids it holds, if there is one and the list has no table yet. */
async function withTable(list: ChosenColumn, chosen: readonly ChosenColumn[], sample: Sample): Promise<ChosenColumn> {
  const { dim, encoding } = list.userSettings;
  if ([list.settings.table, dim, encoding].some((value) => value !== undefined)) return list;
  let [best, mostAlike] = [list, 0];
  for (const source of chosen.filter(({ type }) => type === "id")) {
    const sharing = sharingTable(list, source);
    const [listed, ids] = [(await sample(sharing)).flat(), (await sample(source)).flat()];
    const alike = listsHoldIds(listed, ids) ? likeness(list.column.name, listed, source.column.name, ids) : 0;
    if (alike > mostAlike) [best, mostAlike] = [sharing, alike];
  }
  return best;
}

/** The lists that hold another column's ids become sequences, or if none does, all of them. */
async function withSomeSequence(chosen: readonly ChosenColumn[], sample: Sample): Promise<ChosenColumn[]> {
  const sequences = new Map<ChosenColumn, ChosenColumn>();
  for (const list of chosen.filter(isUntypedList))
    sequences.set(list, await withTable(asSequence(list), chosen, sample));
  const sharing = new Map([...sequences].filter(([, { settings }]) => settings.table !== undefined));
  return chosen.map((one) => (sharing.size > 0 ? sharing : sequences).get(one) ?? one);
}

/** Rows in which the list is empty do not count, as a parallel list may be missing. */
function haveEqualLengths(list: readonly bigint[][], leader: readonly bigint[][]): boolean {
  const filled = [...list.keys()].filter((row) => list[row].length > 0);
  const lengths = filled.flatMap((row) => (list[row].length === leader[row]?.length ? list[row].length : []));
  const others = lengths.length - Math.max(0, ...countValues(lengths).values());
  return lengths.length >= PARALLEL.share * filled.length && others >= PARALLEL.leastOtherLengths;
}

/** Whether nothing in the settings keeps the list from following that sequence. */
function mayFollow({ column, settings }: ChosenColumn, leader: ChosenColumn, all: readonly ChosenColumn[]): boolean {
  const leaders = all.flatMap((other) => other.settings.parallel_to || []);
  const agrees = (key: "max_length" | "pooling"): boolean => [undefined, leader.settings[key]].includes(settings[key]);
  const isFree = settings.parallel_to === undefined && findColumn(leaders, column.name) < 0;
  return isFree && !leader.settings.parallel_to && agrees("max_length") && agrees("pooling");
}

/** The same columns, in the same order. */
export async function chooseSequences(
  chosen: readonly ChosenColumn[],
  { cells, needsSequence }: SequenceChoice,
): Promise<ChosenColumn[]> {
  const sample = sampler(cells);
  const all = needsSequence && !chosen.some(isSequence) ? await withSomeSequence(chosen, sample) : [...chosen];
  for (const [at, list] of all.entries()) {
    if (!isSequence(list) && !isUntypedList(list)) continue;
    // Of two sequences, the later one follows the earlier.
    for (const leader of (isSequence(list) ? all.slice(0, at) : all).filter(isSequence)) {
      if (!mayFollow(list, leader, all) || !haveEqualLengths(await sample(list), await sample(leader))) continue;
      all[at] = asSequence(list, { parallel_to: leader.column.name });
      break;
    }
    if (isSequence(all[at])) all[at] = await withTable(all[at], all, sample);
  }
  return all;
}
