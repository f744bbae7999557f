// Arrow's IPC formats: files, which Feather is too, and streams. A block is one record batch, or several short ones.
import { Endianness, type Table } from "@uwdata/flechette";
import { sum } from "../../../base/arrays.js";
import { InputError, RunError } from "../../../base/errors.js";
import { count, type Log, quote } from "../../../base/words.js";
import type { DataFile, Hints, Source } from "../../data-file.js";
import { prefetchBytes, readBytes } from "../bytes.js";
import { columnarFormat } from "../columnar/format.js";
import type { RowGroup } from "../columnar/page.js";
import { memoized } from "../layout.js";
import { MAX_COLUMNS } from "../text/header.js";
import { isSeekable } from "../text/ranges.js";
import { type ArrowColumn, columnsOf } from "./columns.js";
import { decodeMessages, MAX_BLOCK_BYTES } from "./decode.js";
import { type Message, readContents } from "./messages.js";
import { BatchPages } from "./pages.js";

/** Saved positions count blocks, so this is a part of the checkpoint format. */
const MIN_BLOCK_BYTES = 2 ** 17;

interface Block {
  firstRow: number;
  rows: number;
  /** The dictionaries that hold at its start, and then its own messages. */
  messages: Message[];
}

interface ArrowFile extends DataFile {
  schema: Uint8Array;
  /** The columns that the config or the model names. */
  named: string[];
  batches: Block[];
}

const bytesOf = (messages: readonly Message[]): number => sum(messages.map(({ bytes }) => bytes));

/** Explains what the library, or a read past a buffer's end, throws at bytes that make no sense. */
function damage(place: string, error: unknown): unknown {
  if (error instanceof InputError || error instanceof RunError || !(error instanceof Error) || "syscall" in error)
    return error;
  return new InputError(`${place}: the Arrow file is damaged, or unusual (${error.message}); fetch or write it again`);
}

/** Each block decodes its dictionaries anew, so it gets at least as many bytes of rows as they have. */
function blocksOf(messages: readonly Message[]): Block[] {
  const blocks: Block[] = [];
  let dictionaries: Message[] = [];
  let [rows, bytesWanted] = [0, 0];
  for (const message of messages) {
    const { dictionary, rows: added = 0, bytes } = message;
    if (added > 0 && bytesWanted <= 0) {
      blocks.push({ firstRow: rows, rows: 0, messages: [...dictionaries] });
      bytesWanted = Math.max(MIN_BLOCK_BYTES, bytesOf(dictionaries));
    }
    if (dictionary) {
      const isKept = (earlier: Message): boolean => dictionary.isDelta || earlier.dictionary?.id !== dictionary.id;
      dictionaries = [...dictionaries.filter(isKept), message];
    }
    if (bytesWanted <= 0 || !(dictionary || added > 0)) continue;
    const block = blocks[blocks.length - 1];
    block.messages.push(message);
    block.rows += added;
    rows += added;
    bytesWanted -= bytes;
  }
  return blocks;
}

function describe(source: Source, { wholeColumns = [], known = [] }: Hints, log: Log): ArrowFile {
  const { schema, messages, hasEnd } = readContents(source);
  const { fields, endianness } = decodeMessages([schema]).schema;
  if (endianness === Endianness.Big) throw new Error("it is big-endian");
  const named = [...wholeColumns, ...known];
  const specs = columnsOf(fields, named);
  const columns = specs.map(({ name }) => name);
  const listColumns = specs.filter(({ isList }) => isList).map(({ name }) => name);
  if (columns.length > MAX_COLUMNS)
    throw new InputError(
      `${source.name} has more than the limit of ${count(MAX_COLUMNS, "column")}; join ids into list columns`,
    );
  const batches = blocksOf(messages);
  if (batches.some((block) => bytesOf(block.messages) > MAX_BLOCK_BYTES))
    throw new InputError(`${source.name} has a record batch over the limit of 2 GiB; write it in shorter batches`);
  const rows = sum(batches.map((block) => block.rows));
  if (!hasEnd)
    log(
      `Warning: ${source.name} stops after ${count(rows, "row")} without the mark that ends a stream; it may be cut off.`,
    );
  return { ...source, format: "arrow", columns, listColumns, rows, blocks: batches.length, schema, named, batches };
}

const specsOf = memoized(({ schema, named }: ArrowFile): ArrowColumn[] =>
  columnsOf(decodeMessages([schema]).schema.fields, named),
);

function rowGroup(file: ArrowFile, block: number): RowGroup {
  const { firstRow, rows, messages } = file.batches[block];
  let table: Table | undefined;
  const decode = (): Table => {
    table ??= decodeMessages([file.schema, ...messages.map(({ start, bytes }) => readBytes(file, start, bytes))]);
    return table;
  };
  return {
    firstRow,
    rows,
    bytes: bytesOf(messages),
    openColumn: (column) => new BatchPages(decode, specsOf(file)[column]),
    prefetch: () => sum(messages.map(({ start, bytes }) => prefetchBytes(file, start, bytes))),
    explain(column, error) {
      const place = `${file.name}, rows ${firstRow + 1} to ${firstRow + rows}`;
      return damage(table ? `${place}, column ${quote(file.columns[column])}` : place, error);
    },
  };
}

export const arrowFormat = columnarFormat<ArrowFile>(async ({ source }, hints, log) => {
  if (!isSeekable(source))
    throw new InputError(
      `${source.name} is Arrow, which is read in place; give it as a plain file, not packed or by a pipe`,
    );
  try {
    return describe(source, hints, log);
  } catch (error) {
    throw damage(source.name, error);
  }
}, rowGroup);
