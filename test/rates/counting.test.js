// What rates count, and what a training row gets of it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { openCheckpoint } from "../../dist/checkpoint/open.js";
import { fit, refusal, resume } from "../checkpoint/support.js";
import { expectClose, range } from "../native/support.js";
import { expectedTotals, keysOf, RATES, randomLog, savedCounts, watchInputs, workshop } from "./support.js";

const SMALL_WINDOW = { data: { shuffle_rows: 50 } };

test("each row is counted once, whatever the epochs, the schedule, clipping, admission and precision", async () => {
  const { file, logFiles, configOf } = workshop();
  const log = randomLog(200, 1);
  const config = configOf(logFiles("log", log), SMALL_WINDOW, {
    train: { clip_norm: 0.01, loss_scale: 64 },
    schedule: { warmup_steps: 5 },
    optimizer: { sparse: { name: "adam", weight_decay: 0.1 } },
    embedding: { access_threshold: 4, precision: "bf16" },
  });
  await fit(config, file("run"));
  expect(await savedCounts(file("run"))).toEqual(expectedTotals(log));
});

test("rows held out for being the latest are counted when they are learned", async () => {
  const { file, logFile, configOf } = workshop();
  const log = randomLog(200, 1).map((row) => ({ ...row, time: 1_700_000_000 + row.row }));
  await fit(configOf(logFile("log.csv", log), { data: { timestamp: "time" }, train: { holdout: 0.2 } }), file("run"));
  expect(await savedCounts(file("run"))).toEqual(expectedTotals(log));
});

test("a table over its cap keeps its most common ids, with all their counts", async () => {
  const { file, logFile, configOf } = workshop();
  const log = randomLog(300, 1, 5000).map((row) => (row.row % 2 ? row : { ...row, user: row.row % 6 }));
  await fit(configOf(logFile("log.csv", log), { embedding: { tables: { by_user: { max_rows: 40 } } } }), file("run"));
  const [{ by_user: saved }, { by_user: expected }] = [await savedCounts(file("run")), expectedTotals(log)];
  expect(Object.keys(saved).length).toBeLessThanOrEqual(40);
  for (const [key] of [0, 2, 4].map((user) => keysOf({ user }, ["user"]))) expect(saved[key]).toEqual(expected[key]);
});

test("a row keeps its fold, and gets the counts of the other folds", async () => {
  const { file, logFiles, configOf } = workshop();
  const log = randomLog(200, 2);
  const epochs = await watchInputs(() =>
    fit(configOf(logFiles("log", log), SMALL_WINDOW, { train: { batch_size: 70 } }), file("run")),
  );
  const folds = epochs[0].map(({ fold }) => fold);
  expect(new Set(folds).size).toBe(7);
  const byFold = range(7).map((fold) => expectedTotals(log.filter(({ row }) => folds[row] !== fold)));
  const expected = log.map((row) =>
    Object.entries(RATES).flatMap(([name, columns]) =>
      [0, 1].map((at) =>
        keysOf(row, columns).reduce((n, key) => n + (byFold[folds[row.row]][name][key]?.[at] ?? 0), 0),
      ),
    ),
  );
  for (const epoch of epochs.slice(1))
    expectClose(
      epoch.flatMap(({ counts }) => counts),
      expected.flat().map((count) => (7 / 6) * count),
      1e-6,
    );
});

test("equal files give their rows other folds, on the same day or the next, however they are read", async () => {
  const { file, logFile, configOf } = workshop();
  const log = randomLog(60, 1);
  const copy = (day) =>
    logFile(
      `${day}.csv`,
      log.map((row) => ({ ...row, row: 60 * day + row.row })),
    );
  const config = configOf([copy(0), copy(1)], { train: { epochs: 1, batch_size: 120 } });
  const foldsOf = async (training) => (await watchInputs(training))[0].flat().map(({ fold }) => fold);
  const first = await foldsOf(() => fit(config, file("run")));
  const next = await foldsOf(() => resume({ data: { train: copy(2) } }, file("run")));
  for (const other of [first.slice(60), next])
    expect(other.filter((fold, at) => fold === first[at]).length).toBeLessThan(20);
  const sorted = { ...config, data: { ...config.data, sorted: true, shuffle_rows: 50 } };
  expect(await foldsOf(() => fit(sorted, file("sorted")))).toEqual(first);
});

test("changing a row's label never changes what that row is trained with", async () => {
  const { file, logFiles, configOf } = workshop();
  const log = randomLog(80, 3, 3).map((row) => ({ ...row, spent: row.row / 7 }));
  const labels = {
    data: { label: ["click", "spent"] },
    labels: { spent: { mean: 5, deviation: 3 } },
    train: { epochs: 2, batch_size: 40 },
  };
  const inputsOf = (rows) =>
    watchInputs(() => fit(configOf(logFiles("log", rows), SMALL_WINDOW, labels), file("run"), { overwrite: true }));
  const before = await inputsOf(log);
  const property = fc.asyncProperty(fc.nat(79), fc.double({ min: -20, max: 20, noNaN: true }), async (at, spent) => {
    const after = await inputsOf(log.with(at, { ...log[at], click: 1 - log[at].click, spent }));
    expect(after.map((epoch) => epoch[at].counts)).toEqual(before.map((epoch) => epoch[at].counts));
    expect(after[1].map(({ counts }) => counts)).not.toEqual(before[1].map(({ counts }) => counts));
  });
  await fc.assert(property, { seed: 1, numRuns: 4 });
});

test("every kind of label is counted by its weight, and becomes a shrunk rate", async () => {
  const { file, logFile, configOf } = workshop();
  // Of the ten classes, each is more common than the next.
  const genres = range(10).flatMap((genre) => Array(12 - genre).fill(genre));
  const log = randomLog(2 * genres.length, 4).map((row, at) => ({
    ...row,
    click: at % 5 ? row.click : "",
    shown: 1 + (at % 4),
    sales: Number(at % 3 === 0),
    spent: at === 7 ? 900 : at % 11,
    genre: `g${genres[at % genres.length]}`,
    weight: 1 + 2 * (at % 2),
  }));
  const config = configOf(logFile("log.csv", log), {
    data: { label: ["click", "sales", "spent", "genre"], weight: "weight" },
    labels: { sales: { out_of: "shown" }, spent: { mean: 5, deviation: 4, loss: "huber" } },
    train: { epochs: 2 },
  });
  const [first, last] = await watchInputs(() => fit(config, file("run")));
  const countsOf = ({ click, sales, shown, spent, genre, weight }) =>
    [
      ...(click === "" ? [0, 0] : [click, 1 - click]),
      ...[sales, shown - sales, Math.min(10, (spent - 5) / 4), 1],
      ...range(8).map((at) => Number(at === Math.min(7, genre.slice(1)))),
    ].map((count) => (count * weight) / 2);
  const [saved, expected] = [await savedCounts(file("run"), 14), expectedTotals(log, countsOf)];
  for (const name of Object.keys(RATES))
    for (const key of Object.keys(expected[name])) expectClose(saved[name][key], expected[name][key], 1e-5);

  const [click, sales, , { logPriors }] = (await openCheckpoint(file("run"))).model.tasks;
  const total = (values) => values.reduce((a, b) => a + b);
  const shares = [...logPriors.slice(0, 7).map(Math.exp), total(logPriors.slice(7).map(Math.exp))];
  const logOdds = (yes, no, { initialLogit = 0 }, rows) => {
    const rate = (yes + rows / (1 + Math.exp(-initialLogit))) / (yes + no + rows);
    return Math.log(rate / (1 - rate)) - initialLogit;
  };
  const numbersOf = ([a, b, c, d, spent, n, ...classes]) => [
    0.5 * Math.log(1 + (a + b + c + d + n + total(classes)) / 4),
    ...[2, 20].flatMap((rows) => [
      logOdds(a, b, click, rows),
      logOdds(c, d, sales, rows),
      spent / (n + rows),
      ...classes.map((count, at) => Math.log((count + rows * shares[at]) / (total(classes) + rows) / shares[at])),
    ]),
  ];
  for (const { counts, numbers } of last) {
    const byRate = range(3).map((rate) => numbersOf(counts.slice(14 * rate, 14 * rate + 14)));
    const byFigure = byRate[0].flatMap((_, figure) => byRate.map((one) => one[figure]));
    expectClose(numbers, byFigure, 1e-5);
  }
  const unknown = first.find(({ counts }) => counts.every((count) => count === 0));
  expect(unknown.numbers.every((number) => number === 0)).toBe(true);
});

test("a rate alone lets a model learn, in trials too, and a group can hold it", { tags: ["slow"] }, async () => {
  const { file, logFile, configOf } = workshop();
  const [train, unseen] = [logFile("log.csv", randomLog(600, 5)), logFile("unseen.csv", randomLog(300, 6))];
  const { data, features } = configOf(train, { data: { eval: unseen }, features: { row: { type: "ignore" } } });
  const model = { build: (ops, { group }) => ops.linear("logit", group("rates").dense, 1) };
  const config = { data, features: { ...features, row: { type: "ignore" } } };
  const grouped = { model: { type: "custom", groups: { rates: ["by_user"] } }, optimizer: { dense: { lr: 0.05 } } };
  const alone = await fit({ ...config, ...grouped, train: { epochs: 3, batch_size: 30 } }, file("alone"), { model });
  expect(alone.said).toContain("with 4 dense weights");
  expect(alone.eval.auc).toBeGreaterThan(0.7);
  expect((await fit(config, file("chosen"))).eval.auc).toBeGreaterThan(0.7);
  expect(Object.keys((await savedCounts(file("chosen"))).by_user)).toHaveLength(9);
});

const rate = (more) => ({ features: { x: { type: "rate", columns: ["user"], ...more } } });

test.each([
  [{ features: { x: { type: "rate" } } }, /features.x.columns is missing; list the features to count by/],
  [{ features: { x: { columns: ["user"] } } }, /features.x.columns has only one name; list the two or more/],
  [rate({ columns: ["usr"] }), /features.x.columns names "usr".*did you mean "user"/],
  [rate({ columns: ["click"] }), /names "click", which is no feature/],
  [rate({ columns: ["by_user"] }), /names "by_user", which is no feature with ids/],
  [rate({ dim: 4 }), /features.x.dim does not apply to a feature of type rate/],
  [{ features: { item: { table: "by_user" } } }, /the rate "by_user" has the name of the table of "item"/],
  [{ model: { deep_features: ["by_user"] } }, /names "by_user", which is no id feature/],
  [{ embedding: { tables: { by_user: { precision: "bf16" } } } }, /a rate's counts need float32/],
  ...["lr", "widedeep", "deepfm"].map((type) => [{ model: { type } }, /by_user is a rate.* only ids and buckets/]),
])("%j is refused", async (more, message) => {
  const { file, logFile, configOf } = workshop();
  const config = configOf(logFile("log.csv", randomLog(40, 1)), more);
  if (more.model?.type) config.model = more.model;
  await expect(fit(config, file("run"))).rejects.toMatchObject(refusal(message));
});
