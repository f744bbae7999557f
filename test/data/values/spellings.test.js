// What a column means is saved with the model, and how it is spelled is found for each file.
import { expect, test } from "vitest";
import { drain, hashed, lines, open, openToScore, RAW, range, read, readCells, refusal, saved } from "../support.js";

const csv = (cells, delimiter = ",") =>
  saved(lines([`label${delimiter}x`, ...cells.map((cell, row) => `${row % 2}${delimiter}"${cell}"`)]));
const jsonl = (values) => saved(lines(values.map((x, row) => JSON.stringify({ label: row % 2, x }))));
const valuesOf = ({ rows }) => rows.flatMap(({ x }) => x);
const dayId = (month, day) => BigInt(Date.UTC(2024, month - 1, day));

/** The values of a file, to a model that was trained on another. */
async function scored(trainedOn, file, x) {
  const { schema } = await open(trainedOn, { features: x && { x } });
  return valuesOf(await drain(await openToScore(file, schema)));
}

const BOOLEANS = ["True False", "true false", "1 0", "1.0 0.0", "t f", "Yes No"].map((pair) => pair.split(" "));

test.each([undefined, { type: "id" }])("booleans train the same model in every spelling (%j)", async (x) => {
  const expected = await scored(jsonl([true, false]), jsonl([true, false]), x);
  expect(expected[0]).not.toEqual(expected[1]);
  for (const [at, cells] of BOOLEANS.entries())
    expect(await scored(csv(cells), csv(BOOLEANS.at(at - 1)), x), `${cells}`).toEqual(expected);
});

test.each([
  [["$317.86", "$1,234.50", "-$5"], ","],
  [["317.86 USD", "1234.5 USD", "-5 USD"], ","],
  [["317.86", "1,234.5", "-5"], "\t"],
  [["317,86 €", "1.234,50 €", "-5 €"], ";"],
  [["317.86 kg", "1 234.5 kg", "-5 kg"], ","],
  [["317.86%", "1234.5%", "-5%"], ","],
])("%j are numbers, in training and to a model of plain ones", async (cells, delimiter) => {
  const [plain, spelled] = [csv([317.86, 1234.5, -5]), csv(cells, delimiter)];
  const expected = valuesOf(await read(plain));
  expect(valuesOf(await read(spelled))).toEqual(expected);
  expect(await scored(plain, spelled)).toEqual(expected);
  expect(await scored(spelled, plain)).toEqual(expected);
});

test("a percentage is a fraction beside shares", async () => {
  expect(await scored(csv([0.5, 0.1]), csv(["12.5%"]), RAW)).toEqual([0.125]);
});

test("another unit than the column's is refused", async () => {
  expect(await refusal(scored(csv(["5 kg", "7 kg"]), csv(["500 g"])))).toMatch(/"500 g" is in g, but .* is in kg/);
  expect(await refusal(scored(csv([5.5, 7.5]), csv(["$5", "€5"])))).toMatch(/line 2.*"\$5" is in USD/);
});

test("1,234 is a thousand only where its file shows that", async () => {
  const grouped = range(5, (at) => `${at + 1},234`);
  expect(await scored(csv([1.5, 2]), csv([998, ...grouped]), RAW)).toEqual([998, 1234, 2234, 3234, 4234, 5234]);
  expect(await scored(csv([1.5, 2]), jsonl(["1,234", "1,234,567"]), RAW)).toEqual([1234, 1234567]);
  expect(await refusal(scored(csv(["1,234.5", 2]), csv(grouped), RAW))).toMatch(/may be a fraction.*data.decimal/);
});

test("infinity is missing, with a warning", async () => {
  const expected = valuesOf(await read(csv([1.5, "", 3.5, ""])));
  const fromPython = saved(lines([1.5, "Infinity", 3.5, "NaN"].map((x, row) => `{"label": ${row % 2}, "x": ${x}}`)));
  for (const file of [csv([1.5, "inf", 3.5, "-Infinity"]), fromPython]) {
    const data = await read(file);
    expect(valuesOf(data)).toEqual(expected);
    expect(data.notices).toEqual([expect.stringMatching(/"x" has infinite numbers/)]);
  }
});

test("NA is what it was in training, in every format", async () => {
  const [region, missing] = [hashed("NA"), hashed("")];
  const cases = [
    [jsonl(["NA", "EU", null]), region],
    [csv(["NA", "EU", ""]), region],
    [csv(["NA", "u1", ""]), missing],
  ];
  for (const [trainedOn, id] of cases)
    for (const file of [jsonl(["NA", null]), csv(["NA", ""])])
      expect(await scored(trainedOn, file)).toEqual([id, missing]);
  expect(await scored(csv(["EU", "AS"]), jsonl(["NA"]))).toEqual([region]);
  expect(await scored(jsonl(["EU", "AS"]), csv(["NA"]))).toEqual([missing]);
});

test("versions and long dotted codes keep their ids apart", async () => {
  for (const cells of [
    ["1.1", "1.10", "1.2.3"],
    ["2403.12345", "2403.12346"],
  ])
    expect((await readCells(cells, { type: "id" })).flat()).toEqual(cells.map(hashed));
});

test("the order of day and month is each file's own", async () => {
  const [dayFirst, monthFirst] = [csv(["01/02/2024", "13/02/2024"]), jsonl(["01/02/2024", "02/13/2024"])];
  expect(await scored(monthFirst, dayFirst, { type: "id" })).toEqual([dayId(2, 1), dayId(2, 13)]);
  expect(await scored(dayFirst, monthFirst, { type: "id" })).toEqual([dayId(1, 2), dayId(2, 13)]);
  expect(await refusal(scored(dayFirst, csv(["01/02/2024"])))).toMatch(/day or its month first.*data.date_order/);
  expect(await readCells(["01/02/2024"], { type: "id" }, { date_order: "day_first" })).toEqual([[dayId(2, 1)]]);
});

test("pandas' milliseconds are dates, early in 1970 too", async () => {
  const dates = csv(["1970-01-21", "1985-06-01"]);
  const milliseconds = jsonl([Date.UTC(1970, 0, 21), Date.UTC(1985, 5, 1)]);
  expect(await scored(dates, milliseconds, { type: "id" })).toEqual(await scored(dates, dates, { type: "id" }));
});

test.each([{ label: "x", positive: "False" }, { label: "x=False" }])("the label %j takes any boolean", async (data) => {
  const { schema } = await open(csv(["True", "False"]), { data });
  for (const file of [jsonl([true, false]), csv(["1", "0"]), csv(["YES", "NO"])]) {
    const { rows } = await drain({ ...(await openToScore(file, schema)), use: "evaluate" });
    expect(rows.map((row) => row[data.label])).toEqual([0, 1]);
  }
});
