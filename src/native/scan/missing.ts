// Counts the missing values of a batch's collated columns.

/** The words that describe one id column: whether it holds lists, and else the id of a missing value. */
const MISSING_RULE_WORDS = 3;

export interface CountMissingArgs {
  /** The batch's rows, and how many of the first to look at. */
  rows: number;
  checkedRows: number;
  /** As `collate` writes them. */
  numbers: Float32Array;
  numberCount: number;
  offsets: Int32Array;
  ids: Int32Array;
  /** [id columns, MISSING_RULE_WORDS] */
  rules: Int32Array;
  /** For each number column, and then for each id column. An empty list is missing. */
  counts: Int32Array;
}

export function countMissing(args: CountMissingArgs): void {
  const { rows, checkedRows, numbers, numberCount, offsets, ids, rules, counts } = args;
  const idCount = rules.length / MISSING_RULE_WORDS;
  counts.fill(0, 0, numberCount + idCount);
  for (let at = 0; at < checkedRows * numberCount; at++) counts[at % numberCount] += Number(Number.isNaN(numbers[at]));
  for (let column = 0; column < idCount; column++) {
    const [isList, low, high] = rules.subarray(column * MISSING_RULE_WORDS);
    for (let bag = column * rows; bag < column * rows + checkedRows; bag++) {
      const first = offsets[bag];
      const isMissing = isList ? first === offsets[bag + 1] : ids[2 * first] === low && ids[2 * first + 1] === high;
      counts[numberCount + column] += Number(isMissing);
    }
  }
}
