import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { lines, open, range, saved } from "../data/support.js";
import { probabilities, recloom, scratch, sets } from "../support/run.js";

const ROWS = range(60, (row) => [row % 2, `u${row % 7}`, `after${row % 2}`, row % 5]);
const csv = (header, rows) => lines([header, ...rows]);

test("--ignore trains the model that the data without those columns would, and holds on --resume", async () => {
  const { file } = scratch();
  const whole = file("whole.csv", csv("label,user,outcome,Spend", ROWS));
  const narrow = file(
    "narrow.csv",
    csv(
      "label,user",
      ROWS.map((row) => row.slice(0, 2)),
    ),
  );
  const fit = (data, out, epochs, ...flags) =>
    recloom(["train", data, "--out", file(out), ...sets(`train.epochs=${epochs}`), "--threads", "1", ...flags]);
  const ignore = ["--ignore", "outcome", "--ignore", "spend"];

  const [first] = await Promise.all([fit(whole, "run", 1, ...ignore), fit(narrow, "narrow", 2)]);
  expect(first.stderr).toContain("ignored, as you asked: outcome, Spend");
  expect(readFileSync(file("run/config.toml"), "utf8")).toContain('[features.Spend]\ntype = "ignore"');
  const resumed = await fit(whole, "run", 2, "--resume", ...ignore, "--ignore", "usr");
  expect(resumed.stderr.match(/Warning: a column to ignore.*/g)).toEqual([
    expect.stringMatching(/"usr".*did you mean "user"/),
  ]);
  expect(await probabilities(file("run"), narrow)).toEqual(await probabilities(file("narrow"), narrow));

  const [used, misspelt] = await Promise.all([
    fit(whole, "run", 3, "--resume", "--ignore", "user"),
    fit(whole, "other", 1, "--ignore", "outcom"),
  ]);
  expect([used.code, misspelt.code]).toEqual([2, 2]);
  expect(used.stderr).toMatch(/cannot resume: features.user.type is "id" in the checkpoint and "ignore" now/);
  expect(misspelt.stderr).toMatch(
    /a column to ignore is "outcom", but no column has that name; did you mean "outcome"/,
  );
});

test("a further feature can be ignored, and its column stays", async () => {
  const again = { column: "user", type: "ignore" };
  const { schema, features } = await open(saved("label,user\n1,a\n"), { features: { again } });
  expect(schema.features.map(({ name }) => name)).toEqual(["user"]);
  expect(features.again).toEqual(again);
});
