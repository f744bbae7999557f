import { expect, test } from "vitest";
import { expectAgreement, range, seeded } from "../support.js";

const NAN = new Int32Array(Float32Array.of(Number.NaN).buffer)[0];

test.each([1, 2, 5])("an index finds keys of %i words as a Map does, and stops at a repeated one", (keySize) => {
  const random = seeded(keySize);
  const recordWords = keySize + 1;
  const draw = () => range(keySize).map(() => random.below(keySize === 1 ? 400 : 20) - 3);
  const keys = [
    ...new Map(
      range(150)
        .map(draw)
        .map((key) => [`${key}`, key]),
    ).values(),
  ];
  const records = Int32Array.from([...keys, keys[7]].flatMap((key) => [-1, ...key]));
  const wanted = range(100).map((at) => (at % 2 ? random.pick(keys) : draw()));
  const { added, found, unknown } = expectAgreement("index", (kernels) => {
    const index = { records, keyWords: Int32Array.from(range(keySize), (at) => at + 1), slots: new Int32Array(160) };
    const starts = Int32Array.from(range(keys.length + 1), (row) => row * recordWords);
    const added = [kernels.indexRecords({ index, starts })];
    const found = new Int32Array(wanted.length);
    const unknown = kernels.findRecords({
      index,
      records: Int32Array.from(wanted.flat()),
      keyWords: Int32Array.from(range(keySize)),
      starts: Int32Array.from(wanted, (_, row) => row * keySize),
      found,
    });
    return { added, slots: index.slots, found, unknown: [unknown] };
  });
  const starts = new Map(keys.map((key, row) => [`${key}`, row * recordWords]));
  expect(added).toEqual([keys.length]);
  expect([...found]).toEqual(wanted.map((key) => starts.get(`${key}`) ?? -1));
  expect(unknown).toEqual([wanted.filter((key) => !starts.has(`${key}`)).length]);
});

test("copyFields replaces only missing values, and an empty list is not missing", () => {
  // The source has a list of one three-word item, an id and a number; the target has them in the other order.
  const source = Int32Array.of(5, 1, 8, 9, 42, 11, 12, 13);
  const fields = Int32Array.of(...[0, 3, 2, 3, 0], ...[2, 1, 2, 0, 0], ...[4, 0, 1, 0, 1]);
  const blank = Int32Array.of(NAN, 77, 78, 0, 0);
  const own = [1, 77, 2, 10, 0];
  const args = { source, starts: Int32Array.of(0, 0, -1), fields, fixedWords: 5, used: 15, blank };
  const { short, target, used } = expectAgreement("copy", (kernels) => {
    const [short, target] = [2, 3].map((room) => Int32Array.of(...blank, ...own, ...blank, ...Array(room).fill(0)));
    return { short, target, used: [short, target].map((one) => kernels.copyFields({ ...args, target: one })) };
  });
  expect(used).toEqual([18, 18]);
  expect([...short]).toEqual([...blank, ...own, ...blank, 0, 0]);
  expect([...target]).toEqual([42, 8, 9, 15, 1, ...own, ...blank, 11, 12, 13]);
});

test("copyFields keeps a vector that lacks only some of its elements", () => {
  const args = { source: Int32Array.of(7, 8), starts: new Int32Array(3), fields: Int32Array.of(0, 0, 2, 0, 1) };
  const { target } = expectAgreement("copy", (kernels) => {
    const target = Int32Array.of(NAN, 1, 2, NAN, NAN, NAN);
    kernels.copyFields({ ...args, target, fixedWords: 2, used: 6, blank: Int32Array.of(NAN, NAN) });
    return { target };
  });
  expect([...target]).toEqual([NAN, 1, 2, NAN, 7, 8]);
});
