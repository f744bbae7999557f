// Which histories a model gets, and which lists share the item's table.
import { expect, test } from "vitest";
import { listsHoldIds } from "../../dist/features/sequences/same-ids.js";
import { hashed, refusal } from "../data/support.js";
import { range, seeded } from "../native/support.js";
import { designOf, randomLog, shop } from "./support.js";

function design(more, log = randomLog(200, 1)) {
  const { logFile, configOf } = shop();
  return designOf(configOf(logFile("log.csv", log), more));
}

const sequencesOf = ({ schema }) =>
  schema.features
    .filter(({ kind }) => kind === "sequence")
    .map(({ name, table, maxLength, parallelTo }) => [name, table, maxLength, parallelTo]);

test("each list shares the table of its column, and can be changed or left out", async () => {
  const config = {
    history: { attributes: ["Country"] },
    features: {
      item: { table: "goods" },
      item_history: { max_length: 9 },
      country_positive_history: { type: "ignore" },
    },
  };
  const designed = await design(config);
  expect(sequencesOf(designed)).toEqual([
    ["item_history", "goods", 9, undefined],
    ["country_history", "country", 9, "item_history"],
    ["item_positive_history", "goods", 6, undefined],
  ]);
  expect((await design({ ...config, features: designed.features })).schema).toEqual(designed.schema);
  expect(sequencesOf(await design({ history: { length: 0 } }))).toEqual([]);
});

test("a label that is a number gives no positive history", async () => {
  const log = randomLog(200, 1).map((row, at) => ({ ...row, click: at / 7 }));
  const names = sequencesOf(await design({ history: { attributes: [] } }, log)).map(([name]) => name);
  expect(names).toEqual(["item_history"]);
});

test.each([
  [{ history: { label: "tab" } }, /history.label is "tab", which is not a binary label/],
  [{ history: { attributes: ["contry"] } }, /history.attributes is "contry", but no column.*country/],
  [{ history: { attributes: ["user"] } }, /"user", which is not an id that could describe an item/],
  [
    { features: { itme_history: { type: "ignore" } } },
    /itme_history names neither a column nor a history of this model.*item_history/,
  ],
  [{ features: { item_history: { type: "number" } } }, /"item_history" is the name of a history/],
  [{ features: { user: { type: "number" } } }, /`data.user` is "user", which must be a single id/],
  [{ data: { user: "item" } }, /`data.user` and `data.item` both name "item"/],
  [{ data: { user: "click" } }, /`data.user` is "click", which is the label/],
])("%j is refused", async (config, message) => {
  expect(await refusal(design(config))).toMatch(message);
});

test("a list shares the item's table by its values, whatever its name", async () => {
  const random = seeded(5);
  const listOf = (below) => range(3).map(() => random.below(below));
  const log = randomLog(200, 1).map((row) => ({ ...row, x: listOf(40), item_ids: listOf(6) }));
  const { schema } = await design({ history: { length: 0 } }, log);
  expect(schema.features.filter(({ name }) => ["x", "item_ids"].includes(name))).toMatchObject([
    { name: "x", kind: "sequence", table: "item", candidate: "item" },
    { name: "item_ids", kind: "list", table: "item_ids" },
  ]);
});

test("ids are told from other numberings, also where a sample holds few of them", () => {
  const random = seeded(6);
  const skewed = (count, size, spell = BigInt) =>
    range(count).map(() => spell(Math.floor(size ** (random.below(1e6) / 1e6))));
  const even = (count, size, spell = BigInt) => range(count).map(() => spell(random.below(size)));
  const text = (id) => hashed(`sku-${id}`);
  expect(listsHoldIds(skewed(9000, 1e6), skewed(3000, 1e6))).toBe(true);
  expect(listsHoldIds(even(9000, 1e6, text), even(3000, 1e6, text))).toBe(true);
  expect(listsHoldIds(even(9000, 50), skewed(3000, 1e6))).toBe(false);
  expect(listsHoldIds(even(9000, 30_000), even(3000, 5000))).toBe(false);
  expect(listsHoldIds(even(9000, 100), even(3000, 100, text))).toBe(false);
});
