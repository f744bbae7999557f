import { expect, test } from "vitest";
import { joined } from "../inputs.js";
import { backEnds, expectAgreement, range, seeded } from "../support.js";

/** Records taken in reverse, and the columns that they should become. */
function makeRecords(rows, labelCount, numberCount, lists) {
  const random = seeded(14);
  const [words, starts] = [[], []];
  const taken = range(rows).map(() => {
    const floats = random.floats(labelCount + numberCount);
    const bags = lists.map((isList) => random.words(2 * (isList ? random.below(4) : 1)));
    const tail = [];
    starts.unshift(words.length);
    words.push(...new Int32Array(floats.buffer));
    for (const [feature, bag] of bags.entries()) {
      words.push(...(lists[feature] ? [floats.length + 2 * lists.length + tail.length, bag.length / 2] : bag));
      if (lists[feature]) tail.push(...bag);
    }
    words.push(...tail);
    return { floats, bags };
  });
  taken.reverse();
  const bags = lists.flatMap((_, feature) => taken.map((row) => row.bags[feature]));
  const offsets = [0];
  for (const bag of bags) offsets.push(offsets.at(-1) + bag.length / 2);
  const columns = (from, to) => Float32Array.from(taken.flatMap((row) => [...row.floats.subarray(from, to)]));
  const [records, starting, flags] = [words, starts, lists].map((values) => Int32Array.from(values));
  return {
    args: { records, starts: starting, labelCount, numberCount, lists: flags },
    expected: {
      labels: columns(0, labelCount),
      numbers: columns(labelCount),
      offsets: Int32Array.from(offsets),
      ids: joined(bags),
    },
  };
}

const blanksLike = (arrays) =>
  Object.fromEntries(Object.entries(arrays).map(([name, array]) => [name, array.map(() => -7)]));

test.each([
  [1, 3, [0, 1, 0, 1]],
  [0, 0, [1]],
  [2, 13, []],
])("collate makes columns of %i labels, %i numbers and the features %j", (labelCount, numberCount, lists) => {
  for (const rows of [0, 1, 15, 16, 17, 50]) {
    const { args, expected } = makeRecords(rows, labelCount, numberCount, lists);
    const actual = expectAgreement(`${rows} rows`, (kernels) => {
      const outputs = blanksLike(expected);
      return { ...outputs, total: [kernels.collate({ ...args, ...outputs })] };
    });
    expect(actual).toEqual({ ...expected, total: [expected.ids.length / 2] });
  }
});

test("collate says how many ids there are when they do not fit, and keeps within the array", () => {
  const { args, expected } = makeRecords(20, 1, 1, [1, 0]);
  for (const kernels of backEnds) {
    const outputs = blanksLike(expected);
    expect(kernels.collate({ ...args, ...outputs, ids: outputs.ids.subarray(0, -1) })).toBe(expected.ids.length / 2);
    expect(outputs.ids.at(-1)).toBe(-7);
  }
});
