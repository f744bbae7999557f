import { expect, test } from "vitest";
import { asFloats } from "../../../dist/base/arrays.js";
import { ScanStatus } from "../../../dist/native/scan/constants.js";
import { xxh64 } from "../../../dist/native/xxh64.js";
import { makeLayout, makeScan } from "../inputs.js";
import { backEnds, nameOf, range, seeded } from "../support.js";

/** Undefined stands for a refused cell. */
function expectCell(kind, cell, expected, decimal = ".") {
  for (const kernels of backEnds) {
    const scan = makeScan(`x\t${cell}`, makeLayout(["skip", kind], { delimiter: "\t", decimal }), { words: 2 });
    const status = kernels.scanText(scan);
    const [value] = kind === "number" ? asFloats(scan.records) : new BigUint64Array(scan.records.buffer);
    expect(status === ScanStatus.badCell ? undefined : value, `"${cell}", ${nameOf(kernels)}`).toBe(expected);
  }
}

const hashOf = (text) => xxh64(Buffer.from(text));

test.each([
  ["", 0xef46db3751d8e999n],
  ["a", 0xd24ec4f1a98c6e5bn],
  ["abc", 0x44bc2cf5ad770999n],
  ["message digest", 0x066ed728fceeb3ben],
  ["abcdefghijklmnopqrstuvwxyz", 0xcfe1f278fa89835cn],
  ["Nobody inspects the spammish repetition", 0xfbcea83c8a378bf1n],
  ["1234567890".repeat(8), 0xe04a477f19ee145dn],
])("the id of %j is its published XXH64", (text, hash) => {
  expect(hashOf(text)).toBe(hash);
  expectCell("id", text, hash);
});

test("text of every length hashes alike everywhere", () => {
  const random = seeded(10);
  for (const length of range(100)) {
    const text = Array.from({ length }, () => random.pick([..."abcxyzé語😀"])).join("");
    expectCell("id", text, hashOf(text));
  }
});

test.each([
  ["0", 0n],
  ["42", 42n],
  ["42.0", 42n],
  [" 42.000 ", 42n],
  ['"42"', 42n],
  ["-1", 2n ** 64n - 1n],
  ["9007199254740993", 2n ** 53n + 1n],
  [`${2n ** 63n}`, 2n ** 63n],
  [`-${2n ** 63n}`, 2n ** 63n],
  [`${2n ** 64n - 1n}`, 2n ** 64n - 1n],
])("the whole number %j is its own id", (cell, id) => expectCell("id", cell, id));

test.each(["007", "-0", "+1", "42.", "42.5", "42,0", "4e1", "-", `${2n ** 64n}`, `-${2n ** 63n + 1n}`])(
  "%j is hashed where ids are taken as written, so that it cannot meet a whole number",
  (cell) => expectCell("written", cell, hashOf(cell)),
);

test("every spelling of a missing value means the same", () => {
  for (const cell of ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N", "?"]) {
    expectCell("id", cell, hashOf(""));
    expectCell("hex", cell, 0n);
    expectCell("number", cell, Number.NaN);
  }
});

test("a hexadecimal id has at most 16 digits", () => {
  expectCell("hex", "68fD1e64", 0x68fd1e64n);
  expectCell("hex", "f".repeat(16), 2n ** 64n - 1n);
  for (const cell of ["f".repeat(17), "0x1", "g", "-1", "é", "\x11"]) expectCell("hex", cell, undefined);
});

test("numbers are the nearest float32, with either decimal mark", () => {
  const random = seeded(11);
  const digits = (most) => Array.from({ length: 1 + random.below(most) }, () => random.below(10)).join("");
  const drawn = range(200).map(() => `${random.pick(["", "-"])}${digits(12)}.${digits(12)}${random.pick(["", "e-9"])}`);
  for (const cell of ["-0", "+3", ".5", "5.", "1E3", "1.e+2", "3.4e38", "1e-45", "1e-999", "16777217", ...drawn]) {
    expectCell("number", cell, Math.fround(Number(cell)));
    expectCell("number", cell.replace(".", ","), Math.fround(Number(cell)), ",");
  }
  expectCell("id", "42,0", 42n, ",");
});

test("what is not a float32 is refused", () => {
  const cells = ["3.5e38", "1e999", "0x10", "1e", "e1", ".", "-", "1 2", "1,5", "1.2.3", "1e1.5"];
  for (const cell of cells) expectCell("number", cell, undefined);
  expectCell("number", "1.5", undefined, ",");
});

test("eight hexadecimal digits are read with any digit in any place, and with no other character", () => {
  for (const mark of ["0", "9", "a", "f", "A", "F", "/", ":", "@", "G", "`", "g", "\x10", "\x19", "°", "á"]) {
    const others = "1b2C3d4E".slice(Buffer.byteLength(mark));
    for (let at = 0; at <= others.length; at++) {
      const cell = others.slice(0, at) + mark + others.slice(at);
      expectCell("hex", cell, /^[\da-f]+$/i.test(cell) ? BigInt(`0x${cell}`) : undefined);
    }
  }
});
