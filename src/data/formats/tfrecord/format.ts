// TFRecord files of tf.Example: a row to a record, or one of RecSDK's layouts.
import { InputError } from "../../../base/errors.js";
import { readFrame } from "../../../native/scan/formats/example.js";
import { MalformedRow } from "../../../native/scan/scanner.js";
import { shapeInput } from "../../columns.js";
import type { Format } from "../../data-file.js";
import { sortNaturally } from "../../paths.js";
import { findKeys, withAbsent } from "../keys.js";
import { isSeekable } from "../text/ranges.js";
import { FRAME_BLOCK_BYTES } from "./frames.js";
import { describePacking, isPacked } from "./packing.js";
import { type ExampleFile, ExampleReader } from "./reader.js";
import { wholeFrames } from "./record-frame.js";

const open: Format<ExampleFile>["open"] = async ({ source, text, share }, hints, log, kernels) => {
  const { frames, end } = wholeFrames(text);
  const records = source.stream || frames === 0 ? frames : (frames * text.length) / (end * share);
  const blocks = isSeekable(source) ? Math.ceil(source.bytes / FRAME_BLOCK_BYTES) : 1;
  const packing = new Int32Array(0);
  const file: ExampleFile = {
    ...source,
    format: "tfrecord",
    columns: [],
    rows: Math.round(records),
    blocks,
    packing,
    maxRows: 1,
  };
  if (text.length === 0) return file;
  try {
    const first = readFrame(text, 0);
    if (isPacked(first)) {
      const { recordRows, ...packed } = describePacking(first, hints.line_per_sample, frames === 1 && share === 1);
      return { ...file, ...packed, rows: Math.round(records * recordRows) };
    }
  } catch (error) {
    throw error instanceof MalformedRow ? new InputError(`${file.name}, record 1: ${error.message}`) : error;
  }
  if ((hints.line_per_sample ?? 1) > 1) {
    throw new InputError(
      `${file.name}, record 1: data.line_per_sample needs just the features label, dense_feature and sparse_feature; remove it, to read a row from each record`,
    );
  }
  // Writers put a record's features in any order.
  const columns = sortNaturally(await findKeys(file, ExampleReader, hints.known, kernels));
  return { ...file, columns: withAbsent(file, columns, hints, log) };
};

export const tfrecordFormat: Format<ExampleFile> = {
  open,
  read: (input, block, context) => new ExampleReader(input, block, context),
  values: (file, block, context) => new ExampleReader(shapeInput(file), block, context).values(),
};
