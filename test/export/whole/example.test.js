// How examples/score-whole-model.py reads cells, where the whole models' tests do not reach.
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { CellRule } from "../../../dist/native/scan/constants.js";
import { parseTime } from "../../../dist/native/scan/values/times.js";
import { python } from "../../support/python.js";
import { scratch } from "../../support/run.js";

const EXAMPLE = fileURLToPath(new URL("../../../examples/score-whole-model.py", import.meta.url));
const READ_TIMES = `
import json, runpy, sys
value_of = runpy.run_path(sys.argv[1])["value_of"]
units = ["Unix microseconds", "Unix microseconds, or a position in the log times 1,000,000"]
print(json.dumps([[value_of(cell, {"holds": "time", "unit": unit}) for cell in sys.argv[2:]] for unit in units]))`;

test("dates without separators are read as recloom reads them, and other spellings are refused", async (context) => {
  const read = (...cells) => python(context)("-c", READ_TIMES, EXAMPLE, ...cells);
  const cells = ["20240531", "202405312359", "19991231235958", "20240231", "1717167840", "2024-05-31", "7"];
  const expected = [CellRule.calendar, 0].map((rules) => cells.map((cell) => parseTime(cell, rules)));
  expect(expected[0][0]).toBe(1000 * Date.UTC(2024, 4, 31));
  expect(JSON.parse(await read(...cells))).toEqual(expected);
  await expect(read("31 May 2024")).rejects.toThrow("cannot read the time '31 May 2024'; write it as");
});

test("an export that is not whole, and a file without a header, are refused with the remedy", async (context) => {
  const { folder, file } = scratch();
  const rows = file("rows.csv", "7,0.5\n");
  const score = () => python(context)(EXAMPLE, folder, rows);
  await expect(score()).rejects.toThrow("of an export written with --whole-model");
  file("signature.json", JSON.stringify({ inputs: [{ column: "user", holds: "id" }] }));
  await expect(score()).rejects.toThrow("has no column 'user'; its first line must name the columns");
});
