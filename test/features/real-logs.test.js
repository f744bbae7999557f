// Inference on columns as real logs have them: values first, columns that are alike next, and names last.
import { expect, test } from "vitest";
import { inferColumnTypes } from "../../dist/data/infer/column-type.js";
import { withoutOutliers } from "../../dist/data/infer/outliers.js";
import { inspect } from "../../dist/index.js";
import { drain, open, saved } from "../data/support.js";
import { range, seeded } from "../native/support.js";
import { scratch } from "../support/run.js";

const ROWS = 1500;
const { below } = seeded(11);
const uniform = () => (below(1_000_000) + 0.5) / 1_000_000;
const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
const drawn = (cell) => range(ROWS).map(cell);
/** As a side table's column is in a log: each of some entities has one value, and some entities are far more common. */
function joined(entities, valueFor) {
  const values = range(entities).map(valueFor);
  return drawn(() => values[Math.floor(entities * uniform() ** 2)]);
}
const durations = () => joined(400, () => Math.round(Math.exp(11 + normal())));
const codes = () => joined(150, () => 100_000 + below(90_000));
const oneOf = (...cells) => drawn(() => cells[below(cells.length)]);
const tags = () => drawn(() => (below(8) ? below(60) : `${below(60)},${below(60)}`));

function typesOf(columns) {
  const sample = {
    columns: Object.values(columns).map((cells) => cells.map(String)),
    rowNumbers: range(ROWS),
    shapes: [],
  };
  return inferColumnTypes(Object.keys(columns), sample).map(({ type }) => type);
}

test.each([
  ["x", "a measurement of each video", durations(), "number"],
  ["c7", "a measurement, under a name for codes", durations(), "number"],
  ["x", "a measurement with a sentinel", durations().map((value, row) => (row % 500 ? value : -999_999_999)), "number"],
  ["x", "sizes in bytes", drawn(() => Math.round(Math.exp(20 + normal()))), "number"],
  ["clip_duration", "a few videos' lengths", joined(20, () => 5003 + 2 * below(40_000)), "number"],
  ["x", "weeks, which pile up at half a year and a year", drawn(() => [0, 26, 52, 52, below(53)][below(5)]), "number"],
  ["x", "the tabs of an app", drawn((row) => (row % 100 ? [0, 1, 1, 1, 2, 4, 6][below(7)] : below(9))), "id"],
  ["x", "codes over a range", codes(), "id"],
  ["x", "ids that seldom recur", joined(20_000, () => 100_000 + below(900_000)), "id"],
  ["x", "evenly spread amounts, which recur only by chance", drawn(() => below(5000)), "number"],
  ["x", "each user's amount, in a narrow band", joined(20_000, () => Math.round(1e6 + 5e4 * normal())), "number"],
  ["income", "each user's amount, evenly spread", joined(20_000, () => 20_000 + below(180_000)), "number"],
  [
    "x",
    "codes given out in batches",
    joined(400, () => [3000, 41_000, 77_000, 77_000, 300_000][below(5)] + Math.round(900 * normal())),
    "id",
  ],
  ["c7", "ids numbered from the commonest down", drawn(() => Math.floor(5000 ** uniform())), "id"],
  ["video_id", "ids that look like a measurement", durations(), "id"],
  ["x", "ranges", oneOf("[100,1k)", "[10,100)", "0", "(250,500]", "500+"), "id"],
  ["x", "one tag or two", tags(), "ids"],
  ["x", "fractions, some with a comma", drawn((row) => `${below(90)}${row % 30 ? "." : ","}${1 + below(9)}`), "number"],
  ["x", "booleans", oneOf("True", "False"), "number"],
  ["x", "amounts with a unit", drawn(() => `${below(900)}.25 USD`), "number"],
  ["column_3", "Unix seconds", drawn(() => 1.71e9 + below(900_000)), "time"],
  ["x", "Unix milliseconds, or 0 for never", drawn((row) => (row % 3 ? 1.71e12 + below(9e8) : 0)), "time"],
  ["x", "Unix seconds with fractions", drawn(() => 1.71e9 + below(9e8) / 1000), "time"],
  ["x", "dates as digits", drawn(() => 20240301 + below(28)), "time"],
  ["upload_dt", "each video's time", joined(100, () => 1.6e9 + below(9e7)), "time"],
  ["x", "ten-digit ids that recur", joined(100, () => 1.6e9 + below(9e7)), "id"],
  ["x", "32-bit hashes", drawn(() => 2 * below(2 ** 30)), "id"],
  ["order_id", "ids in the range of times", drawn(() => 1.71e9 + below(900_000)), "id"],
  [
    "x",
    "lists of words",
    drawn(() =>
      range(1 + below(4))
        .map(() => `N${below(99)}`)
        .join(" "),
    ),
    "ids",
  ],
  [
    "x",
    "weighted lists",
    drawn(() =>
      range(1 + below(3))
        .map(() => `t${below(99)}:0.${1 + below(9)}`)
        .join("|"),
    ),
    "ids",
  ],
  ["x", "vectors", drawn(() => `[${range(4).map(() => normal().toFixed(3))}]`), "vector"],
  [
    "x",
    "titles",
    drawn(() =>
      range(3 + below(5))
        .map(() => `${"bdfgklmn"[below(8)]}a${"prstv"[below(5)]}`)
        .join(" "),
    ),
    "text",
  ],
])("%s, holding %s", (name, _, cells, expected) => {
  expect(typesOf({ [name]: cells })).toEqual([expected]);
});

test("columns that are alike get one type", () => {
  const [flag, few] = [oneOf(0, 1), oneOf(0, 1, 2, 3, 4, 5)];
  expect(typesOf({ feat0: flag, feat1: few, feat2: codes(), other: few })).toEqual(["id", "id", "id", "number"]);
  expect(typesOf({ f1: few, f2: codes(), f3: drawn(uniform), f4: durations() })).toEqual([
    "number",
    "id",
    "number",
    "number",
  ]);
  const ranked = () => drawn(() => Math.floor(-20 * Math.log(uniform())));
  expect(new Set(typesOf({ a1: flag, a2: codes(), a3: codes(), a4: ranked(), a5: few }))).toEqual(new Set(["id"]));
  expect(typesOf({ a1: few, a2: codes(), a3: ranked(), a4: ranked() })).toEqual(["number", "id", "number", "number"]);
  expect(typesOf({ column_1: few, column_2: codes() })).toEqual(["number", "id"]);
  const users = drawn(() => 500_000 + below(400_000));
  expect(typesOf({ invited_by: users })).toEqual(["number"]);
  expect(typesOf({ user_id: users, invited_by: users.toReversed() })).toEqual(["id", "id"]);
});

const csv = (columns) => {
  const cell = (value) => (String(value).includes(",") ? `"${value}"` : value);
  const rows = range(ROWS).map((row) => Object.values(columns).map((cells) => cell(cells[row])));
  return `${[Object.keys(columns), ...rows].join("\n")}\n`;
};

async function inspected(columns, config) {
  const warnings = [];
  const report = await inspect(scratch().file("rows.csv", csv(columns)), {
    config,
    log: (line) => warnings.push(line),
  });
  return { features: report.config.features, warnings };
}

test("pairs of tags are a list even where nothing else shows the decimal mark, and prices are not", async () => {
  expect((await inspected({ tag: tags(), click: oneOf(0, 1) })).features.tag.type).toBe("ids");
  const prices = drawn(() => `${1 + below(99)}${["", "", "", ",5", ",99"][below(5)]}`);
  expect((await inspected({ x: prices, click: oneOf(0, 1) })).features.x.type).toBe("number");
});

test.each([
  ["one sentinel", [...range(99), -999_999_999], range(99)],
  ["one at each end", [-9999, ...range(99), 99_999, 99_999], range(99)],
  ["a frequent one beside a flag", [0, 1, 0, 1, 0, 1, -999, -999], [0, 1, 0, 1, 0, 1]],
  ["one that most rows have, beside a scale", [...range(20), ...Array(50).fill(-9999)], range(20)],
  ["a long tail", range(30).map((power) => 2 ** power), range(30).map((power) => 2 ** power)],
  ["a value that most rows have", [0, 0, 0, 1000, 1001], [0, 0, 0, 1000, 1001]],
  ["nothing", [], []],
])("the outliers among %s", (_, values, usual) => expect(withoutOutliers(values)).toEqual(usual));

test.each([
  ["standardize", -999_999_999, () => 50 + 10 * normal()],
  ["standardize", 999_999_999, () => 0.5 + 0.1 * normal()],
  ["log", -999_999_999, () => Math.exp(4 + normal())],
  ["log", 999_999_999, () => Math.exp(4 + normal())],
])("a column to %s keeps its spread with %d in a few rows, in its sample or not", async (transform, sentinel, draw) => {
  const [x, click] = [drawn(draw), oneOf(0, 1)];
  const marked = saved(csv({ x: x.map((value, row) => (row % 500 ? value : sentinel)), click }));
  const [caught, missed] = [await open(marked), await open(saved(csv({ x, click })))];
  expect(caught.warnings).toEqual([expect.stringContaining(`"x" has the value ${sentinel}, far from`)]);
  for (const { schema, features } of [caught, missed]) {
    expect(features.x.transform).toBe(transform);
    const { rows } = await drain({ ...caught, schema });
    const values = rows.map((row) => row.x).sort((a, b) => a - b);
    // The middle half of a normal distribution is 1.35 deviations wide.
    expect(values[0.75 * ROWS] - values[0.25 * ROWS]).toBeCloseTo(1.3, 0);
    expect(values.at(-1) - values[0]).toBeLessThan(21);
  }
});

const click = drawn(() => Number(uniform() < 0.3));
const after = (rate, otherwise = 0) => click.map((clicked) => Number(uniform() < (clicked ? rate : otherwise)));

test.each([
  ["a purchase", after(0.2), /"x" is 1 almost only where the label "click" is positive/],
  ["a long view, with a few exceptions", after(0.7, 0.001), /"x" is 1 almost only/],
  ["a purchase in words", after(0.2).map((bought) => (bought ? "True" : "False")), /"x" is 1 almost only/],
  ["what was spent", after(0.2).map((bought) => bought * (5 + below(200))), /"x" is other than 0 almost only/],
  ["an order's status", after(0.3).map((bought) => (bought ? "paid" : "")), /"x" has a value almost only/],
  ["a visit before the click", after(1, 0.2), /the label "click" is positive almost only where "x" is 1/],
  ["a strong flag", after(0.9, 0.02), undefined],
  ["a rare strong flag", after(0.1, 0.005), undefined],
  ["a flag that rules a click out", after(0, 0.3), undefined],
  ["a strong number", click.map((clicked) => (3 * clicked + normal()).toFixed(2)), undefined],
])("%s, as a feature", async (_, x, warning) => {
  expect((await inspected({ x, click })).warnings).toEqual(warning ? [expect.stringMatching(warning)] : []);
});

const watched = click.map((clicked) => Math.round(Math.exp(8 + 2 * clicked + normal())));

test.each([
  ["playTimeMs", watched, true],
  ["is_like", after(0.05, 0.004), true],
  ["avg_play_time_ms", watched, false],
  ["watch_time", watched.toReversed(), false],
])("%s, which looks like any other feature, is judged by its name too", async (name, cells, isOutcome) => {
  const warning = expect.stringMatching(/is named like a user's response and rises with the label "click"/);
  expect((await inspected({ [name]: cells, click })).warnings).toEqual(isOutcome ? [warning] : []);
});

test("a click is a second outcome beside a label that is a number", async () => {
  const { warnings } = await inspected({ is_click: click, watched }, { data: { label: "watched" } });
  expect(warnings).toEqual([expect.stringMatching(/"is_click" looks like a second outcome/)]);
});

test("a second outcome that is ignored, or is a label too, gets no warning", async () => {
  for (const config of [{ features: { x: { type: "ignore" } } }, { data: { label: ["click", "x"] } }])
    expect((await inspected({ x: after(0.2), click }, config)).warnings).toEqual([]);
});

const longIds = joined(40, () => BigInt(2e8 + below(7e8)) * 1_000_000_007n + BigInt(below(1e9)));

test.each([
  ["as pandas writes floats", (id) => Number(id).toExponential(), true],
  ["in a float's shortest digits", (id) => Number(id), true],
  ["in a float's exact digits", (id) => BigInt(Number(id)), true],
  ["as a spreadsheet shows them", (id) => Number(id).toExponential(5).toUpperCase(), true],
  ["exactly", (id) => id, false],
  ["with a counter of 0 in their low bits", (id) => (id >> 12n) << 12n, false],
  ["short enough for a float", (id) => Number(id / 1_000_000_000n).toExponential(), false],
])("18-digit ids written %s", async (_, write, isRounded) => {
  const { features, warnings } = await inspected({ x: longIds.map(write), click });
  expect(features.x.type).toBe("id");
  expect(warnings).toEqual(isRounded ? [expect.stringMatching(/"x" has ids that were rounded to floats/)] : []);
});
