// Finds how one file spells its lists and vectors, from its first rows. Every rank and every resumed run sees the same.
import { InputError } from "../../base/errors.js";
import type { Kernels } from "../../native/kernels.js";
import { shapeInput } from "../columns.js";
import type { DataFile, Input, InputField } from "../data-file.js";
import { headOnly, STREAM_SAMPLE_ROWS } from "../formats/head.js";
import { loadFormat } from "../formats/registry.js";
import { Records } from "../records.js";
import { columnSpelling, type FileSpelling, fileSpelling } from "./spelling.js";

/** For each of the columns, the text of its first cells. */
async function firstCells(file: DataFile, keep: number[], kernels: Kernels): Promise<string[][]> {
  const records = new Records(0);
  const format = await loadFormat(file.format);
  const reader = format.read({ ...shapeInput(headOnly(file)), keep }, 0, { kernels, onFault() {}, warn() {} });
  try {
    await reader.read(records, STREAM_SAMPLE_ROWS);
  } catch (error) {
    // A pipe's bytes are cut off here by design. Real damage is met again when the rows are read.
    if (!(error instanceof InputError)) throw error;
  } finally {
    await reader.close();
  }
  return keep.map((_, at) => records.notes.map(({ kept }) => kept[at]));
}

/** Whether the format itself holds the column as lists, which then have no spelling. */
function isTyped(file: DataFile, column: number): boolean {
  const name = file.columns[column];
  return file.defaults?.features[name]?.type === "ids" || (file.listColumns?.includes(name) ?? false);
}

/** `releasedSeparator` is that of a model with the first value encoding. */
type AllowedSpelling = FileSpelling & { releasedSeparator?: string };

function narrowed(cells: readonly string[], { releasedSeparator, ...allowed }: AllowedSpelling): FileSpelling {
  // A file that is spelled as in training must keep its scores, so there a cell without the separator is one item.
  const isAsInTraining = releasedSeparator !== undefined && cells.some((cell) => cell.includes(releasedSeparator));
  return isAsInTraining ? { separators: releasedSeparator, isBare: true } : fileSpelling(cells, allowed);
}

/** By column: the spelling that this file has, out of those that each column allows. */
export async function findListSpellings(
  file: DataFile,
  allowed: ReadonlyMap<number, AllowedSpelling>,
  kernels: Kernels,
): Promise<Map<number, FileSpelling>> {
  const inText = [...allowed].filter(([column]) => !isTyped(file, column));
  if (inText.length === 0) return new Map();
  const columns = inText.map(([column]) => column);
  const cells = await firstCells(file, columns, kernels);
  return new Map(inText.map(([column, spelling], at) => [column, narrowed(cells[at], spelling)]));
}

const spelledInputs = new WeakMap<Input, Input>();

/** The input with each list's spelling narrowed to that of its file. It is found once, however many blocks are read. */
export async function spelledInput(input: Input, kernels: Kernels): Promise<Input> {
  const known = spelledInputs.get(input);
  if (known) return known;
  const allowed = input.fields.flatMap((field) => {
    const list = field.kind === "vector" ? field : field.kind === "id" && field.list?.type === "ids" && field.list;
    if (!list) return [];
    const releasedSeparator = field.kind === "id" && field.isReleased ? list.separator : undefined;
    return [[field.column, { ...columnSpelling(list), releasedSeparator }] as const];
  });
  const found = await findListSpellings(input.file, new Map(allowed), kernels);
  const spell = (field: InputField): InputField => ({
    ...field,
    spelling: { ...field.spelling, lists: found.get(field.column) },
  });
  const spelled = found.size === 0 ? input : { ...input, fields: input.fields.map(spell) };
  spelledInputs.set(input, spelled);
  return spelled;
}
