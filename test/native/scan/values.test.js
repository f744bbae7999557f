// Booleans, amounts, fractions and times in text: what each spelling means, and that both languages agree on any.
import { expect, test } from "vitest";
import { asFloats } from "../../../dist/base/arrays.js";
import { CellRule, ScanStatus } from "../../../dist/native/scan/constants.js";
import { timeAt } from "../../../dist/native/scan/values/times.js";
import { xxh64 } from "../../../dist/native/xxh64.js";
import { makeLayout, makeScan } from "../inputs.js";
import { backEnds, nameOf, natives, nativeTest, range, reference, seeded } from "../support.js";

const { boolean, calendar, dayFirst, monthFirst, milliseconds, thousands } = CellRule;
const hashOf = (text) => xxh64(Buffer.from(text));

/** Undefined for a refused cell. The cell ends its buffer, so that the sanitizer sees a read past it. */
function readCell(kernels, column, cell, decimal = ".") {
  const scan = makeScan(`x\t${cell}`, makeLayout(["skip", column], { delimiter: "\t", decimal }), {
    rows: 1,
    words: 2,
  });
  if (kernels.scanText(scan) === ScanStatus.badCell) return undefined;
  if (column.name === "time") return timeAt(scan.records, 0);
  return column.name === "id" ? new BigUint64Array(scan.records.buffer)[0] : asFloats(scan.records)[0];
}

function expectCells(column, cells, expected, decimal) {
  for (const kernels of backEnds)
    for (const cell of cells)
      expect(readCell(kernels, column, cell, decimal), `"${cell}", ${nameOf(kernels)}`).toBe(
        typeof expected === "function" ? expected(cell) : expected,
      );
}

test("booleans are 1 and 0, and yes and no are only where the column holds booleans", () => {
  expectCells({ name: "id" }, ["True", "true", "TRUE", "1", "1.0"], 1n);
  expectCells({ name: "number" }, ["False", "false", "FALSE", "0"], 0);
  expectCells({ name: "id", rules: boolean }, ["t", "Yes", "Y", "true"], 1n);
  expectCells({ name: "number", rules: boolean }, ["F", "no", "n"], 0);
  expectCells({ name: "id" }, ["NO", "t", "truer"], hashOf);
  expectCells({ name: "number" }, ["no", "t"], undefined);
});

test("a number has one id, and a code that looks like one has its own", () => {
  expectCells({ name: "id" }, ["12345678", "1.2345678E7", "1.2345678e+07", "12345678.", "12345678.00"], 12345678n);
  expectCells({ name: "id" }, ["2.0285616221535974e+17"], BigInt(2.0285616221535974e17));
  expectCells(
    { name: "id" },
    ["0.1", "0.10", ".1", "1e-01", "0.1000000015", `${Math.fround(0.1)}`],
    0x7ff000003dcccccdn,
  );
  expectCells({ name: "id" }, ["0,10"], 0x7ff000003dcccccdn, ",");
  const codes = ["1e5", "12E3", "007", "00.5", "+15551234567", "1.2.3", "123456789.5", `${2n ** 64n}`, "1e+30", "-"];
  expectCells({ name: "id" }, codes, hashOf);
});

test("a word for a missing value is an id where the column says so", () => {
  expectCells({ name: "id", valueWords: 0b1 }, ["NA"], hashOf("NA"));
  expectCells({ name: "id", valueWords: 0b1 }, ["", "N/A", "?"], hashOf(""));
  expectCells({ name: "id", valueWords: 1 << 11 }, ["?"], hashOf("?"));
});

test("amounts are numbers in the units that the column accepts", () => {
  const price = { name: "price" };
  const spellings = [
    "$1234.5",
    "$ 1,234.50",
    "1,234.5 USD",
    "USD 1234.5",
    "1 234.5$",
    "1'234.5",
    "1\u202f234.5\u00a0€",
  ];
  expectCells(price, spellings, 1234.5);
  expectCells(price, ["-$1,234.5", "$-1234.5", "($1,234.50)", "\u22121234.5"], -1234.5);
  expectCells(price, ["1.234,5 €", "1 234,50"], 1234.5, ",");
  expectCells(price, ["1,234,567", "12,34,567"], 1234567);
  expectCells(price, ["12.5%", "12.5 %"], 0.125);
  expectCells(price, ["inf", "-Inf", "+Infinity"], Number.NaN);
  expectCells(
    price,
    ["1,234", "$1,234", "5 kg", "1,23.5", "0,123.5", "1,234 567", "--5", "$", "5$5", "1.5,000"],
    undefined,
  );
  expectCells({ ...price, rules: thousands }, ["1,234", "$1,234"], 1234);
});

test("a time is the same in every spelling, and its id is its Unix milliseconds", () => {
  const time = Date.UTC(2024, 4, 31, 15, 4);
  const spellings = [
    ...["2024-05-31T15:04:00Z", "2024-05-31 15:04", "2024/5/31 15:04:00.000", "2024-05-31 17:04:00+02:00"],
    ...["2024-05-31 15:04:00 UTC", "2024-05-31T10:04-0500", "2024-05-31 3:04 PM", "2024-05-31 15:04:00+00"],
  ];
  const ofCalendars = [
    ...["31/05/2024 15:04", "5/31/2024, 3:04:00 PM", "5/31/24 15:04", "31.05.2024 15:04", "31-May-24 15:04"],
    ...["Fri, 31 May 2024 15:04:00 GMT", "Fri May 31 2024 17:04:00 GMT+0200", "May 31, 2024 3:04pm"],
    ...["20240531150400", "202405311504", `${time / 1000}`, `${time}`, `${time}000`, `${time}000000`, "1.71716784E9"],
  ];
  expectCells({ name: "id" }, spellings, BigInt(time));
  expectCells({ name: "id", rules: calendar }, [...spellings, ...ofCalendars], BigInt(time));
  expectCells({ name: "time", rules: calendar }, [...spellings, ...ofCalendars], 1000 * time);
});

test("times go back before 1970, keep their microseconds, and may be missing", () => {
  const time = { name: "time", rules: calendar };
  const born = Date.UTC(1955, 1, 24);
  expectCells(time, ["1955-02-24", "19550224", "24 February 1955", `${born}`, `${born / 1000}`], 1000 * born);
  expectCells(time, ["1970-01-01 00:00:01.500001999", "1.500001"], 1_500_001);
  expectCells({ name: "time", rules: milliseconds }, ["86400000"], 86_400e6);
  expectCells({ name: "time" }, ["20240531"], 20240531e6);
  expectCells(time, ["", "NaT", "null", "0000-00-00 00:00:00"], Number.NaN);
  expectCells(
    time,
    ["2023-02-29", "2024-13-01", "2024-01-01 25:00", "2024-01-01 13:00 PM", "45352.5", "soon", "1e30"],
    undefined,
  );
});

test("a date whose day may come first is refused unless its order is known", () => {
  for (const name of ["time", "id"]) expectCells({ name, rules: calendar }, ["01/02/2024", "24/02/01"], undefined);
  expectCells({ name: "time", rules: calendar | dayFirst }, ["01/02/2024", "1-2-24"], 1000 * Date.UTC(2024, 1, 1));
  expectCells(
    { name: "time", rules: calendar | monthFirst },
    ["01/02/2024", "02.01.2024"],
    1000 * Date.UTC(2024, 0, 2),
  );
});

const SAMPLES = [
  ...["True", "no", "-inf", "NA", "NaT", "0.10", "1.2345678E7", "-9223372036854775808.0", "1.8446744073709552e19"],
  ...["($1,234.50)", "-€1.234,5", "12,34,567 USD", "7.5e-1%", "\u22121\u00a0234\u2019567", ".5$", "1,234"],
  ...["2024-02-29T24:00:60.1234567+05:30", "0001/1/1 1:02 am", "Sunday, 13/02/69, 12:00:01,5 utc", "1.12.24"],
  ...[
    "Sept. 3, 2024 GMT-01",
    "3-Mar-24z",
    "20240229",
    "45352",
    "19991231235960",
    "-315619200000",
    "1717167840123456789",
  ],
];
const SPLINTERS = [..."0123456789019-+.,:/ 'eETZ$%()a", "", "", "\u00a0", "\u2212", "€", "USD", "pm", "000"];

nativeTest("damaged spellings are read, or refused, as the reference does", () => {
  const random = seeded(16);
  let accepted = 0;
  for (const _ of range(6000)) {
    const characters = [...random.pick(SAMPLES)];
    for (const _ of range(random.below(3)))
      characters.splice(random.below(characters.length + 1), random.below(3), random.pick(SPLINTERS));
    const [cell, decimal] = [characters.join(""), random.pick([".", ".", ","])];
    const column = {
      name: random.pick(["id", "time", "price"]),
      rules: random.below(128),
      valueWords: random.below(2),
    };
    const [expected, actual] = [reference, natives[0]].map((kernels) => readCell(kernels, column, cell, decimal));
    if (!Object.is(actual, expected)) expect(actual, JSON.stringify({ cell, decimal, column })).toBe(expected);
    if (expected !== undefined && column.name !== "id") accepted++;
  }
  expect(accepted).toBeGreaterThan(500);
});
