// Training and scoring on days of NumPy arrays.
import { cpSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { localSource } from "../../dist/data/formats/local-file.js";
import { toCounts } from "../../dist/data/formats/npy/counts.js";
import { npyParts, openNpy } from "../../dist/data/formats/npy/npy.js";
import { openNpz } from "../../dist/data/formats/npy/npz.js";
import { npzParts } from "../../dist/data/formats/npy/npz-write.js";
import { criteoNpy } from "../../dist/datasets/criteo/criteo-npy.js";
import { multihot } from "../../dist/datasets/criteo/multihot.js";
import { evaluate, inspect, predict, train } from "../../dist/index.js";
import { logOfCount } from "../../dist/native/scan/numbers.js";
import { expectClose, range, seeded } from "../native/support.js";
import { probabilities, scratch, sharedPath } from "../support/run.js";
import { criteoRows, readNpy, refusal, SAMPLE_TABLES, SMALL_MODEL, tsv, valuesOf } from "./support.js";

async function workspace(rows = 2500) {
  const { file } = scratch();
  const text = file("rows.tsv", tsv(criteoRows(rows)));
  await criteoNpy(text, file("days"));
  const fit = async (out, data, more = {}, options = {}) => {
    await train({ ...SMALL_MODEL, ...more, data }, { out: file(out), ...options });
    return file(out);
  };
  const save = (part, values, columns) =>
    file(`days/day_0_${part}.npy`, Buffer.concat(npyParts(values, [rows, columns])));
  return { file, text, days: file("days"), fit, save };
}

test.for(["dlrm", "widedeep"])(
  "a %s model of Criteo's text scores NumPy's day of it the same",
  async (type, context) => {
    const [text, out] = [sharedPath(context, "formats/text/rows.tsv"), scratch().file("run")];
    await train(
      { model: { type, embedding_dim: 4, hidden: [8] }, train: SMALL_MODEL.train, data: { train: text } },
      { out },
    );
    const expected = await probabilities(out, text);
    for (const path of ["npy", "npy/day_0_labels.npy", "npy/day_0_*.npy"])
      expectClose(await probabilities(out, sharedPath(context, "formats").concat("/", path)), expected, 1e-6);
  },
);

test("a count comes back exactly, also from a logarithm that is a unit off", () => {
  const counts = Float32Array.from(range(100_003), (at) => at - 2);
  for (const error of [-1, 0, 1]) {
    const bits = new Int32Array(counts.map(logOfCount).buffer).map((word) => Math.max(0, word + error));
    expectClose(toCounts(new Float32Array(bits.buffer)), counts);
  }
  const others = Float32Array.of(0.25, 1234.5, 3e9);
  expectClose(toCounts(others.map(logOfCount)), others, 1e-5);
  expect([...toCounts(Int32Array.of(-1, 7))]).toEqual([-1, 7]);
});

test("a day trains the model that its text does, and resumes within a block", async () => {
  const { text, days, fit } = await workspace();
  const inOrder = await Promise.all([text, days].map((data, at) => fit(`run-${at}`, { train: data, shuffle_rows: 0 })));
  expect(await probabilities(inOrder[1], text)).toEqual(await probabilities(inOrder[0], text));

  const [data, steps] = [{ train: days, shuffle_rows: 700 }, (steps) => ({ train: { steps, batch_size: 200 } })];
  await fit("resumed", data, steps(7));
  const [resumed, whole] = [
    await fit("resumed", data, steps(20), { resume: true }),
    await fit("whole", data, steps(20)),
  ];
  expect(await probabilities(resumed, days)).toEqual(await probabilities(whole, days));
});

test("ids expanded while reading give the model that the archives give", { tags: ["slow"] }, async () => {
  const { file, days, fit } = await workspace(1100);
  const tables = file("tables.bin");
  await multihot(days, file("multi"), { ...SAMPLE_TABLES, scratch: tables, copyLabelsAndDense: true });
  const stored = await fit("stored", { train: file("multi") });
  const expanded = await fit("expanded", { train: days, multi_hot_tables: tables });
  const expected = await probabilities(stored, file("multi"));
  expect(await probabilities(expanded, days)).toEqual(expected);
  expect(await probabilities(expanded, file("multi"))).toEqual(expected);
  expect(await probabilities(stored, days, { config: { data: { multi_hot_tables: tables } } })).toEqual(expected);
  expect(await evaluate(expanded, days)).toEqual(await evaluate(stored, file("multi")));
  expect(await probabilities(stored, days)).not.toEqual(expected);

  cpSync(file("multi/day_0_sparse_multi_hot.npz"), file("days/day_0_sparse_multi_hot.npz"));
  const typeOf = async (path) => (await inspect(path)).columns.at(-1).type;
  expect([await typeOf(days), await typeOf(file("days/day_0_sparse.npy"))]).toEqual(["ids", "id"]);
  const oneHot = await fit("one-hot", { train: file("days/day_0_sparse.npy") });
  await expect(probabilities(oneHot, days)).rejects.toMatchObject(refusal(/"C1" has 3 ids in each row/));
});

test("arrays of other types score the same, and a day needs no labels to be scored", async () => {
  const { file, days, fit, save } = await workspace(300);
  const model = await fit("run", { train: days });
  const expected = await probabilities(model, days);
  const [ids, dense] = ["sparse", "dense"].map((part) => readNpy(file(`days/day_0_${part}.npy`)));
  save("dense", Float64Array.from(dense), 13);
  for (const other of [
    BigInt64Array.from(ids, BigInt),
    Uint32Array.from(ids),
    BigUint64Array.from(ids, (id) => BigInt(id >>> 0)),
  ]) {
    save("sparse", other, 26);
    expect(await probabilities(model, days)).toEqual(expected);
  }
  rmSync(file("days/day_0_labels.npy"));
  for await (const { kept } of predict(model, days, { keep: ["I1"] }))
    expect(kept.get("I1").slice(0, 5)).toEqual(criteoRows(5).map((cells) => cells[1] || "0"));
  await expect(fit("other", { train: days })).rejects.toMatchObject(refusal(/has no labels; .*day_N_labels.npy/));
});

test("a bad row is named or skipped, and arrays that disagree are refused", async () => {
  const { file, days, fit, save } = await workspace(1500);
  const model = await fit("run", { train: days });
  save("labels", readNpy(file("days/day_0_labels.npy")).with(1200, 7), 1);
  await expect(evaluate(model, days)).rejects.toMatchObject(
    refusal(/day_0_labels.npy, row 1201 \("label"\): the label is "7"/),
  );
  save("dense", readNpy(file("days/day_0_dense.npy")).with(13 * 5 + 2, Number.POSITIVE_INFINITY), 13);
  // An infinite count is missing, so only the label's row is bad.
  expect((await evaluate(model, days, { config: { data: { bad_rows: "skip" } } })).rows).toBe(1499);
  file("days/day_0_labels.npy", Buffer.concat(npyParts(new Int32Array(9))));
  await expect(evaluate(model, days)).rejects.toMatchObject(refusal(/has 1,500 rows, but .*labels.npy has 9 rows/));
  truncateSync(file("days/day_0_sparse.npy"), 1000);
  await expect(evaluate(model, days)).rejects.toMatchObject(refusal(/sparse.npy: it is cut off in row 9 of/));
  const stray = file("scores.npy", Buffer.concat(npyParts(new Int32Array(9))));
  await expect(evaluate(model, stray)).rejects.toMatchObject(refusal(/name the files day_N_labels.npy/));
});

test("damaged arrays and archives are read or refused, and never crash", async () => {
  const [path, random] = [scratch().file("damaged"), seeded(5)];
  const parts = npyParts(random.words(12), [4, 3]);
  const sound = [Buffer.concat(parts), Buffer.concat(npzParts(Object.entries({ 0: parts, 1: parts })))];
  const outcomes = { read: 0, refused: 0 };
  for (const turn of range(1500)) {
    let bytes = Buffer.from(sound[turn % 2]);
    for (const _ of range(1 + random.below(3)))
      bytes[random.below(bytes.length)] = random.pick([0, 0xff, 0x39, 0x2c, random.below(256)]);
    if (random.below(6) === 0) bytes = bytes.subarray(0, random.below(bytes.length));
    writeFileSync(path, bytes);
    try {
      const arrays = turn % 2 ? [...(await openNpz(localSource(path))).values()] : [openNpy(path)];
      const values = arrays.map((array) => Buffer.from(valuesOf(array).buffer));
      // An archive has checksums, so what it gives is right.
      if (turn % 2 && values.some((one) => !one.equals(parts[1]))) throw new Error(`wrong values in turn ${turn}`);
      outcomes.read++;
    } catch (error) {
      if (error.name !== "InputError") throw error;
      outcomes.refused++;
    }
  }
  expect(Math.min(outcomes.read, outcomes.refused)).toBeGreaterThan(100);
});
