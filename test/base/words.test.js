import { expect, test } from "vitest";
import { withCommas } from "../../dist/base/words.js";
import { compact } from "../../dist/report/page/parts.js";

const VALUES = [0, 7, 999, 1000, 12_345, 999_499, 999_500, 1_234_567, 2 ** 31, 2 ** 49];

test("numbers are written as Intl writes them", () => {
  for (const value of [...VALUES, -1234, 1234.5678]) expect(withCommas(value)).toBe(value.toLocaleString("en-US"));
  for (const value of VALUES)
    expect(compact(value)).toBe(value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 }));
});
