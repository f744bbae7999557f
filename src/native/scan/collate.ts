// Records to a batch's columns.
import { asFloats } from "../../base/arrays.js";
import { ListCell } from "./constants.js";

export interface CollateArgs {
  records: Int32Array;
  /** [rows]: the records to take, in order. */
  starts: Int32Array;
  labelCount: number;
  numberCount: number;
  /** For each id feature, 1 if it is a list. */
  lists: Int32Array;
  /** [rows, labelCount] */
  labels: Float32Array;
  /** [rows, numberCount] */
  numbers: Float32Array;
  /** Feature by feature: row r of feature f holds the ids from `offsets[f * rows + r]` to the next offset. */
  offsets: Int32Array;
  ids: Int32Array;
}

/** Returns how many ids the rows hold. If `ids` is too short for them, the outputs are incomplete. */
export function collate(args: CollateArgs): number {
  const { records, starts, labelCount, numberCount, lists, offsets, ids } = args;
  const floats = asFloats(records);
  for (const [row, start] of starts.entries()) {
    args.labels.set(floats.subarray(start, start + labelCount), row * labelCount);
    args.numbers.set(floats.subarray(start + labelCount, start + labelCount + numberCount), row * numberCount);
  }
  let total = 0;
  for (const [feature, isList] of lists.entries()) {
    for (let row = 0; row < starts.length; row++) {
      const cell = starts[row] + labelCount + numberCount + 2 * feature;
      const from = isList ? starts[row] + records[cell + ListCell.offset] : cell;
      const length = isList ? records[cell + ListCell.count] : 1;
      for (let word = 0; word < 2 * length; word++) ids[2 * total + word] = records[from + word];
      offsets[feature * starts.length + row] = total;
      total += length;
    }
  }
  offsets[lists.length * starts.length] = total;
  return total;
}
