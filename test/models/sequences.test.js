// Sequence models from end to end. torch.test.js has their numbers, and the tests of export and serving take them too.
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { Predictor } from "../../dist/index.js";
import { fit, resume, scores, stateOf } from "../checkpoint/support.js";
import { read, saved } from "../data/support.js";
import { sharedScratch } from "../export/support.js";
import { range, seeded } from "../native/support.js";
import { summaryOf } from "../report/support.js";

const file = sharedScratch();

/** A row is a click if its item is among those seen, which only a model that compares the two can tell. */
function rowsCsv(count, seed) {
  const { below, pick } = seeded(seed);
  const lines = range(count).map(() => {
    const seen = range(below(6)).map(() => below(12));
    const item = seen.length > 0 && below(2) ? pick(seen) : below(12);
    const tags = range(below(3)).map(() => `t${below(5)}`);
    const lists = [seen.map((one) => `i${one}`), seen.map((one) => `s${one % 4}`), tags].map((list) => list.join("|"));
    return [Number(seen.includes(item)), `i${item}`, `s${item % 4}`, ...lists].join();
  });
  return `click,item,shelf,seen,places,tags\n${lines.join("\n")}\n`;
}

const [data, unseen] = [file("train.csv", rowsCsv(1500, 1)), file("unseen.csv", rowsCsv(300, 2))];

function configOf(model, more = {}) {
  return {
    data: { train: data, label: "click" },
    model: { embedding_dim: 8, hidden: [32], ...model },
    optimizer: { dense: { lr: 0.01 }, sparse: { lr: 0.3 } },
    train: { batch_size: 25, steps: 8 },
    ...more,
  };
}

let learned;
beforeAll(async () => {
  const config = configOf({ type: "din" }, { train: { batch_size: 25, epochs: 3 } });
  learned = await fit({ ...config, data: { ...config.data, eval: unseen } }, file("din"));
});

test("din finds the sequences, their tables and their candidates, and learns what a mean cannot show", () => {
  expect(learned.said).toContain('sequence of up to 50 ids, with the candidate "item": seen');
  expect(learned.said).toContain('parallel to "seen", with the candidate "shelf": places');
  expect(learned.said).toContain("list of ids: tags");
  expect(learned.eval.auc).toBeGreaterThan(0.97);
  const [{ columns }] = summaryOf(file("din")).importance;
  const increases = Object.fromEntries(columns.map(({ name, increase }) => [name, increase]));
  expect(Math.min(increases.seen, increases.item)).toBeGreaterThan(0.2);
  expect(Math.abs(increases.tags)).toBeLessThan(0.05);
});

test("a parallel list of another length is refused in a request, and a missing one is not", async () => {
  const predictor = await Predictor.open(file("din"));
  onTestFinished(() => predictor.close());
  const instance = { item: "i1", seen: ["i1", "i2"] };
  await expect(predictor.predict({ instances: [instance, { ...instance, places: ["s1"] }] })).rejects.toThrow(
    /instance 1, column "places": .*"seen".*; give it one id for each/,
  );
  await expect(predictor.predict({ instances: [instance] })).resolves.toBeDefined();
});

const LISTS = "label,item,seen,places\n1,1,1|2|3|4,5|6|7|8\n0,2,,\n1,3,2|3,\n";
const PARALLEL = { seen: { type: "sequence", max_length: 3 }, places: { type: "sequence", parallel_to: "Seen" } };

test("parallel sequences keep their last ids", async () => {
  const { rows } = await read(saved(LISTS), { features: PARALLEL });
  expect(rows.map(({ seen, places }) => `${seen} and ${places}`)).toEqual(["2,3,4 and 6,7,8", " and ", "2,3 and "]);
});

test("a parallel list of another length is a bad row", async () => {
  await expect(read(saved(`${LISTS}0,4,1|2|3|4,5|6|7|8|9\n`), { features: PARALLEL })).rejects.toThrow(
    /line 5, column 4 \("places"\): .*"seen".*features.places.parallel_to = false/,
  );
});

test.each([
  [{ places: { type: "sequence", parallel_to: "sean" } }, /parallel_to is "sean".*did you mean "seen"/],
  [{ places: { ...PARALLEL.places, max_length: 2 } }, /places.max_length differs from that of "seen"/],
  [{ seen: { type: "sequence", parallel_to: "places" } }, /"places", which is itself parallel to "Seen"/],
  [{ seen: { type: "sequence", candidate: "places" } }, /candidate is "places", which is no feature with ids/],
  [{ places: { type: "ids", pooling: "attention" } }, /"attention", which needs a sequence/],
])("the features %j are refused", async (features, message) => {
  await expect(read(saved(LISTS), { features: { ...PARALLEL, ...features } })).rejects.toThrow(message);
});

test("bst resumes to the same bits under dropout, with its tables in memory or on disk", async () => {
  const config = configOf({ type: "bst", dropout: 0.2, sequence_layers: 2 });
  await fit(config, file("whole"));
  const onDisk = { ...config, embedding: { cache_mode: "ssd", memory_mb: 1 } };
  await fit(onDisk, file("stopped"), { stopAt: 3 });
  await resume(onDisk, file("stopped"));
  expect(await stateOf(file("stopped"))).toEqual(await stateOf(file("whole")));
});

test("a model of the user's own reads a sequence in order", async () => {
  const model = {
    build: (ops, inputs) => ops.linear("logit", ops.pool(inputs.sequence("Seen"), "last"), inputs.outputWidth),
  };
  const config = configOf({}, { features: { seen: { type: "sequence" } } });
  await fit(config, file("own"), { model });
  const rows = [
    ["i1", "i2"],
    ["i3", "i4", "i2"],
    ["i2", "i1"],
  ].map((seen) => ({ seen, item: null, shelf: null, places: [], tags: [] }));
  const [first, sameLast, otherLast] = await scores(file("own"), rows);
  expect(sameLast).toBe(first);
  expect(otherLast).not.toBe(first);

  const unpooled = { build: (ops, inputs) => ops.linear("logit", inputs.sequence("seen"), 1) };
  await expect(fit(config, file("unpooled"), { model: unpooled })).rejects.toThrow(/each position of "seen".*ops.pool/);
});

test("din says how to get a sequence where there is none", async () => {
  const config = { data: { train: file("flat.csv", "click,item\n1,a\n0,b\n") }, model: { type: "din" } };
  await expect(fit(config, file("flat"))).rejects.toThrow(/din needs a sequence.*data.user/);
});
