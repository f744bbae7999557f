// With train.learn_holdout, a random share that was held out is learned at the end.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fit, resume, stateOf } from "../checkpoint/support.js";
import { scratch } from "../support/run.js";
import { SMALL, table } from "./support.js";

const ROWS = 400;
/** Every row has a user of its own. */
const day = (seed) =>
  table(
    "user,item,click",
    ROWS,
    (uniform, row) => `u${seed}_${row},i${row % 10},${Number(uniform() < (row % 2 ? 0.2 : 0.8))}`,
    seed,
  );

function setUp() {
  const { file } = scratch();
  const data = { train: file("day-1.csv", day(1)), label: "click" };
  const config = (train) => ({
    data,
    features: { user: { type: "id" }, item_rate: { type: "rate", columns: ["item"] } },
    model: { type: "dcn", ...SMALL },
    schedule: { decay: "linear", decay_steps: 20 },
    train: { epochs: 2, batch_size: 32, holdout: 0.2, learn_holdout: true, ...train },
  });
  return { file, config };
}

const users = ({ tables }) => tables.find(({ name }) => name === "user").rows;

test("the figures are from before the rows are learned, and rates count every row once", async () => {
  const { file, config } = setUp();
  const learned = await fit(config(), file("learned"));
  const kept = await fit(config({ learn_holdout: undefined }), file("kept"));
  // The held-out rows get one epoch, and the others two.
  expect(learned).toMatchObject({ rows: 2 * ROWS - kept.eval.rows, eval_source: "holdout", eval: kept.eval });
  expect([users(learned), users(kept)]).toEqual([ROWS, ROWS - kept.eval.rows]);
  expect((await stateOf(file("learned"), "best")).step).toBe(learned.steps);

  const history = readFileSync(file("learned/metrics.jsonl"), "utf8").trim().split("\n");
  const ratios = history.map((line) => JSON.parse(line)).map(({ dense_lr, sparse_lr }) => dense_lr / sparse_lr);
  expect(ratios.at(-1) / ratios[0]).toBeCloseTo(0.1);

  await fit(config({ holdout: 0 }), file("all"));
  const counts = async (run) =>
    Object.values((await stateOf(file(run))).tables.item_rate).map(({ weights }) => weights);
  expect((await counts("learned")).sort()).toEqual((await counts("all")).sort());

  await resume({ train: { learn_holdout: true } }, file("kept"));
  expect(await stateOf(file("kept"))).toEqual(await stateOf(file("learned")));
});

test("early stopping says so if the rows that it would go by have been learned", async () => {
  const { file, config } = setUp();
  await fit(config(), file("run"));
  const more = (epochs) => resume({ train: { epochs, early_stopping: 2 } }, file("run"));
  expect((await more(2)).said).not.toContain("Warning");
  expect((await more(3)).said).toContain("Warning: train.early_stopping has no held-out rows left");
});

test("a run that is stopped before or among them ends with the same bits, and so does its next day", async () => {
  const { file, config } = setUp();
  const whole = await fit(config(), file("whole"));
  const before = 2 * Math.ceil((ROWS - whole.eval.rows) / 32);
  for (const stopAt of [before, before + 1, whole.steps - 1])
    expect((await resume(config(), file("parts"), { stopAt })).steps).toBe(stopAt);
  const next = { data: { train: [file("day-1.csv"), file("day-2.csv", day(2))] } };
  for (const run of ["whole", "parts"]) expect(users(await resume(next, file(run)))).toBe(2 * ROWS);
  expect(await stateOf(file("parts"))).toEqual(await stateOf(file("whole")));
});
