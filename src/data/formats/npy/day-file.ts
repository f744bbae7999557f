// The arrays of one day, as one input whose columns are named as Criteo's.
import { basename } from "node:path";
import { sum } from "../../../base/arrays.js";
import { InputError } from "../../../base/errors.js";
import { count, type Log, listOf } from "../../../base/words.js";
import type { ColumnDefault, DataFile, FileHead, Hints, Source } from "../../data-file.js";
import { sourceBeside } from "../bytes.js";
import { numberedNames } from "../criteo-columns.js";
import { isSeekable } from "../text/ranges.js";
import { DAY_PARTS, type DayPart, partPath, splitPartPath } from "./days.js";
import { requireIntegers } from "./ids.js";
import { readTableSpec, type TableSpec } from "./multi-hot-tables.js";
import { arrayIn, isNpy, type NpyArray } from "./npy.js";
import { openNpz } from "./npz.js";
import { readNumbering } from "./numbering.js";

export const BLOCK_ROWS = 1024;
const DAY_LAYOUT = "day_N_labels.npy, day_N_dense.npy, and day_N_sparse.npy or day_N_sparse_multi_hot.npz";

interface DayArrays {
  labels?: NpyArray;
  dense?: NpyArray;
  /** A column for each feature. */
  sparse?: NpyArray;
  /** An array for each feature. */
  bags?: NpyArray[];
}

export interface DayFile extends DataFile, DayArrays {
  /** What `sparse` is expanded with. */
  tables?: { path: string; spec: TableSpec };
}

async function openBags(source: Source): Promise<NpyArray[]> {
  const members = await openNpz(source);
  const bags = Array.from({ length: members.size }, (_, feature) => members.get(String(feature)));
  if (bags.length > 0 && bags.every((array) => array !== undefined)) return bags;
  throw new InputError(
    `${source.name} holds the arrays ${listOf([...members.keys()])}, and not 0, 1, ... with each feature's ids; save ${DAY_LAYOUT}`,
  );
}

/** Those of a day's files that are there. */
async function findParts(one: Source, stem: string): Promise<Map<DayPart, Source>> {
  const sources = await Promise.all(DAY_PARTS.map((part) => sourceBeside(one, partPath(stem, part))));
  return new Map(sources.flatMap((source, at) => (source ? [[DAY_PARTS[at], source]] : [])));
}

/** Where a day has both kinds of ids, the file that is named decides. */
async function openDay(
  { stem, part: named }: { stem: string; part: DayPart },
  parts: Map<DayPart, Source>,
  expands: boolean,
  log: Log,
): Promise<DayArrays> {
  const has = (part: DayPart): boolean => parts.has(part);
  const open = (part: DayPart): NpyArray | undefined => (has(part) ? arrayIn(parts.get(part) as Source) : undefined);
  const isMultiHot = named === "multiHot" || (has("multiHot") && !(has("sparse") && (named === "sparse" || expands)));
  if (isMultiHot && named !== "multiHot" && has("sparse"))
    log(`${stem} has both kinds of ids: reading the multi-hot ones. For the others, name ${partPath(stem, "sparse")}.`);
  const ids = isMultiHot ? { bags: await openBags(parts.get("multiHot") as Source) } : { sparse: open("sparse") };
  const lacking = (["labels", "dense", ...(isMultiHot ? [] : ["sparse"])] as DayPart[]).filter((part) => !has(part));
  if (lacking.length > 0)
    log(`${stem} has no ${listOf(lacking.map((part) => basename(partPath(stem, part))))}: reading the other columns.`);
  return { labels: open("labels"), dense: open("dense"), ...ids };
}

function openTables(path: string, sparse: NpyArray): DayFile["tables"] {
  const spec = readTableSpec(path);
  if (spec.rows.length === sparse.columns) return { path, spec };
  throw new InputError(
    `${sparse.name} has ${count(sparse.columns, "column")}, but ${path} has ${count(spec.rows.length, "table")}; name the scratch file of this data in data.multi_hot_tables`,
  );
}

export async function openDayFile({ source, text }: FileHead, hints: Hints, log: Log): Promise<DayFile> {
  if (!isSeekable(source))
    throw new InputError(`${source.name}: NumPy's arrays are read in place; name the files themselves, unpacked`);
  const day = splitPartPath(source.path);
  if (!day && isNpy(text))
    throw new InputError(`${source.name} is an array, but its name does not say of what; name the files ${DAY_LAYOUT}`);
  const tablesPath = hints.multi_hot_tables;
  const parts = day && (await findParts(source, day.stem));
  const arrays: DayArrays =
    day && parts ? await openDay(day, parts, tablesPath !== undefined, log) : { bags: await openBags(source) };
  const { labels, dense, sparse, bags } = arrays;
  const ids = bags ?? (sparse ? [sparse] : []);
  const [first, ...others] = [labels, dense, ...ids].filter((array) => array !== undefined);
  for (const array of ids) requireIntegers(array);
  const uneven = others.find(({ rows }) => rows !== first.rows);
  if (uneven)
    throw new InputError(
      `${uneven.name} has ${count(uneven.rows, "row")}, but ${first.name} has ${count(first.rows, "row")}; make or copy the day again`,
    );
  if (labels && labels.columns > 1)
    throw new InputError(`${labels.name} has ${count(labels.columns, "column")}; save one label for each row`);

  const tables = tablesPath !== undefined && sparse ? openTables(tablesPath, sparse) : undefined;
  const widths = tables?.spec.sizes ?? ids.map((array) => array.columns);
  const countNames = numberedNames("I", dense?.columns ?? 0);
  const idNames = numberedNames("C", bags?.length ?? sparse?.columns ?? 0);
  const idFeature: ColumnDefault =
    bags || tables ? { type: "ids", encoding: "hex", separator: "|" } : { type: "id", encoding: "hex" };
  const features = Object.fromEntries<ColumnDefault>([
    ...countNames.map((name) => [name, { type: "number", transform: "log" }] as const),
    ...idNames.map((name) => [name, idFeature] as const),
  ]);
  const name = day?.stem ?? source.name;
  return {
    ...source,
    ...arrays,
    tables,
    name,
    bytes: 4 * first.rows * sum([...[labels, dense].map((array) => array?.columns ?? 0), ...widths]),
    format: "npy",
    columns: [...(labels ? ["label"] : []), ...countNames, ...idNames],
    rows: first.rows,
    blocks: Math.ceil(first.rows / BLOCK_ROWS),
    parts: parts && [...parts.values()],
    defaults: { features },
    numbering: day && readNumbering(partPath(day.stem, "sparse")),
    noLabelProblem: `${name} has no labels; give a day's arrays together, day_N_labels.npy among them`,
  };
}
