// Lists, weighted lists and vectors, as other tools write them into text.
import { describe, expect, test } from "vitest";
import { hashed, open, range, refusal } from "../support.js";
import { bodyValues, csvOf, everyReading, fileValues, jsonlOf, objectValues, schemaOf } from "./support.js";

const LISTS = range(24, (row) => range([3, 1, 5, 2][row % 4], (at) => 100 + ((7 * row + 3 * at) % 11)));
const joined =
  (separator, open = "", close = "", spell = String) =>
  (items) =>
    open + items.map((item) => spell(item)).join(separator) + close;
const [single, double] = [(item) => `'${item}'`, (item) => `"${item}"`];

/** Those that can hold any item, given a function that quotes it. */
const QUOTING = {
  JSON: joined(",", "[", "]", double),
  "a Python list": joined(", ", "[", "]", single),
  "a Python tuple": (items) => joined(", ", "(", items.length === 1 ? ",)" : ")", single)(items),
  "a Python set": joined(", ", "{", "}", single),
  "NumPy's str": joined(" ", "[", "]", single),
  "NumPy's str, wrapped": joined("\n ", "[", "]", single),
  "NumPy's repr": joined(",\n       ", "array([", "], dtype='<U15')", single),
  "a list of NumPy's scalars": joined(", ", "[", "]", (item) => `np.str_('${item}')`),
  Postgres: joined(",", "{", "}", double),
  R: (items) => (items.length === 1 ? items[0] : joined(", ", "c(", ")", double)(items)),
};
const PLAIN = {
  ...Object.fromEntries([..."|^;, \x02", ", "].map((mark) => [JSON.stringify(mark), joined(mark)])),
  "Spark's brackets": joined(", ", "[", "]"),
  WrappedArray: joined(", ", "WrappedArray(", ")"),
  "Postgres without quotes": joined(",", "{", "}"),
  "spaces in brackets": joined("  ", "[ ", "]"),
  "bars in brackets": joined("|", "[", "]"),
};
const OF_NUMBERS = {
  "R's integers": joined(", ", "c(", ")", (item) => `${item}L`),
  "NumPy's floats": joined(" ", "[", "]", (item) => `${item}.`),
  "NumPy 2's integers": joined(", ", "[", "]", (item) => `np.int64(${item})`),
  PyTorch: joined(", ", "tensor([", "])"),
};

/** Trains on the spelling and on arrays, and reads the spelling with both schemas. */
async function expectReadAs(expected, values, cells, column, features) {
  const schemas = [
    await schemaOf(csvOf(cells), features),
    await schemaOf(jsonlOf(values.map((x) => ({ x }))), features),
  ];
  for (const schema of schemas) {
    expect(schema.columns).toMatchObject([column]);
    for (const reading of await everyReading(cells, schema)) expect(reading).toEqual(expected);
    const instances = values.map((x) => ({ x }));
    expect(bodyValues({ instances }, schema).map(({ x }) => x)).toEqual(expected);
  }
}

describe("a list", () => {
  test.each(Object.entries({ ...PLAIN, ...OF_NUMBERS, JSON: JSON.stringify }))("of numbers, as %s", (_, spell) =>
    expectReadAs(
      LISTS.map((items) => items.map(BigInt)),
      LISTS,
      LISTS.map((items) => spell(items)),
      { type: "ids" },
    ),
  );

  const codes = LISTS.map((items) => items.map((item) => `N${item}`));
  test.each(Object.entries({ ...PLAIN, ...QUOTING }))("of codes, as %s", (_, spell) =>
    expectReadAs(
      codes.map((items) => items.map(hashed)),
      codes,
      codes.map(spell),
      { type: "ids" },
    ),
  );

  const titles = LISTS.map((items) => items.map((item) => ["Science Fiction", "Up, up", "[REC]: é"][item % 3]));
  test.each(Object.entries({ ...QUOTING, bars: joined("|") }))("whose items hold separators, as %s", (_, spell) =>
    expectReadAs(
      titles.map((items) => items.map(hashed)),
      titles,
      titles.map(spell),
      { type: "ids" },
    ),
  );

  test("has its escapes undone", async () => {
    const schema = await schemaOf(csvOf(["1|2"]));
    const cell = String.raw`["a\"b", 'it\'s', "it's", 'c\\', "\u00e9\ud83d\ude00", '\xe9\U0001f600', b'x', Children's]`;
    const items = ['a"b', "it's", "it's", "c\\", "é😀", "é😀", "x", "Children's"];
    for (const [reading] of await everyReading([cell], schema)) expect(reading).toEqual(items.map(hashed));
  });

  test("is empty in each tool's spelling, which differs from being missing", async () => {
    const cells = ["[]", "{}", "()", "set()", "character(0)", "WrappedArray()", "array([], dtype=int64)", ""];
    for (const reading of await everyReading(cells, await schemaOf(csvOf(["1|2"]))))
      expect(reading).toEqual([...Array(7).fill([]), null]);
  });

  test("keeps a rare item whole that has another separator, or brackets", async () => {
    const schema = await schemaOf(csvOf(["a|b", "c"]));
    const cells = [...Array(30).fill("a|b"), "Up, up", "New York", "[REC]", "(no genres listed)"];
    const rows = await fileValues(csvOf(cells), schema);
    expect(rows.slice(30).map(({ x }) => x)).toEqual(cells.slice(30).map((cell) => [hashed(cell)]));
  });

  test("may be spelled another way in each file of a training set", async () => {
    const paths = ["|", "^", " "].map((mark) => csvOf(LISTS.map(joined(mark))));
    const { schema } = await open(paths);
    for (const path of paths)
      expect((await fileValues(path, schema)).map(({ x }) => x)).toEqual(LISTS.map((items) => items.map(BigInt)));
  });

  test("drops its missing items, except in a sequence, where they keep their places", async () => {
    const cells = ["[1, None, 3]", "{1,NULL,3}", "[ 1. nan  3.]", "1||3", "c(1, NA, 3)"];
    const instances = [{ x: [1, null, 3] }];
    for (const [type, expected] of [
      ["ids", [1n, 3n]],
      ["sequence", [1n, hashed(""), 3n]],
    ]) {
      const schema = await schemaOf(csvOf(["1|2"]), { x: { type } });
      for (const reading of await everyReading(cells, schema)) expect(reading).toEqual(cells.map(() => expected));
      expect(bodyValues({ instances }, schema)).toEqual([{ x: expected }]);
    }
  });

  test("can be a typed array or a Set in a program", async () => {
    const instances = [Int32Array.of(1, 2), new Set([1n, 2n]), BigInt64Array.of(1n, 2n)].map((x) => ({ x }));
    expect(await objectValues({ instances }, await schemaOf(csvOf(["1|2"])))).toEqual(Array(3).fill({ x: [1n, 2n] }));
  });

  test.each([
    ["[   0    1    2 ...  997  998  999]", /line 3, column 2 \("x"\).*NumPy.*tolist/],
    ["[[1, 2], [3]]", /line 3.*not a flat list/],
    ["[1, 2", /line 3.*not a flat list/],
    ["{'a': 0.5}", /line 3.*features.x.weighted = true/],
  ])("%j is refused", async (cell, message) => {
    expect(await refusal(fileValues(csvOf(["[1, 2]", cell]), await schemaOf(csvOf(["1|2"]))))).toMatch(message);
  });

  test("with two separators between its numbers is refused, unless one is set", async () => {
    const path = csvOf(["1,2;3,4", "5,6;7,8"]);
    expect(await refusal(schemaOf(path, { x: { type: "ids" } }))).toMatch(/"1,2;3,4", which could be split.*separator/);
    const [{ x }] = await fileValues(path, await schemaOf(path, { x: { separator: ";" } }));
    expect(x).toEqual([hashed("1,2"), hashed("3,4")]);
  });

  test.each([
    ["ranges", ["[100,1k)", "[10,100)", "0", "(0,10]", "[1k,5k)"]],
    ["names", ["Doe, John", "Roe, Jane", "Poe, Edgar"]],
    ["postcodes", ["SW1A 1AA", "EC1A 1BB", "W1A 0AX"]],
    ["remarks", ["(not set)", "(none)", "google"]],
  ])("is not what a column of %s holds", async (_, cells) => {
    expect((await schemaOf(csvOf(range(40, (row) => cells[row % cells.length])))).columns[0].type).toBe("id");
  });
});

describe("a model with the first encoding of values", () => {
  const released = async (separator) => ({
    ...(await schemaOf(csvOf(["1|2"]), { x: { separator } })),
    valueEncoding: 1,
  });

  test.each([
    [",", "{1,2,3}", [hashed("{1"), 2n, hashed("3}")]],
    [",", "{1}", [hashed("{1}")]],
    [" ", "[1 2\n 3]", [1n, hashed("2\n"), 3n]],
    ["|", "Science Fiction", [hashed("Science Fiction")]],
    ["|", "Up, up", [hashed("Up, up")]],
  ])("split at %j keeps the ids that it had for %j", async (separator, cell, ids) => {
    for (const [reading] of await everyReading([cell], await released(separator))) expect(reading).toEqual(ids);
  });

  test("keeps the items whole that look like lists, in a file that has its separator", async () => {
    const read = async (cells, separator) =>
      (await fileValues(csvOf(cells), await released(separator))).map(({ x }) => x);
    const [red, size, pair] = ["red|xl", "10,5", "(a, b)"].map(hashed);
    expect(await read(["red|xl,7", "red|xl"], ",")).toEqual([[red, 7n], [red]]);
    expect(await read(["10,5|7", "10,5", "(a, b)"], "|")).toEqual([[size, 7n], [size], [pair]]);
  });

  test("takes the spellings that it cannot have been trained on", async () => {
    const cells = ["[1, 2]", "{1,2}", "1^2", "1 2", "['1' '2']"];
    for (const cell of cells)
      for (const [reading] of await everyReading([cell], await released("|"))) expect(reading).toEqual([1n, 2n]);
  });
});

describe("a weighted list", () => {
  const pairs = LISTS.map((items) => items.map((item, at) => [`t${item}`, (item - 103 + at) / 4]));
  const byId = ([a], [b]) => (a < b ? -1 : 1);
  const expected = pairs.map((row) => row.map(([id, weight]) => [hashed(id), weight]).sort(byId));
  const pair =
    (between, quote = String) =>
    ([id, weight]) =>
      quote(id) + between + weight;

  test.each(
    Object.entries({
      bars: joined("|", "", "", pair(":")),
      commas: joined(",", "", "", pair(":")),
      spaces: joined(" ", "", "", pair(":")),
      Hive: joined("\x02", "", "", pair("\x03")),
      JSON: joined(",", "{", "}", pair(":", double)),
      "a Python dict": joined(", ", "{", "}", pair(": ", single)),
      "Python's pairs": joined(", ", "[", "]", ([id, weight]) => `('${id}', np.float64(${weight}))`),
      "JSON's pairs": (row) => JSON.stringify(row),
      "a list of strings": joined(", ", "[", "]", (one) => single(pair(":")(one))),
      Spark: joined(", ", "{", "}", pair(" -> ")),
      Scala: joined(", ", "Map(", ")", pair(" -> ")),
      Trino: joined(", ", "{", "}", pair("=")),
    }),
  )("as %s", (_, spell) =>
    expectReadAs(expected, pairs.map(Object.fromEntries), pairs.map(spell), { type: "ids", weighted: true }),
  );

  test("gives an id without a weight 1, and leaves out one whose weight is missing", async () => {
    const schema = await schemaOf(csvOf(["1:0.5|2:0.25"]));
    for (const reading of await everyReading(["7|8:2|9:nan", "{7: 1, 8: 2, 9: None}"], schema))
      expect(reading).toEqual(
        Array(2).fill([
          [7n, 1],
          [8n, 2],
        ]),
      );
    expect(await refusal(fileValues(csvOf(["7:heavy"]), schema))).toMatch(/line 2.*"7:heavy".*a number/);
  });

  test.each([
    [["a:1|b:3", "c:1|d:1", "e:3"], true],
    [["user:12|item:5", "user:13|item:6"], undefined],
    [["10:00|11:30", "12:00|13:30|14:00"], undefined],
  ])("%j has weights: %s", async (cells, weighted) => {
    expect((await schemaOf(csvOf(cells))).columns[0].weighted).toBe(weighted);
  });

  test("is found where spaces part no more than two ids", async () => {
    const { columns } = await schemaOf(csvOf(["t1:0.5 t2:0.25", "t3:0.75", "t2:0.5 t4:1"]));
    expect(columns[0]).toMatchObject({ type: "ids", weighted: true });
  });
});

describe("a vector", () => {
  const vectors = range(24, (row) => range(4, (at) => (((row * 7 + at * 5) % 23) - 11) / 8));

  test.each(
    Object.entries({
      ...PLAIN,
      JSON: JSON.stringify,
      "NumPy's exponents": joined("\n ", "[", "]", (number) => number.toExponential(8)),
      "NumPy's repr": joined(", ", "array([", "], dtype=float32)"),
      R: joined(", ", "c(", ")"),
    }),
  )("as %s", (_, spell) =>
    expectReadAs(
      vectors,
      vectors,
      vectors.map((one) => spell(one)),
      { type: "vector", width: 4 },
    ),
  );

  test("can be missing, in whole or in part", async () => {
    const schema = await schemaOf(csvOf(["[0.5, 1.5]"]));
    for (const reading of await everyReading(["", "[]", "[nan 2.]"], schema))
      expect(reading).toEqual([
        [Number.NaN, Number.NaN],
        [Number.NaN, Number.NaN],
        [Number.NaN, 2],
      ]);
  });

  test("of the wrong length is refused with its place", async () => {
    const schema = await schemaOf(csvOf(["[0.5, 1.5]"]));
    const problem = "the vector has 3 numbers, but the column's have 2";
    expect(await refusal(fileValues(csvOf(["1|2", "1|2|3"]), schema))).toContain(`line 3, column 2 ("x"): ${problem}`);
    expect(await refusal(fileValues(jsonlOf([{ x: [1, 2, 3] }]), schema))).toContain(`line 1, column "x": ${problem}`);
    expect(() => bodyValues({ instances: [{ x: [1, 2, 3] }] }, schema)).toThrow(`instance 0, column "x": ${problem}`);
  });
});
