import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mergeConfigs } from "../../dist/config/read.js";
import { readConfig } from "../../dist/index.js";
import { fit, refusal, resume, stateOf } from "../checkpoint/support.js";
import { callsOn } from "../cluster/support.js";
import { expectClose, range, seeded } from "../native/support.js";
import { GENRES, ITEMS, listsOf, walks, workspace } from "./logs.js";

const FAST = { optimizer: { dense: { lr: 0.01 }, sparse: { lr: 0.01 } } };
const shareOf = (flags) => flags.filter(Boolean).length / flags.length;

const TYPES = ["sasrec", "dssm"];

/** With everything that draws random numbers, and held-out events that are learned at the end. */
function noisyRun(type, more = {}) {
  const space = workspace(walks(), { model: { type, dropout: 0.2 }, train: { holdout: 0.1, learn_holdout: true } });
  return { ...space, config: mergeConfigs(space.config, { data: { join: [{ file: space.csv(GENRES) }] } }, more) };
}

describe.each(TYPES)("%s", (type) => {
  test("learns which item follows which", async () => {
    const events = walks({ users: 150 });
    const { file, config } = workspace(events, { ...FAST, model: { type }, train: { epochs: 6 } });
    await fit(config, file("run"));
    const lists = await listsOf(file("run"), undefined, 1);
    const next = range(150).map((user) => (events.findLast((event) => event.user === user).item + 1) % ITEMS);
    expect(shareOf(lists.map(([item], user) => item === next[user]))).toBeGreaterThan(0.8);
  });

  test("never trains on a held-out event", async () => {
    // Each user ends on an item of its own, which could be found only by having been trained on.
    const events = range(40).flatMap((user) =>
      [user % 5, 5 + user, 100 + user].map((item, time) => ({ user, item, time })),
    );
    const { file, config } = workspace(events, { ...FAST, model: { type }, train: { epochs: 12, holdout: 0.5 } });
    expect((await fit(config, file("held"))).eval).toMatchObject({ rows: 40, recall_at_10: 0 });
  });

  test("ends with the same bits wherever it is stopped, on a first day and a second", async () => {
    const { file, csv, config } = noisyRun(type, { checkpoint: { delta_every_steps: 3 } });
    const secondDay = { data: { train: csv(walks({ users: 70, seed: 2, from: 100 })) } };
    const { steps } = await fit(config, file("whole"));
    const firstDay = await stateOf(file("whole"));
    const last = (await resume(secondDay, file("whole"))).steps;

    await fit(config, file("stopped"), { stopAt: 1 });
    for (const stopAt of [5, steps - 1, undefined]) await resume({}, file("stopped"), { stopAt });
    expect(await stateOf(file("stopped"))).toEqual(firstDay);
    for (const stopAt of [steps + 1, last - 1, undefined]) await resume(secondDay, file("stopped"), { stopAt });
    expect(await stateOf(file("stopped"))).toEqual(await stateOf(file("whole")));
  });

  test("has the same bits with its tables and its events on disk, and from its saved config", async () => {
    const { file, config } = noisyRun(type);
    await fit(config, file("memory"));
    const placement = { embedding: { cache_mode: "ssd", memory_mb: 1 }, history: { memory_mb: 0.01 } };
    await fit(mergeConfigs(await readConfig(join(file("memory"), "config.toml")), placement), file("disk"));
    expect(await stateOf(file("disk"))).toEqual(await stateOf(file("memory")));
  });

  test("recommends an item that only the item table has", async () => {
    const random = seeded(3);
    const events = range(600).map((time) => ({ user: time % 80, item: 4 * random.below(14) + (time % 4), time }));
    const { file, csv, config } = workspace(events, { ...FAST, model: { type }, train: { epochs: 4 } });
    await fit(mergeConfigs(config, { data: { join: [{ file: csv(GENRES) }] } }), file("run"));
    // Items 56 to 59 have no events, and a user takes only those of one genre.
    const firstNew = (await listsOf(file("run"), undefined, 16)).map((list) => list.find((item) => item >= 56));
    expect(shareOf(firstNew.map((item, user) => item === 56 + (user % 4)))).toBeGreaterThan(0.9);
  });
});

test("both models learn on 3 ranks what they learn on one", { tags: ["slow"] }, async (context) => {
  const sgd = { name: "sgd", lr: 0.001 };
  const settings = {
    data: { shuffle_rows: 0 },
    train: { epochs: 1 },
    optimizer: { dense: sgd, sparse: { ...sgd, lr: 1e-4 } },
    embedding: { access_threshold: 2 },
  };
  const runs = TYPES.map((type) => ({ type, ...noisyRun(type, settings) }));
  const calls = runs.map(({ type, file, config }) => [type, ["train", config, { out: file("three") }]]);
  const [trained] = await callsOn(context, 3, Object.fromEntries(calls));
  for (const { type, file, config } of runs) {
    const alone = await fit(config, file("one"));
    expect(trained[type], type).toMatchObject({ steps: alone.steps, rows: alone.rows, table_rows: alone.table_rows });
    const [one, three] = await Promise.all(["one", "three"].map((run) => stateOf(file(run))));
    const floats = ({ dense, tables }) => {
      const embeddings = Object.keys(one.tables.item).flatMap((id) => tables.item[id].weights ?? []);
      return new Float32Array(Int32Array.from([...Object.values(dense).flat(), ...embeddings]).buffer);
    };
    expectClose(floats(three), floats(one), 1e-4);
  }
});

test("without times, it learns what a user's items have in common", async () => {
  const random = seeded(4);
  const events = range(500).map((row) => ({ user: row % 100, item: 4 * random.below(15) + (row % 4) }));
  const { file, config } = workspace(events, { ...FAST, train: { epochs: 5 } });
  expect((await fit(config, file("run"))).said).toMatch(/Training dssm/);
  const lists = await listsOf(file("run"), undefined, 5);
  expect(shareOf(lists.flatMap((list, user) => list.map((item) => item % 4 === user % 4)))).toBeGreaterThan(0.9);
});

test("dssm follows the context, and learns only from rows that pass the rule, by their weight", async () => {
  const random = seeded(5);
  const events = range(1200).map((time) => {
    const [device, kind] = [random.below(2), random.below(3)];
    // Of a device's three kinds of item, one is disliked and one hardly counts.
    const [stars, weight] = [kind === 0 ? 1 : 5, kind === 1 ? 0.01 : 1];
    return {
      user: time % 400,
      item: 30 * device + 10 * kind + random.below(10),
      time,
      device: `d${device}`,
      stars,
      weight,
    };
  });
  const { file, config } = workspace(events, {
    ...FAST,
    data: { label: "stars>=4", weight: "weight" },
    model: { type: "dssm", item_features: [] },
    train: { epochs: 5 },
  });
  await fit(config, file("run"));
  const users = range(20).map((user) => ({ user, device: `d${user % 2}` }));
  const kinds = (await listsOf(file("run"), users, 3)).map((list) => list.map((item) => Math.floor(item / 10)));
  expect(shareOf(kinds.flatMap((list, user) => list.map((kind) => kind === 3 * (user % 2) + 2)))).toBeGreaterThan(0.7);
});

test("an item that later days lack is evicted, although negatives are drawn from the catalogue", async () => {
  const { file, csv, config } = workspace(walks(), { embedding: { eviction_threshold: 50, evict_every_steps: 1 } });
  expect((await fit(config, file("run"))).table_rows).toBe(ITEMS);
  const later = walks({ from: 100 }).map(({ user, item, time }) => ({
    user: 100 + user,
    item: 100 + (item % 20),
    time,
  }));
  expect((await resume({ data: { train: csv(later) } }, file("run"))).table_rows).toBe(20);
});

test("with no settings, it tries both models, and its saved config trains the chosen one again", async () => {
  const { file, config } = workspace(walks({ users: 25 }));
  const { said } = await fit({ data: config.data, model: { embedding_dim: 8 } }, file("chosen"));
  expect(said).toMatch(/Trial: sasrec.*\nTrial: dssm.*\n(Trial: .*\n)+Chose \w+ of width 8/);
  expect((await fit(await readConfig(join(file("chosen"), "config.toml")), file("again"))).said).not.toMatch(/Trial/);
  expect(await stateOf(file("again"))).toEqual(await stateOf(file("chosen")));
});

test.each([
  [
    { data: { timestamp: undefined }, model: { type: "sasrec" } },
    /sasrec learns from the order of events; name their time/,
  ],
  [{ data: { user: undefined }, model: { type: "dssm" } }, /dssm recommends items to users; name their columns/],
  [{ data: { label: "stars" }, model: { type: "dssm" } }, /"stars" does not have two values; .* such as "stars>=4"/],
  [{ data: { label: ["stars>1", "stars>2"] }, model: { type: "dssm" } }, /there are 2 labels/],
  [{ history: { length: 0 }, model: { type: "sasrec" } }, /history.length is 0; raise it/],
])("refuses %j", async ({ data, ...rest }, message) => {
  const { file, config } = workspace(walks().map((event) => ({ ...event, stars: 1 + (event.item % 5) })));
  const wrong = { ...mergeConfigs(config, rest), data: { ...config.data, ...data } };
  await expect(fit(wrong, file("run"))).rejects.toMatchObject(refusal(message));
});

test("refuses a log in which no event follows another", async () => {
  const { file, config } = workspace(range(50).map((user) => ({ user, item: user % 7, time: user })));
  await expect(fit(mergeConfigs(config, { model: { type: "sasrec" } }), file("run"))).rejects.toMatchObject(
    refusal(/no user has two events.*dssm/),
  );
});

test("a small later day gets few epochs, unless the call asks for more", async () => {
  const { file, csv, config } = workspace(walks(), { model: { type: "dssm" }, train: { epochs: 6 } });
  await fit(config, file("run"));
  const [second, third] = [100, 200].map((from) => walks({ users: 8, from }));
  expect((await resume({ data: { train: csv(second) } }, file("run"))).rows).toBe(2 * second.length);
  expect((await resume({ data: { train: csv(third) }, train: { epochs: 3 } }, file("run"))).rows).toBe(
    3 * third.length,
  );
});

test("a number that differs among a user's events is no feature, unless the config names it", async () => {
  const events = walks().map((event, row) => ({ ...event, stars: 0.5 * (row % 7), age: 20.5 + event.user }));
  const { file, config } = workspace(events, { model: { type: "dssm" }, train: { epochs: 1 } });
  const { said } = await fit(config, file("plain"));
  expect(said).toMatch(/ignored, as it may be an outcome.*: stars$/m);
  expect(said).toMatch(/query tower, number.*: age$/m);
  const named = await fit(mergeConfigs(config, { features: { stars: { type: "number" } } }), file("named"));
  expect(named.said).toMatch(/query tower, number.*stars/);
});

test("a day of first events is saved, and is not called nothing new", async () => {
  const { file, csv, config } = workspace(walks({ users: 10 }), { model: { type: "sasrec" } });
  await fit(config, file("run"));
  const day = range(2).map((user) => ({ user: 100 + user, item: 1, time: 100 }));
  const { said, recommender } = await resume({ data: { train: csv(day) } }, file("run"));
  expect(said).toMatch(/The new events are saved, but gave no step/);
  expect(recommender.users).toBe(12);
});

test("data without a label trains a recommender, even if a ranker gives it its embeddings", async () => {
  const events = walks({ users: 10 });
  const { file, csv, config } = workspace(events);
  const clicks = csv(events.map((event, row) => ({ ...event, click: row % 2 })));
  const train = { epochs: 1 };
  await fit({ data: { ...config.data, train: clicks }, model: { embedding_dim: 64 }, train }, file("ranker"));
  const { said } = await fit({ data: config.data, train, checkpoint: { warm_start: file("ranker") } }, file("run"));
  expect(said).toMatch(/Training sasrec/);
});
