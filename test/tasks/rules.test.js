// Labels that are comparisons, against the same labels worked out beforehand.
import { expect, test } from "vitest";
import { evaluate, train } from "../../dist/index.js";
import { fit, siteTable } from "./support.js";

const EVENTS = ["view", "cart", "purchase"];
const draw = (site, uniform) => [1 + Math.floor(uniform() * (2 + site / 2)), EVENTS[Math.floor(uniform() * 3)]];
const raw = siteTable("rating,event", draw, { rows: 300 });
const SHORT = { train: { epochs: 2, batch_size: 64 } };
const ignoring = (...names) => Object.fromEntries(names.map((name) => [name, { type: "ignore" }]));

test.each([
  [{ "rating>=4": ([rating]) => rating >= 4 }, ["event"]],
  [{ "Rating < 2.5": ([rating]) => rating < 2.5, "rating!=3.0": ([rating]) => rating !== 3 }, ["event"]],
  [{ "event=cart": ([, event]) => event === "cart", "event != 'view'": ([, event]) => event !== "view" }, ["rating"]],
  [{ "rating=>4": ([rating]) => rating >= 4, "event<>view": ([, event]) => event !== "view" }, []],
  [{ rating: ([rating]) => rating, "rating>2": ([rating]) => rating > 2 }, ["event"]],
])("the rules %o train and are measured as columns of their outcomes are", async (rules, unused) => {
  const plainNames = Object.keys(rules).map((_, at) => `y${at}`);
  const outcomes = (site, uniform) => {
    const row = draw(site, uniform);
    return Object.values(rules).map((rule) => Number(rule(row)));
  };
  const plain = await fit(siteTable(plainNames.join(), outcomes, { rows: 300 }), {
    ...SHORT,
    data: { label: plainNames },
  });
  const ruled = await fit(raw, { ...SHORT, data: { label: Object.keys(rules) }, features: ignoring(...unused) });
  const predictions = async (run) => {
    const { probabilities, values } = await run.bySite();
    return [...probabilities.values(), ...values.values()];
  };
  expect(await predictions(ruled)).toEqual(await predictions(plain));
  const [expected, { tasks }] = [await evaluate(plain.out, [plain.data]), await evaluate(ruled.out, [ruled.data])];
  expect(Object.keys(tasks)).toEqual(Object.keys(rules));
  expect(Object.values(tasks)).toEqual(Object.values(expected.tasks));
});

test("a rule can follow another, and is remembered on resuming", async () => {
  const labels = { "rating>=3": {}, "rating>=5": { after: "rating>=3" } };
  const { out, said, steps } = await fit(raw, { ...SHORT, labels });
  expect(said).toContain('only after "rating>=3"');
  const resumed = await train({ labels, train: { epochs: 3 } }, { out, resume: true, threads: 1 });
  expect(resumed.steps).toBeGreaterThan(steps);
});

test("a rule that holds in no row is warned of", async () => {
  const { said } = await fit(raw, { ...SHORT, data: { label: "event==Purchase" } });
  expect(said).toMatch(/"event==Purchase" holds in no sampled row; "event" has values such as .*purchase/);
});

test.each([
  [{ data: { label: "ratng>=4" } }, /line 1: the column of the rule "ratng>=4" is "ratng", but no column.*"rating"/],
  [{ data: { label: "rating>=high" } }, /compares by size with "high", which is not a number/],
  [{ data: { label: "event>=4" } }, /line 2.*"event".*which is not a number/],
  [{ labels: { "rating>=4": { type: "regression" } } }, /type does not apply to a rule/],
  [{ data: { label: ["event", "event==cart"] } }, /would read "event" in two ways/],
  [{ data: { label: "rating>=4" }, features: { rating: { type: "id" } } }, /"rating" is the label/],
])("the config %j is refused", async (config, message) => {
  await expect(fit(raw, { ...SHORT, ...config })).rejects.toThrow(message);
});
