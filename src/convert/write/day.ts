// DLRM's day layout. Until it is written, a row is held as 32-bit words: its label, its dense values as floats, and its ids.
import { asFloats, asWords, sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import { Memo } from "../../data/formats/memo.js";
import { partPath } from "../../data/formats/npy/days.js";
import { logOfCount } from "../../native/scan/numbers.js";
import type { ConversionNotes } from "../notes.js";
import type { FixedColumns, FixedRows } from "../read/fixed-rows.js";
import type { CreateDraft } from "./draft-file.js";
import { NpyWriter, NpzWriter } from "./numpy.js";

const LOGS = new Memo(logOfCount);

export interface DayShape {
  labels: number;
  numbers: number;
  widths: readonly number[];
}

export const rowWords = ({ labels, numbers, widths }: DayShape): number => labels + numbers + sum(widths);

export class DayEncoder {
  /** `notesMissing` is off for Criteo's own data, where an empty field is known to be 0. */
  constructor(
    private readonly columns: FixedColumns,
    private readonly notes: ConversionNotes,
    private readonly notesMissing = true,
  ) {}

  encode({ rows, labels, numbers, ids, widths, place }: FixedRows): Int32Array {
    const [labelCount, numberCount] = [labels.length / rows, numbers.length / rows];
    const features = this.columns.ids.flatMap((feature, at) => Array<typeof feature>(widths[at]).fill(feature));
    const signs = Int32Array.from(features, ({ encoding }) => (encoding === "hex" ? 0 : -1));
    const words = new Int32Array(rows * (labelCount + numberCount + signs.length));
    const [floats, missing, clamped] = [asFloats(words), new Int32Array(numberCount), new Int32Array(numberCount)];
    const bits = asWords(numbers);
    for (let row = 0, to = 0, id = 0; row < rows; row++) {
      if (labelCount > 0 && Number.isNaN(labels[row]))
        throw new InputError(`${place(row)}: the label is missing, which a day cannot hold; fill it in`);
      if (labelCount > 0) words[to++] = labels[row];
      for (let at = row * numberCount; at < (row + 1) * numberCount; at++) {
        if (Number.isNaN(numbers[at])) missing[at - row * numberCount]++;
        else if (numbers[at] < -2) clamped[at - row * numberCount]++;
        floats[to++] = LOGS.ofBits(bits[at]);
      }
      for (let at = 0; at < signs.length; at++, id += 2) {
        if (ids[id + 1] !== ((ids[id] >> 31) & signs[at]))
          throw new InputError(
            `${place(row)}: the id in ${quote(features[at].name)} is text or over 32 bits, which a day cannot hold; convert to Parquet or TFRecord`,
          );
        words[to++] = ids[id];
      }
    }
    for (const [at, name] of this.columns.numbers.entries()) {
      if (this.notesMissing) this.notes.count("a day holds a missing number as 0", name, missing[at]);
      this.notes.count("a day holds ln(x + 3), so what is below -2 becomes -2", name, clamped[at]);
    }
    return words;
  }
}

/** `width` words of each row, from its word `start`. */
export function sliceColumns(rows: Int32Array, stride: number, start: number, width: number): Int32Array {
  const values = new Int32Array((rows.length / stride) * width);
  for (let from = start, to = 0; to < values.length; from += stride) {
    for (let at = 0; at < width; at++) values[to++] = rows[from + at];
  }
  return values;
}

/** The inverse of `sliceColumns`. */
export function placeColumns(values: Int32Array, rows: Int32Array, stride: number, start: number, width: number): void {
  for (let from = 0, to = start; from < values.length; to += stride) {
    for (let at = 0; at < width; at++) rows[to + at] = values[from++];
  }
}

export function dayPaths(stem: string, hasLabels: boolean, isMultiHot: boolean): string[] {
  const parts = [isMultiHot ? "multiHot" : "sparse", "dense", ...(hasLabels ? (["labels"] as const) : [])] as const;
  return parts.map((part) => partPath(stem, part));
}

/** A multi-hot day must know its `rows` first. Returns the rows written. */
export async function writeDay(
  stem: string,
  shape: DayShape,
  pieces: AsyncIterable<Int32Array>,
  create: CreateDraft,
  multiHot?: { rows: number },
): Promise<number> {
  const { labels, numbers, widths } = shape;
  const paths = dayPaths(stem, labels > 0, multiHot !== undefined);
  const [stride, firstId] = [rowWords(shape), labels + numbers];
  const idFile = await create(paths[0]);
  const bags = multiHot && new NpzWriter(idFile, multiHot.rows, widths);
  const arrays = [{ writer: new NpyWriter(await create(paths[1]), "f4", numbers), start: labels, width: numbers }];
  if (labels > 0) arrays.push({ writer: new NpyWriter(await create(paths[2]), "i4", 1), start: 0, width: 1 });
  if (!bags) arrays.push({ writer: new NpyWriter(idFile, "i4", widths.length), start: firstId, width: widths.length });
  let rows = 0;
  for await (const piece of pieces) {
    const writes = arrays.map(({ writer, start, width }) => writer.append(sliceColumns(piece, stride, start, width)));
    for (let feature = 0, start = firstId; bags && feature < widths.length; start += widths[feature++])
      writes.push(bags.append(feature, sliceColumns(piece, stride, start, widths[feature])));
    await Promise.all(writes);
    rows += piece.length / stride;
  }
  if (multiHot && rows !== multiHot.rows) throw new InputError("the input changed while it was read; run again");
  for (const { writer } of arrays) await writer.finish();
  await bags?.finish();
  return rows;
}
