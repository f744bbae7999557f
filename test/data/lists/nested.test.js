// Nested fields, in JSON Lines, CSV, requests and a program's rows.
import { expect, test } from "vitest";
import { hashed, lines, open, RAW, range, read, refusal, saved } from "../support.js";
import { bodyValues, fileValues, jsonlOf, objectValues, schemaOf } from "./support.js";

const ROWS = [
  { user: null, seen: [] },
  {
    user: { country: "de", device: { os: "ios" } },
    seen: [{ item: 1, shop: "a" }, { item: 2 }, { shop: "b", item: 3 }],
  },
  { user: { country: "fr" }, seen: [{ item: 4, shop: "a" }] },
];
const FEATURES = { "seen.item": { type: "sequence" }, "seen.shop": { type: "sequence" } };
const [MISSING, A, B] = ["", "a", "b"].map(hashed);
const EXPECTED = [
  { "user.country": MISSING, "user.device.os": MISSING, "seen.item": [], "seen.shop": [] },
  {
    "user.country": hashed("de"),
    "user.device.os": hashed("ios"),
    "seen.item": [1n, 2n, 3n],
    "seen.shop": [A, MISSING, B],
  },
  { "user.country": hashed("fr"), "user.device.os": MISSING, "seen.item": [4n], "seen.shop": [A] },
];

test("the members of objects are columns, and those of a list of objects are parallel lists", async () => {
  const schema = await schemaOf(jsonlOf(ROWS), FEATURES);
  expect(schema.header).toEqual(["label", "user.country", "user.device.os", "seen.item", "seen.shop"]);
  expect(await fileValues(jsonlOf(ROWS), schema)).toEqual(EXPECTED);
  const warnings = [];
  expect(bodyValues({ instances: ROWS }, schema, (line) => warnings.push(line))).toEqual(EXPECTED);
  expect(await objectValues({ instances: ROWS }, schema)).toEqual(EXPECTED);
  expect(warnings).toEqual([]);
});

test("dotted names are the same columns", async () => {
  const schema = await schemaOf(jsonlOf(ROWS), FEATURES);
  const dotted = { "user.country": "de", user: { "device.os": "ios" }, "seen.item": [1, 2, 3], "seen.shop": "a||b" };
  const csv = saved("user.country,user.device.os,seen.item,seen.shop\nde,ios,1|2|3,a||b\n");
  for (const rows of [await fileValues(csv, schema), bodyValues({ instances: [dotted] }, schema)])
    expect(rows).toEqual([EXPECTED[1]]);
});

test("objects in the cells of a CSV file are taken apart too, as pandas and JSON write them", async () => {
  const csv = saved(
    lines([
      "label,user,seen",
      "0,,[]",
      `1,"{'country': 'de', 'device': {'os': np.str_('ios')}}","[{'item': 1, 'shop': 'a'} {'item': 2, 'shop': None}\n {'item': 3, 'shop': 'b'}]"`,
      '0,"{""country"": ""fr"", ""device"": null}","[{""item"": 4, ""shop"": ""a""}]"',
    ]),
  );
  for (const schema of [await schemaOf(jsonlOf(ROWS), FEATURES), await schemaOf(csv, FEATURES)])
    expect(await fileValues(csv, schema)).toEqual(EXPECTED);
});

test("a request's context and its instances can each give part of an object", async () => {
  const schema = await schemaOf(jsonlOf(ROWS.map(({ user }) => ({ user }))));
  const request = { context: { user: { country: "de" } }, instances: [{ user: { device: { os: "ios" } } }] };
  for (const rows of [bodyValues(request, schema), await objectValues(request, schema)])
    expect(rows).toEqual([{ "user.country": hashed("de"), "user.device.os": hashed("ios") }]);
});

test("a misspelt member of a request's object gets a warning", async () => {
  const warnings = [];
  const instances = [{ user: { contry: "de", device: { os: "ios" } } }];
  bodyValues({ instances }, await schemaOf(jsonlOf(ROWS)), (line) => warnings.push(line));
  expect(warnings).toEqual([expect.stringMatching(/"user.contry".*did you mean "user.country"/)]);
});

test("a program's rows may nest, and so may the label", async () => {
  const rows = range(2, (at) => ({ outcome: { click: at }, user: { age: 30 + at } }));
  const config = { data: { label: "outcome.click" }, features: { "user.age": RAW } };
  expect((await read(rows, config)).rows).toEqual(range(2, (at) => ({ "outcome.click": at, "user.age": 30 + at })));
});

test("an object is a weighted list if its keys vary, or if the config says so", async () => {
  const rows = range(30, (at) => ({
    stats: { views: at / 2, likes: 1 },
    tags: { [`t${at % 7}`]: 0.5, [`u${at % 3}`]: 1 },
  }));
  const names = async (features) => (await schemaOf(jsonlOf(rows), features)).columns.map(({ name }) => name);
  expect(await names()).toEqual(["stats.views", "stats.likes", "tags"]);
  expect(await names({ stats: { weighted: true } })).toEqual(["stats", "tags"]);
  expect(await names({ stats: { type: "ignore" } })).toEqual(["tags"]);
});

test("an object where one value is expected is refused with its place", async () => {
  const { schema } = await open(jsonlOf([{ user: "u1" }, { user: "u2" }]));
  expect(await refusal(fileValues(jsonlOf([{ user: { id: 1 } }]), schema))).toMatch(/line 1, column "user".*an object/);
});
