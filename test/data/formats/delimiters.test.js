// The text that Hive, Spark, R and RecBole write, and delimiters other than the usual four.
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { evaluate, exportModel, train } from "../../../dist/index.js";
import { scratch } from "../../support/run.js";
import { drain, hashed, lines, open, openToScore, range, read, refusal, saved, valuesIn } from "../support.js";

async function cellsOf(content, data, name) {
  const { files } = await open(saved(content, name), { data });
  return (await valuesIn(files[0])).map(Object.values);
}

const ROWS = range(6, (n) => [`s${n}`, `10:3${n}`, `${n}.5`, `${n % 2}`]);
const HEADER = ["site", "at", "price", "click"];
const joined = (rows, delimiter) => lines(rows.map((row) => row.join(delimiter)));
const BY_NUMBER = { label: "column_4" };

describe.each(["\x01", "\x1f", " ", "   ", "::", "||", "|~|", "^", "~", "@@", "¦", "§§", "，"])(
  "the delimiter %j",
  (mark) => {
    test("is detected under a header, and without one", async () => {
      expect(await cellsOf(joined([HEADER, ...ROWS], mark))).toEqual(ROWS);
      expect(await cellsOf(joined(ROWS, mark), BY_NUMBER)).toEqual(ROWS);
    });
  },
);

test.each([
  ["aligned columns", lines([HEADER, ...ROWS].map((row) => ` ${row.map((cell) => cell.padEnd(7)).join("\t ")}`)), ROWS],
  [
    "single spaces around an empty cell",
    "a b click\nx  1\ny z 0\n",
    [
      ["x", "", "1"],
      ["y", "z", "0"],
    ],
  ],
  [
    "quotes among spaces",
    'a click\n"x y" 1\nz 0\n',
    [
      ["x y", "1"],
      ["z", "0"],
    ],
  ],
  [
    "a bar in a list among ::",
    "a::click\nx|y::1\n::0\n",
    [
      ["x|y", "1"],
      ["", "0"],
    ],
  ],
  [
    ":: in the values of a CSV file",
    "a,click\nx::y,1\nz::w,0\n",
    [
      ["x::y", "1"],
      ["z::w", "0"],
    ],
  ],
])("%s", async (_, content, expected) => {
  expect(await cellsOf(content)).toEqual(expected);
});

test.each(["<SEP>", "x", " - "])(
  "data.delimiter may be %j, and a file in another dialect still reads",
  async (delimiter) => {
    expect(await cellsOf(joined(ROWS, delimiter), { ...BY_NUMBER, delimiter })).toEqual(ROWS);
    expect(await cellsOf(joined(ROWS, ","), { ...BY_NUMBER, delimiter })).toEqual(ROWS);
  },
);

test("whole numbers between :: are not libsvm", async () => {
  const rows = range(4, (n) => [`2${n}`, "28", "170", `${n % 2}`]);
  expect(await cellsOf(joined(rows, "::"), BY_NUMBER)).toEqual(rows);
});

test("a delimiter that was set for training serves scoring, from a run and from its export", async () => {
  const { file } = scratch();
  const [odd, usual] = [file("odd.txt", joined([HEADER, ...ROWS], "<SEP>")), saved(joined([HEADER, ...ROWS], ","))];
  const config = { data: { train: odd, delimiter: "<SEP>" }, model: { type: "lr" }, train: { epochs: 1 } };
  await train(config, { out: file("run"), threads: 1 });
  await exportModel({ modelDir: file("run"), exportDir: file("export") });
  const loss = async (model, path) => (await evaluate(file(model), path, { threads: 1 })).logloss;
  const expected = await loss("run", usual);
  expect(expected).toBeGreaterThan(0);
  expect([await loss("run", odd), await loss("export", odd)]).toEqual([expected, expected]);
});

test("of two delimiters that serve equally well, neither is guessed", async () => {
  expect(await refusal(cellsOf("a^b~1\nc^d~0\n", { label: "column_2" }))).toMatch(/no column has that name/);
});

describe("Hive's text", () => {
  const hive = (rows) => cellsOf(joined(rows, "\x01"), { label: "column_2" }, "000000_0");

  test("has no header and no quotes", async () => {
    const rows = [
      ['"open, and', "yes"],
      ['"shut"', "no"],
      ["C:\\dir\\", "no"],
      ["\\N", "yes"],
    ];
    expect(await hive(rows)).toEqual(rows);
  });

  test.each([
    ["a\\\x01b", "a\x01b"],
    ["a\\\\b\\nc", "a\\b\nc"],
    ["a\\\\b\\\nc", "a\\b\nc"],
  ])("may be escaped: %j", async (written, value) => {
    expect(
      await hive([
        ["x", "1"],
        [written, "0"],
        ["\\N", "1"],
      ]),
    ).toEqual([
      ["x", "1"],
      [value, "0"],
      ["\\N", "1"],
    ]);
  });
});

describe("a backslash before a quote", () => {
  const CELLS = [
    ['"5\\" disk"', '5" disk'],
    ['"27\\", black"', '27", black'],
    ['"say \\"hi\\""', 'say "hi"'],
    ['"a\\"\nb\\\\"', 'a"\nb\\'],
    ['"C:\\"', "C:\\"],
    ['"a ""\\"""" b"', 'a "\\"" b'],
    ["C:\\", "C:\\"],
  ];

  test.each(CELLS)("is told apart in %j", async (written, value) => {
    expect(await cellsOf(`click,title,user\n1,${written},"u"\n0,${written},v\n`)).toEqual([
      ["1", value, "u"],
      ["0", value, "v"],
    ]);
  });

  test.each([
    ["plain", (text) => text],
    ["gzip", gzipSync],
  ])("is told apart far into a file, and in resuming: %s", async (_, encode) => {
    const plain = range(1200, (n) => `1,${hashed(`${n}`)},${range(8, (at) => hashed(`${n} ${at}`)).join("")}`);
    const late = range(3500, (n) => `0,${CELLS[n % CELLS.length][0]},"${"u".repeat(40)}"`);
    const features = { title: { type: "id" }, user: { type: "ignore" } };
    const data = await open(saved(encode(lines(["click,title,user", ...plain, ...late]))), { features });
    const { rows } = await drain(data);
    expect(rows.slice(1200).map(({ title }) => title[0])).toEqual(
      range(3500, (n) => hashed(CELLS[n % CELLS.length][1])),
    );
    const { batches } = await drain(data, { shuffleBlocks: false });
    const resumed = await drain(data, { shuffleBlocks: false, from: batches[50].position });
    expect(resumed.batches).toEqual(batches.slice(51));
  });
});

test.each([
  ["commas", "site,click\n1,a,0\n2,b,1\n3,c,0\n"],
  ["write.table's spaces and quotes", '"site" "click"\n"1" "a" 0\n"2" "b" 1\n"3" "c" 0\n'],
])("R's row names are no feature: %s", async (_, content) => {
  const { rows, notices } = await read(saved(content));
  expect(rows).toEqual([..."abc"].map((site, at) => ({ click: at % 2, site: [hashed(site)] })));
  expect(notices).toEqual([expect.stringContaining("taken for a row name")]);
});

test("rows that are all too long are not taken for R's if their first fields repeat", async () => {
  expect(await refusal(read(saved("click,price\n1,2,5\n0,3,5\n1,4,5\n")))).toMatch(/3 fields where 2 are expected/);
});

test("a released model keeps the backslashes that it was trained on", async () => {
  const path = saved('click,title\n1,"5\\" disk"\n0,b\n');
  const { schema } = await open(path);
  const { rows } = await drain(await openToScore(path, { ...schema, valueEncoding: 1 }));
  expect(rows[0].title).toEqual([hashed('"5\\" disk"')]);
});

describe("RecBole's typed header", () => {
  const BODY = "1\t3 4\t0.5\t1\n2\t5\t1.5\t0\n";
  const TYPED = `shelf:token\tseen:token_seq\tprice:float\tlabel:float\n${BODY}`;
  const PLAIN = `shelf\tseen\tprice\tlabel\n${BODY}`;

  test("gives plain names, and types", async () => {
    const { schema, ...data } = await open(saved(TYPED + TYPED));
    expect(schema.header).toEqual(["shelf", "seen", "price", "label"]);
    const { rows } = await drain({ schema, ...data });
    expect(rows.map(({ shelf, seen }) => [shelf, seen])).toEqual(
      range(4, (n) => (n % 2 ? [[2n], [5n]] : [[1n], [3n, 4n]])),
    );
  });

  test("serves a model that knows its columns by either kind of name", async () => {
    const { schema } = await open(saved(TYPED));
    const typedNames = JSON.parse(JSON.stringify(schema).replaceAll('"price"', '"price:float"'));
    const scored = async (content, model) =>
      (await drain(await openToScore(saved(content), model))).rows.map(Object.values);
    const expected = await scored(TYPED, schema);
    expect(await scored(PLAIN, schema)).toEqual(expected);
    expect(await scored(TYPED, typedNames)).toEqual(expected);
    expect(await scored(PLAIN, typedNames)).toEqual(expected);
  });
});

describe("a line of totals", () => {
  const TABLE = lines(["site,price,click", ...range(40, (n) => `s${n},${n}.5,${n % 2}`)]);
  const warningsOf = async (content) =>
    (await drain(await openToScore(saved(content), (await open(saved(TABLE))).schema))).notices;

  test("is refused where its label is bad", async () => {
    expect(await refusal(read(saved(`${TABLE}Total,800,20\n`)))).toMatch(
      /line 42: "Total" starts a line of totals; remove/,
    );
  });

  test.each([`${TABLE}Total,800,20\n\n`, gzipSync(`${TABLE}"Grand total:",800,`)])(
    "is warned of in scoring",
    async (content) => {
      expect(await warningsOf(content)).toEqual([expect.stringMatching(/ends in .*looks like a line of totals/)]);
    },
  );

  test.each(["Totally,1,0\n", "Total,1,0\nTotal,2,1\n"])("is not seen in %j", async (end) => {
    expect(await warningsOf(TABLE + end)).toEqual([]);
  });
});

test.each([
  ["bars between spaces", (click, user) => `${click} | ${user}`, ""],
  ["tabs, with Hive's delimiter inside a value", (click, user) => `${click}\t${user}\x01a`, "\x01a"],
])("a file without a header keeps its columns: %s", async (_, write, ending) => {
  const cells = await cellsOf(lines(range(6, (n) => write(n % 2, `u${n}`))), { label: "column_1" });
  expect(cells).toEqual(range(6, (n) => [`${n % 2}`, `u${n}${ending}`]));
});
