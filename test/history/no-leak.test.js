// What each row gets from the log: strictly earlier events, and nothing else.
import { expect, test } from "vitest";
import { openNewData } from "../../dist/data/dataset.js";
import { collectEvents } from "../../dist/data/history/collect-events.js";
import { range, seeded } from "../native/support.js";
import { designOf, encodedHistories, expectedHistories, FIRST_TIME, kernels, randomLog, shop } from "./support.js";

/** Designs a model from one log. The function that it returns gives the histories of any log's rows under that model. */
async function historiesUnder(log, more) {
  const { folder, logFile, configOf } = shop();
  const config = configOf(logFile("log.csv", log), more);
  const { schema, assets } = await designOf(config);
  return async (rows, parts = [rows]) => {
    const files = await openNewData(
      parts.map((part, at) => logFile(`part${at}.csv`, part)),
      config,
      () => {},
    );
    const options = { assets, keep: 1, badRows: "error", memoryBytes: 2 ** 20, folder, kernels };
    const all = new Map([...assets, ...(await collectEvents(files, schema, options))]);
    return encodedHistories({ schema, assets: all }, logFile("rows.csv", rows));
  };
}

test("each row gets its user's latest earlier items and their attributes, whatever the order of rows and files", async () => {
  const log = randomLog(300, 1);
  const historiesOf = await historiesUnder(log);
  const expected = log.map((row) => expectedHistories(row, log));
  expect(await historiesOf(log)).toEqual(expected);
  expect(await historiesOf(log, [log.slice(100).reverse(), log.slice(0, 100)])).toEqual(expected);
});

test("changing any row that is not earlier, or a row's own label, leaves its histories as they were", async () => {
  const log = randomLog(200, 2);
  const historiesOf = await historiesUnder(log);
  const before = await historiesOf(log);
  for (const seed of range(8)) {
    const random = seeded(seed);
    const cut = FIRST_TIME + 20 + random.below(60);
    const others = randomLog(log.length, 100 + seed, cut);
    // Rows at the cut keep their user and time, and change in all else. Later ones become any rows from the cut on.
    const changed = log.map((row, at) => {
      if (row.time < cut) return row;
      return row.time > cut ? others[at] : { ...others[at], user: row.user, time: cut, click: 1 - row.click };
    });
    const after = await historiesOf(changed);
    const upToCut = (histories) => histories.filter((_, at) => log[at].time <= cut);
    expect(upToCut(after)).toEqual(upToCut(before));
    expect(after).not.toEqual(before);
  }
});

test.each([
  ["positions from 0", (time) => time],
  ["microseconds", (time) => FIRST_TIME * 1000 + time],
  ["fractions of a second", (time) => `1700000000.${String(time).padStart(3, "0")}`],
  ["ISO 8601", (time) => new Date(FIRST_TIME + time).toISOString()],
])("times can be %s", async (_, spell) => {
  const log = randomLog(150, 3, 0);
  const spelled = log.map((row) => ({ ...row, time: spell(row.time) }));
  const historiesOf = await historiesUnder(spelled);
  expect(await historiesOf(spelled)).toEqual(log.map((row) => expectedHistories(row, log)));
});

test("histories need neither the user nor the item as a feature", async () => {
  const log = randomLog(150, 4);
  const historiesOf = await historiesUnder(log, { features: { user: { type: "ignore" }, item: { type: "ignore" } } });
  expect(await historiesOf(log)).toEqual(log.map((row) => expectedHistories(row, log)));
});
