// Vowpal Wabbit's text, and XGBoost's weights in libsvm.
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { drain, hashed, lines, open, openToScore, RAW, range, read, refusal, saved, valuesIn } from "../support.js";

const valuesOf = async (rows, config) => valuesIn((await open(saved(lines(rows)), config)).files[0]);

describe("Vowpal Wabbit's text", () => {
  test("has a label, an importance, a base and a tag before the bar", async () => {
    const heads = ["1 ", "-1 2 ", "1 2 0.5 ", "1 'a ", "-1 3 b", "1 1 0 'c"];
    const rows = await valuesOf(heads.map((head) => `${head}|f x`));
    expect(rows.map(({ label, weight, base, tag }) => [label, weight, base, tag].join())).toEqual([
      "1,,,",
      "-1,2,,",
      "1,2,0.5,",
      "1,,,a",
      "-1,3,,b",
      "1,1,0,c",
    ]);
  });

  test("has a list for each namespace, weighted by values and scale", async () => {
    const [row] = await valuesOf(["1 | a city:Paris b=c |w:2 p q:0.25 r:0 |tag t | d |e :3 :4", "-1 | a"]);
    expect(row).toEqual({
      label: "1",
      features: ["a", "city:Paris", "b=c", "d"],
      w: [
        ["p", 2],
        ["q", 0.5],
      ],
      "|tag": ["t"],
      e: [
        ["0", 3],
        ["1", 4],
      ],
    });
  });

  const TRAINING = range(40, (n) => `${n % 2 ? 1 : -1} ${n + 1} |u u${n} price:${n}.5 |w w${n}:0.5`);
  const CONFIG = { features: { "u^price": RAW } };

  test.each([
    ["plain", (text) => text],
    ["gzip with CRLF", (text) => gzipSync(text.replaceAll("\n", "\r\n"))],
  ])("makes a number of a common feature with values, and weighs rows by importance: %s", async (_, encode) => {
    const data = await open(saved(encode(lines(TRAINING))), CONFIG);
    expect(data.schema).toMatchObject({ weight: "weight", meanWeight: 20.5 });
    const weighted = data.schema.columns.filter((column) => column.weighted);
    expect(weighted.map(({ name }) => name)).toEqual(["w"]);
    expect((await drain(data)).rows).toEqual(
      range(40, (n) => ({ label: n % 2, "u^price": n + 0.5, u: [hashed(`u${n}`)], w: [hashed(`w${n}`)] })),
    );
  });

  test.each(["|", "'id |", "id|", "1 |"])("is scored from lines that start with %j", async (head) => {
    const { schema } = await open(saved(lines(TRAINING)), CONFIG);
    const { rows } = await drain(await openToScore(saved(lines([`${head}u u1 price:2`, `${head}u u2`])), schema));
    expect(rows).toMatchObject([
      { "u^price": 2, u: [hashed("u1")], w: [] },
      { "u^price": 0, u: [hashed("u2")], w: [] },
    ]);
  });

  test.each([
    ["1 u3", /line 2, column 1: the line has no bar/],
    ["1 2 3 4 |u a", /line 2, column 1: .*more than a label, an importance and a base/],
    ["1 |u:x a", /line 2, column 4: "u:x" is not a namespace/],
    ["1 |u a:2", /line 2, .*read without weights; set features.u.weighted = true/],
    ["1 -2 |u a", /line 2, column "weight": the weight "-2"/],
  ])("refuses %j with its place", async (line, message) => {
    const paths = [saved(lines(TRAINING)), saved(lines([TRAINING[0], line, ...TRAINING]))];
    expect(await refusal(read(paths, CONFIG))).toMatch(message);
  });

  test.each(["1|a b|c\n0|d e|f\n", "1 | a | b\n0 | c | d\n", "1\ta|b c\n0\td|e f\n"])(
    "is not seen in %j",
    async (text) => {
      expect((await open(saved(text), { data: { label: "column_1" } })).files[0].format).toBe("csv");
    },
  );
});

describe("XGBoost's label:weight", () => {
  test.each([
    ["0", "1"],
    ["-1", "+1"],
  ])("is read with the labels %s and %s", async (no, yes) => {
    const data = await open(saved(lines([`${no}:0.5 2:1 20:1`, `${yes}:2.5 3:1`, `${yes} 4:1`, `${no}:4`])));
    expect(data.schema).toMatchObject({ weight: "weight", meanWeight: 2 });
    expect((await drain(data)).rows).toEqual([
      { label: 0, features: [2n, 20n] },
      { label: 1, features: [3n] },
      { label: 1, features: [4n] },
      { label: 0, features: [] },
    ]);
  });

  test.each([
    ["weights", ["0:0.5 2:1", "1:0.5 3:1"], [[2n], [3n]]],
    [
      "no labels",
      ["0:1 2:1", "1:1 3:1"],
      [
        [0n, 2n],
        [1n, 3n],
      ],
    ],
  ])("a model trained without them scores lines with %s", async (_, rows, expected) => {
    const { schema } = await open(saved("0 0:1 2:1\n1 1:1 3:1\n"));
    const scored = await drain(await openToScore(saved(lines(rows)), schema));
    expect(scored.rows.map(({ features }) => features)).toEqual(expected);
  });
});
