import { expect, test } from "vitest";
import { asFloats } from "../../dist/base/arrays.js";
import { schemaInputs } from "../../dist/data/dataset.js";
import { RowSource } from "../../dist/data/loader/row-source.js";
import { Records } from "../../dist/data/records.js";
import { idColumns } from "../../dist/data/schema/data-schema.js";
import { extraWords, fixedWords } from "../../dist/data/schema/record-words.js";
import { loadKernels } from "../../dist/native/load.js";
import { seeded } from "../native/support.js";
import { lines, open, RAW, range, read, refusal, saved } from "./support.js";

const kernels = loadKernels({ threads: 1 });

async function wordsOf({ files, schema }, word, view = (words) => words) {
  const records = new Records(fixedWords(schema));
  const source = new RowSource(
    { inputs: schemaInputs(files, schema, "train"), badRows: "error" },
    records,
    kernels,
    () => {},
  );
  await source.read(99);
  return range(records.rows, (row) => view(records.words)[records.starts[row] + extraWords(schema)[word]]);
}

const WEIGHTED = ["label,w,g\n1,2.5,10\n0,,20\n", '{"label":1,"w":2.5,"g":10}\n{"label":0,"g":20}\n'];

test.each(WEIGHTED)("a weight is 1 where missing, and a group is an id (%#)", async (content) => {
  const data = await open(saved(content), { data: { weight: "W", group: "g" } });
  expect(data.schema.columns).toEqual([{ name: "g", type: "id", encoding: "auto" }]);
  expect(await wordsOf(data, "weight", asFloats)).toEqual([2.5, 1]);
  const other = await open(saved(content), {
    data: { weight: "w", group: "g" },
    features: { w: RAW, g: { type: "ignore" } },
  });
  expect(other.schema.columns).toEqual([{ name: "w", type: "number" }]);
  expect(await wordsOf(other, "group")).toEqual([10, 20]);
  expect(await refusal(read(saved(content.replace("2.5", "-1")), { data: { weight: "w" } }))).toMatch(
    /the weight "-1" is not a number from 0 up/,
  );
});

test("a group must be a single id", async () => {
  expect(await refusal(open(saved("label,g\n1,a|b\n"), { data: { group: "g" } }))).toMatch(
    /data.group is "g", which must be a single id/,
  );
});

test("one of several labels may be missing", async () => {
  const { rows } = await read(saved("click,buy,x\n1,0,a\n0,,b\n"), { data: { label: ["click", "buy"] } });
  expect(rows.map(({ buy }) => buy)).toEqual([0, Number.NaN]);
});

function table(columns, rows = 2000) {
  const random = seeded(4);
  const row = (number) => {
    const label = Number(random.below(5) === 0);
    return [label, ...Object.values(columns).map((make) => make(random, label, number))].join();
  };
  return saved(lines([["label", ...Object.keys(columns)].join(), ...range(rows, row)]));
}

test("whole numbers are codes if frequent values stand alone", async () => {
  const uniform = (random) => (random.word() >>> 0) / 2 ** 32;
  const codes = {
    few: (random) => random.pick([1002, 1005, 1005, 1007, 1012, 1001]),
    many: (random) => 10_007 + ((random.below(200) ** 2 * 31) % 9001),
  };
  const amounts = {
    tail: (random) => Math.floor(-30 * Math.log(uniform(random))),
    age: (random) => 18 + random.below(30) + random.below(30),
    cents: (random) => random.pick([199, 499, 1299, 2500]),
    even: (random) => 2 * random.below(40),
    wide: (random) => random.below(2000),
    rare: (random) => (random.below(9) ? 0 : random.below(500)),
  };
  const { schema } = await open(table({ ...codes, ...amounts }));
  expect(idColumns(schema).map(({ name }) => name)).toEqual(Object.keys(codes));
});

test("a column that gives the label away is warned of, and one that merely helps is not", async () => {
  const leaks = {
    dwell: (random, label) => label * (1 + random.below(50)),
    state: (random, label) => (label ? "bought" : random.pick(["left", "idle"])),
    order: (random, label) => (label ? `o${random.word()}` : ""),
  };
  const honest = { score: (random, label) => label + random.below(20) / 10, user: (_random, _label, row) => `u${row}` };
  const { warnings } = await open(table({ ...leaks, ...honest }));
  expect(warnings.map((line) => /"(\w+)" gives the label/.exec(line)[1])).toEqual(Object.keys(leaks));
});

test("so is a column that gives a number or a class away", async () => {
  const random = seeded(5);
  const rows = range(2000, () => {
    const [seconds, carrier] = [1 + random.below(5000), random.below(20)];
    const leaks = [(seconds / 60).toFixed(3), `airline${carrier}`];
    const honest = [Number(seconds > 2500), seconds + random.below(2000), `alliance${carrier % 3}`];
    return `${[seconds, `c${carrier}`, ...leaks, ...honest]}\n`;
  });
  const path = saved(`seconds,carrier,minutes,airline,is_long,estimate,alliance\n${rows.join("")}`);
  const { warnings } = await open(path, { data: { label: ["seconds", "carrier"] } });
  expect(warnings.map((line) => /"(\w+)" gives the label "(\w+)"/.exec(line).slice(1))).toEqual([
    ["minutes", "seconds"],
    ["airline", "carrier"],
  ]);
});
