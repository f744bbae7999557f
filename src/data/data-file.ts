// What every format gives: a description of an input, and readers of its blocks.
import type { Log } from "../base/words.js";
import type { FeatureConfig } from "../features/settings.js";
import type { Kernels } from "../native/kernels.js";
import type { Value } from "../native/scan/record-writer.js";
import type { Field } from "./fields.js";
import type { Utf16 } from "./formats/text/text-encoding.js";
import type { Records } from "./records.js";
import type { DataConfig } from "./settings.js";

export type FormatName = NonNullable<DataConfig["format"]>;

export type { Value };

/** What is needed to read an input's bytes as UTF-8. */
export interface Source {
  path: string;
  /** For messages. */
  name: string;
  bytes: number;
  gzip: boolean;
  utf16?: Utf16;
  /** A pipe can be read only once, so it stays open and keeps the bytes already taken from it. A program's rows come by a channel. */
  stream?: { head: Uint8Array; descriptor?: number; channel?: string };
  /** The bytes themselves, where there is no file. */
  memory?: Uint8Array;
}

export interface Head {
  source: Source;
  /** Whole lines, decompressed, and transcoded if they were UTF-16. */
  text: Buffer;
  /** The share of the input that `text` stands for. */
  share: number;
  /** A format that is not text, known by its first bytes. `text` is then those bytes, decompressed. */
  binary?: FormatName;
}

/** An opened input. It is plain data, so that it can be sent to the thread that reads. Formats add to it. */
export interface DataFile extends Source {
  format: FormatName;
  columns: string[];
  /** An estimate, 0 if there are no rows. On a stream it counts only the first. */
  rows: number;
  /** The parts that can be read in any order. Saved positions count them. */
  blocks: number;
  /** Every path that belongs to this input, where there are several. */
  parts?: string[];
  /** Which of RecSDK's layouts a TFRecord file has. */
  layout?: "dlrm" | "multihot" | "widedeep" | "mmoe";
  /** What the format says of its columns. The config overrides it, and it overrides inference. */
  defaults?: { labels?: string[]; features: Record<string, FeatureConfig> };
}

/** A format with a row to a line. */
export interface LineFile extends DataFile {
  /** The byte that lines are counted by. */
  newline: number;
  /** The lines above the first row, and their bytes once decompressed and transcoded from UTF-16. */
  headLines: number;
  headBytes: number;
}

export interface Hints
  extends Pick<DataConfig, "format" | "columns" | "delimiter" | "decimal" | "line_per_sample" | "multi_hot_tables"> {
  /** Names that the columns are likely to include. */
  expected: string[];
  /** Columns known not to hold numbers, so their commas and points say nothing of the decimal mark. */
  textColumns?: string[];
  /** Ways to name the columns if there is no header, tried in turn. */
  headerless?: string[][];
  /** The features of the model that will read the file, if there is one yet. */
  features?: string[];
  /** All the columns of that model's data, or else of the first file. */
  known?: string[];
}

/** A field, with the index of its column in a file. */
export type InputField = Field & { column: number };

/** A file, and the fields that its records must hold. */
export interface Input<File extends DataFile = DataFile> {
  file: File;
  fields: InputField[];
  fixedWords: number;
  /** Whether the file has a column for a label, wanted or not. */
  isLabelled: boolean;
  /** Columns whose text goes into each row's note. */
  keep?: number[];
}

export interface BadRow {
  /** "FILE, PLACE: PROBLEM; REMEDY", to which a caller can add ", or". Finding the place may be slow. */
  describe(): string;
  /** By column, as far as they could be read. */
  values: Value[];
  /** The field at fault, unless the row as a whole is malformed. */
  field?: InputField;
}

export interface ReadContext {
  kernels: Kernels;
  /** Throws, or lets the row be passed over. Call it in the row's turn, with the rows before it already added. */
  onFault(row: BadRow): void;
  /** Each line is shown once. */
  warn(line: string): void;
  /**
   * Memory for a block's bytes, from a caller that has one reader open at a time. Fresh memory for each block would
   * cost as much in page faults as reading it does.
   */
  blockBuffer?: Buffer;
}

export interface BlockReader {
  /** Adds rows until there are `limit`, and a note for each if `keep` has columns. False if the block ended first. */
  read(records: Records, limit: number): Promise<boolean>;
  /** Passes rows, sound or not, without parsing their cells. Returns how many: fewer if the block ended. */
  skip(rows: number): Promise<number>;
  close(): Promise<void>;
}

/** Consecutive rows, which are decoded on demand and stay valid. */
export interface ValueRun {
  rows: number;
  /** About how much of the input they stand for, uncompressed. */
  bytes: number;
  row(index: number): Value[];
}

export interface Format<File extends DataFile = DataFile> {
  open(head: Head, hints: Hints, log: Log, kernels: Kernels): Promise<File>;
  read(input: Input<File>, block: number, context: ReadContext): BlockReader;
  /** Every column of a block's rows, for sampling and converting. */
  values(file: File, block: number, context: ReadContext): AsyncGenerator<ValueRun>;
}

/** A value as a cell of text would hold it. */
export function cellText(value: Value): string {
  if (value === null || value === undefined || Number.isNaN(value)) return "";
  if (value instanceof Date) return value.toJSON() ?? "";
  if (Array.isArray(value)) return value.map(cellText).join("|");
  if (typeof value !== "object") return String(value);
  return JSON.stringify(value, (_, inner) => (typeof inner === "bigint" ? String(inner) : inner));
}
