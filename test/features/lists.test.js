// Weighted ids, vectors and text as features. Each is trained beside a model that gets the same from plainer columns.
import { expect, test } from "vitest";
import { train } from "../../dist/index.js";
import { lines, range } from "../data/support.js";
import { seeded } from "../native/support.js";
import { post, startServer, workshop } from "../serve/support.js";
import { probabilities } from "../support/run.js";

const shop = workshop();
const random = seeded(3);
const WORDS = ["Red", "blue", "GREEN", "shoe", "hat", "größe", "sale", "new", "old", "big", "wool", "silk"];

const ROWS = range(240, () => {
  const tags = Object.fromEntries(range(1 + random.below(3), () => [`t${random.below(12)}`, 1 + random.below(3)]));
  const vector = [...random.quarters(3)].map((value, at) => (value + 0.125) * 10 ** at);
  const words = range(2 + random.below(4), () => random.pick(WORDS));
  return { click: Number(vector[0] + (tags.t1 ?? 0) + random.below(2) > 0.5), tags, vector, words };
});

const fileOf = (columnsOf) =>
  shop.path(lines(ROWS.map((row) => JSON.stringify({ click: row.click, ...columnsOf(row) }))));

async function trained(data, features, more) {
  const out = shop.path();
  const config = {
    data: { train: data, label: "click" },
    features,
    model: { type: "deepfm", hidden: [8], embedding_dim: 4 },
    optimizer: { dense: { lr: 0.02 }, sparse: { lr: 0.1 } },
    train: { epochs: 2, batch_size: 40, holdout: 0 },
    ...more,
  };
  await train(config, { out, threads: 1 });
  return { out, scores: await probabilities(out, data, { threads: 1 }) };
}

function expectSame(scores, expected, tolerance) {
  expect(Math.max(...expected) - Math.min(...expected)).toBeGreaterThan(0.05);
  expect(scores).toHaveLength(expected.length);
  expect(Math.max(...scores.map((score, at) => Math.abs(score - expected[at])))).toBeLessThan(tolerance);
}

const DENSE_MODEL = { model: { type: "dcnv2", hidden: [8], embedding_dim: 4 } };

test.each(["sum", "mean"])("a weight of 3 trains as three copies of the id do, pooled by %s", async (pooling) => {
  const repeated = ({ tags }) => ({ tags: Object.entries(tags).flatMap(([id, weight]) => Array(weight).fill(id)) });
  const weighted = await trained(
    fileOf(({ tags }) => ({ tags })),
    { tags: { pooling } },
  );
  expectSame(weighted.scores, (await trained(fileOf(repeated), { tags: { pooling } })).scores, 1e-5);
});

test("a vector trains as its elements do in standardized columns", async () => {
  const whole = await trained(
    fileOf(({ vector }) => ({ vector })),
    {},
    DENSE_MODEL,
  );
  // The last column stands for the flag of a missing vector.
  const apart = fileOf(({ vector: [a, b, c] }) => ({ a, b, c, d: 0 }));
  const features = Object.fromEntries([..."abcd"].map((name) => [name, { transform: "standardize" }]));
  expectSame(whole.scores, (await trained(apart, features, DENSE_MODEL)).scores, 1e-4);
});

test("for a model that takes only ids, a vector trains as weights on its positions do", async () => {
  const scale = { means: [0, 1, 2], deviations: [1, 10, 100] };
  const whole = await trained(
    fileOf(({ vector }) => ({ x: vector })),
    { x: scale },
  );
  const pairs = ({ vector }) => ({
    x: vector.map((value, at) => [at, (value - scale.means[at]) / scale.deviations[at]]),
  });
  expectSame(whole.scores, (await trained(fileOf(pairs), { x: { weighted: true } })).scores, 1e-5);
});

test("text trains as a list of its words and pairs of words does", async () => {
  const text = await trained(
    fileOf(({ words }) => ({ title: `${words.join(" ")}!` })),
    {},
  );
  const terms = (row) => {
    const words = row.words.map((word) => word.toLowerCase().replace("öß", "oss"));
    return { title: [...words, ...words.slice(1).map((word, at) => `${words[at]} ${word}`)] };
  };
  expectSame(text.scores, (await trained(fileOf(terms), {})).scores, 1e-6);
});

test.each(["deepfm", "dcnv2"])("%s gives one score from its run, its export and HTTP", async (type) => {
  const columnsOf = ({ tags, vector, words }) => ({
    user: { tags, taste: words.length === 2 ? null : vector },
    title: words.join(" "),
  });
  const data = fileOf(columnsOf);
  const { out, scores } = await trained(data, {}, { model: { type, hidden: [8], embedding_dim: 4 } });
  const exported = await shop.publish(out);
  expectSame(await probabilities(exported, data, { threads: 1 }), scores, 1e-6);
  const server = await startServer(exported);
  expectSame((await post(server, { instances: ROWS.map(columnsOf) })).predictions, scores, 1e-6);
  expect(server.said).toEqual([]);
});
