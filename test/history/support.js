// A shop's log with its tables, and the histories that its rows should get, worked out with filters.
import { designModel } from "../../dist/config/design.js";
import { mergeConfigs } from "../../dist/config/read.js";
import { openKnownData, openNewData, schemaInputs } from "../../dist/data/dataset.js";
import { schemaOfFiles } from "../../dist/data/fill/filled-columns.js";
import { fillerOf } from "../../dist/data/fill/filler.js";
import { trainingDataOf } from "../../dist/data/infer/training-data.js";
import { emptyBatch } from "../../dist/data/loader/batch.js";
import { Batcher } from "../../dist/data/loader/batcher.js";
import { Encoder } from "../../dist/features/encoder.js";
import { SideTables } from "../../dist/features/joins/side-tables.js";
import { tableUses } from "../../dist/features/schema.js";
import { loadKernels } from "../../dist/native/load.js";
import { hashed } from "../data/support.js";
import { range, seeded } from "../native/support.js";
import { scratch } from "../support/run.js";

export const kernels = loadKernels({ threads: 1 });
export const LENGTH = 6;
export const FIRST_TIME = 1_700_000_000_000;
/** The items from this one on are in no table. */
const LISTED_ITEMS = 36;
const MISSING = Number(hashed(""));

/** The shelf is in the log, the maker and the tags are in the items' table, and the country in the makers'. */
const ATTRIBUTES = {
  item: (item) => item,
  shelf: (item) => item % 5,
  maker: (item) => (item < LISTED_ITEMS ? item % 9 : MISSING),
  tags: (item) => (item < LISTED_ITEMS && item % 7 > 0 ? 100 + (item % 7) : MISSING),
  country: (item) => (item < LISTED_ITEMS ? (item % 9) % 4 : MISSING),
};

export const csvOf = (rows) =>
  [Object.keys(rows[0]), ...rows.map(Object.values)]
    .map((cells) => `${cells.map((cell) => (Array.isArray(cell) ? cell.join("|") : cell))}\n`)
    .join("");

/** In no order. Times are milliseconds apart, and many are equal. */
export function randomLog(count, seed, from = FIRST_TIME) {
  const random = seeded(seed);
  return range(count).map(() => {
    const [user, item] = [random.below(20) ? random.below(12) : "", random.below(40)];
    return {
      user,
      item,
      time: from + random.below(100),
      shelf: item % 5,
      tab: random.below(3),
      click: random.below(2),
    };
  });
}

/** By feature: the ids that a row should get from a log. */
export function expectedHistories(row, log, length = LENGTH) {
  const earlier = log.filter(({ user, time }) => user !== "" && user === row.user && time < row.time);
  const lists = [
    ["history", earlier],
    ["positive_history", earlier.filter(({ click }) => click)],
  ].flatMap(([suffix, events]) => {
    const distinct = [...new Map(events.map((event) => [`${event.time} ${event.item}`, event])).values()];
    const latest = distinct.sort((a, b) => a.time - b.time || a.item - b.item).slice(-length);
    return Object.entries(ATTRIBUTES).map(([name, of]) => [`${name}_${suffix}`, latest.map(({ item }) => of(item))]);
  });
  return Object.fromEntries(lists);
}

/** A scratch folder with the tables. `configOf` gives the config that trains on some files. */
export function shop() {
  const { folder, file } = scratch();
  const tagsOf = (item) => (item % 7 > 0 ? [100 + (item % 7), 200].slice(0, 1 + (item % 2)) : []);
  const items = range(LISTED_ITEMS).map((item) => ({ item, maker: item % 9, tags: tagsOf(item) }));
  const makers = range(9).map((maker) => ({ maker, country: maker % 4 }));
  const base = {
    data: {
      user: "user",
      item: "item",
      timestamp: "time",
      join: [{ file: file("items.csv", csvOf(items)) }, { file: file("makers.csv", csvOf(makers)) }],
    },
    features: Object.fromEntries(["shelf", "tab", "maker", "country"].map((name) => [name, { type: "id" }])),
    history: { length: LENGTH },
    model: { type: "widedeep", hidden: [8], embedding_dim: 4 },
    optimizer: { dense: { lr: 0.02 } },
    train: { epochs: 1, batch_size: 30 },
  };
  return {
    folder,
    file,
    logFile: (name, rows) => file(name, csvOf(rows)),
    configOf: (train, more = {}) => mergeConfigs(base, { data: { train } }, more),
  };
}

/** The schema, features and side tables that training would start with. */
export async function designOf(config) {
  const files = await openNewData([config.data.train], config, () => {});
  const sideTables = await SideTables.open(config.data.join, files[0], config.features, { kernels, log() {} });
  return designModel(config, { ...trainingDataOf(files, kernels), sideTables });
}

/** For each row of a file, by feature, the ids that the encoder gives the model's histories. */
export async function encodedHistories({ schema, assets }, path) {
  const files = await openKnownData([path], schema, undefined, () => {});
  const job = { schema, inputs: schemaInputs(files, schema, "predict"), batchSize: 2 ** 12, badRows: "error" };
  const encoder = new Encoder(schema, kernels, fillerOf(schema, assets, kernels, schemaOfFiles(schema, files)));
  const [batcher, batch] = [new Batcher(job, encoder, kernels, () => {}), emptyBatch()];
  await batcher.next(batch);
  await batcher.close();
  const ids = new BigUint64Array(batch.ids.buffer, 0, batch.ids.length >> 1);
  const idsAt = (bag) => Array.from(ids.subarray(batch.offsets[bag], batch.offsets[bag + 1]), Number);
  return range(batch.rows).map((row) =>
    Object.fromEntries(
      tableUses(schema).flatMap(({ name }, at) =>
        name.endsWith("_history") ? [[name, idsAt(at * batch.rows + row)]] : [],
      ),
    ),
  );
}
