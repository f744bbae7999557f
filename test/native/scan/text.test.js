import { describe, expect, test } from "vitest";
import { asFloats } from "../../../dist/base/arrays.js";
import { Cursor, MAX_LIST, ScanStatus } from "../../../dist/native/scan/constants.js";
import { joinNames } from "../../../dist/native/scan/record.js";
import { makeLayout, makeScan } from "../inputs.js";
import { backEnds, expectAgreement, range, seeded } from "../support.js";

const FLOATS = ["label", "positive", "class", "number", "weight", "probability"];
const COLUMNS = [...FLOATS, "id", "hex", "time", "skip", ["id", "|"], ["hex", " "]];
const CLASSES = ["7", "7.0", "+7", "7e+00", "-3", "4.2e1", ".5", "2.50", "007", "tea", "é語", "", "NA"];
const TEXTS = ["7", "-3", "42.0", "007", "", "NA", "tea", "é語", '5" disk', "a,b;c", "two\nlines", "cr\r\nlf\r"];
const TIMES =
  "1700000000123|17,5|1.7e+9|2024-02-29|2100/03/01 23:59|1999-12-31t24:00:60.5 utc|2023-07-31T01:02:03-05:30|2023-08-31 +01".split(
    "|",
  );
const SPLINTERS = ['"', '"', '""', "\n", "\r", "\r\n", " ", ",", ";", "\t", "|", ".", "e", "-", "0", "\0", "ÿ"];

function randomCell(column, random, decimal) {
  const [kind, option] = [column].flat();
  if (kind === "label") return random.pick(["0", "1"]);
  if (kind === "positive") return random.pick(["0", "1", "other"]);
  if (kind === "class") return random.pick(CLASSES).replace(".", random.pick([".", decimal]));
  if (kind === "probability") return random.pick(["", "0", "0.25", "1"]).replace(".", decimal);
  if (kind === "time") return random.pick(TIMES);
  if (kind === "weight") return random.pick(["", "0", "3"]);
  if (kind === "number") return random.pick(["", "12", `${random.word() / 1000}`, "1.5e-3"]).replace(".", decimal);
  const item = () => (kind === "hex" ? random.pick(["", (random.word() >>> 0).toString(16)]) : random.pick(TEXTS));
  if (!option) return item();
  const items = Array.from({ length: random.below(5) }, item);
  const quote = random.pick(["", "'", '"']);
  return random.below(3) > 0 ? items.join(option) : `[${items.map((one) => quote + one + quote).join(option)}]`;
}

/** Rows that are valid until `mutations` characters are put in or taken out. */
function randomFile(random, mutations) {
  const [delimiter, decimal] = random.pick([",.", ";,", "\t.", ",,"]);
  const columns = range(1 + random.below(6)).map(() => random.pick(COLUMNS));
  const quoted = (cell) =>
    /["\r\n]/.test(cell) || cell.includes(delimiter) || random.below(8) === 0
      ? `"${cell.replaceAll('"', '""')}"`
      : cell;
  const padding = () => random.pick(["", "", "", " "]);
  const row = () => columns.map((one) => padding() + quoted(randomCell(one, random, decimal)) + padding());
  const lines = range(random.below(8)).map(() => row().join(delimiter));
  const characters = [...(lines.join(random.pick(["\n", "\r\n", "\r", "\n \n"])) + random.pick(["", "\n"]))];
  for (const _ of range(mutations)) {
    characters.splice(random.below(characters.length + 1), random.below(2), random.pick([...SPLINTERS, ""]));
  }
  const limited = mutations > 0 && random.below(2) === 0;
  const layout = makeLayout(columns, { delimiter, decimal, skipsEmptyRows: random.below(2) === 1 });
  if (random.below(4) === 0) layout.names = joinNames(columns.map(() => "7"));
  if (limited && columns.length > 1 && columns.slice(0, 2).every((one) => FLOATS.includes(one)))
    layout.limits = Int32Array.of(1, 0, ScanStatus.aboveTotal, 1);
  else if (random.below(6) === 0)
    Object.assign(layout, { countsOnly: true, fixedWords: 0, columns: layout.columns.fill(0) });
  return { text: characters.join(""), layout };
}

/** Scans to the end as a reader does: it empties full buffers and passes over faulty rows. */
function scanAll(kernels, { text, layout }, room) {
  const scan = makeScan(text, layout, room);
  const { cursor } = scan;
  const [statuses, log] = [[], []];
  for (let status; status !== ScanStatus.done; cursor.fill(0, Cursor.rows)) {
    status = kernels.scanText(scan);
    const [offset, rows, words] = cursor;
    const isFault = status > ScanStatus.full;
    statuses.push(status);
    log.push(offset, rows, ...scan.records.subarray(0, words), ...scan.starts, ...scan.rowOffsets);
    if (isFault) log.push(cursor[Cursor.faultColumn], cursor[Cursor.rowEnd]);
    if (isFault) cursor[Cursor.offset] = cursor[Cursor.rowEnd];
    else if (rows === 0) break;
  }
  return { statuses, log };
}

function statusesOfRandomFiles(seed, count, mutationsOf) {
  const random = seeded(seed);
  const seen = range(count).flatMap((i) => {
    const file = randomFile(random, mutationsOf(i));
    const room = { rows: random.pick([1, 3, 9]), words: random.pick([random.below(30), 256]) };
    return expectAgreement(JSON.stringify(file.text), (kernels) => scanAll(kernels, file, room)).statuses;
  });
  return Object.keys(ScanStatus).filter((name) => seen.includes(ScanStatus[name]));
}

describe("scanText", () => {
  test("reads well-formed text as the reference does, without a fault", () => {
    expect(statusesOfRandomFiles(12, 700, () => 0)).toEqual(["done", "full"]);
  });

  test("finds the reference's faults in damaged text", () => {
    const seen = statusesOfRandomFiles(13, 3000, (i) => 1 + (i % 6));
    expect(seen).toEqual(["done", "full", "incomplete", "strayQuote", "ragged", "badCell", "aboveTotal", "badList"]);
  });

  test("reads rows of counts and hashes, and their near misses, as the reference does", () => {
    const random = seeded(15);
    const digits = (alphabet, length) =>
      range(length)
        .map(() => random.pick(alphabet))
        .join("");
    const cellOf = (kind) => {
      const cell =
        kind === "hex" ? digits("0189afAF", random.pick([0, 8, 8, 8, 7, 9])) : digits("0159", random.below(10));
      const at = random.below(cell.length + 1);
      return random.below(20) > 0
        ? cell
        : cell.slice(0, at) + random.pick([..."/:@G`gé", ...SPLINTERS]) + cell.slice(at + 1);
    };
    for (const _ of range(600)) {
      const columns = range(2 + random.below(8)).map(() => random.pick(["number", "hex"]));
      const delimiter = random.pick("\t,;| ");
      const text = range(4)
        .map(() => columns.map(cellOf).join(delimiter))
        .join("\n");
      const file = { text, layout: makeLayout(columns, { delimiter }) };
      expectAgreement(JSON.stringify(text), (kernels) => scanAll(kernels, file, {}));
    }
  });

  test("reads every dialect's delimiters, quotes and escapes as the reference does", () => {
    const random = seeded(16);
    const seen = range(3000).flatMap(() => {
      const delimiter = random.pick(["", " ", "\x01", ",", "::", "|~|", " | ", "¦"]);
      const [quotes, escapes, skipsEmptyRows] = range(3).map(() => random.below(2) === 1);
      const stopsAtEscape = !escapes && random.below(2) === 1;
      const layout = makeLayout(["id", "id"], { delimiter, quotes, escapes, stopsAtEscape, skipsEmptyRows });
      if (random.below(4) === 0) layout.names = joinNames(["a", "7"]);
      if (random.below(6) === 0)
        Object.assign(layout, { countsOnly: true, fixedWords: 0, columns: layout.columns.fill(0) });
      const pieces = [...'aa7nNt""\\\\ \t\n\n\r:|©', delimiter, delimiter, delimiter];
      const text = range(random.below(14))
        .map(() => random.pick(pieces))
        .join("");
      const label = JSON.stringify({ text, delimiter, quotes, escapes });
      return expectAgreement(label, (kernels) => scanAll(kernels, { text, layout }, {})).statuses;
    });
    const { done, incomplete, strayQuote, ragged } = ScanStatus;
    expect(new Set(seen)).toEqual(new Set([done, incomplete, strayQuote, ragged]));
  });

  test("lays out a record as documented", () => {
    const layout = makeLayout(["label", "number", ["id", "|"], "time"], { delimiter: ";", decimal: "," });
    for (const kernels of backEnds) {
      const scan = makeScan('\n1; 2,5 ;"7|| -1";18\r\n', layout);
      expect(kernels.scanText(scan)).toBe(ScanStatus.done);
      expect([...asFloats(scan.records).subarray(0, 2)]).toEqual([1, 2.5]);
      expect([...scan.records.subarray(2, 10)]).toEqual([6, 2, 18e6, 0, 7, 0, -1, -1]);
      expect([scan.rowOffsets[0], ...scan.cursor.subarray(0, 3)]).toEqual([1, 22, 1, 10]);
    }
  });

  test.each([
    ['1,"a\n1,b', "incomplete", 1, 8],
    ['1,"a\nb"c\n', "strayQuote", 1, 8],
    ["1,a,b\n1,c", "ragged", 3, 9],
    ["2,a\n1,c", "badCell", 0, 7],
  ])("stops before the faulty row in %j", (text, status, column, rowEnd) => {
    for (const kernels of backEnds) {
      const scan = makeScan(`0,x\n${text}`, makeLayout(["label", "id"]));
      expect(kernels.scanText(scan)).toBe(ScanStatus[status]);
      expect([...scan.cursor.subarray(0, 5)]).toEqual([4, 1, 3, column, rowEnd]);
    }
  });

  test("takes the longest list, and refuses a longer one", () => {
    for (const kernels of backEnds) {
      const statuses = [MAX_LIST, MAX_LIST + 1].map((length) =>
        kernels.scanText(makeScan("5|".repeat(length), makeLayout([["id", "|"]]), { words: 2 * MAX_LIST + 2 })),
      );
      expect(statuses).toEqual([ScanStatus.done, ScanStatus.longList]);
    }
  });
});
