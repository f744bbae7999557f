import { readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { convert } from "../../dist/index.js";
import { recloom, sharedPath } from "../support/run.js";
import { config, plainConfig } from "./clicks.js";
import { alter, cutShort, fit, refusal, stateOf, workspace } from "./support.js";

const PARTS = ["embedding", "LazyAdam_momentum", "LazyAdam_velocity"];

function pack(values, size, write) {
  const bytes = Buffer.alloc(size * values.length);
  for (const [at, value] of values.entries()) bytes[write](value, size * at);
  return bytes;
}
const int64s = (values) => pack(values.map(BigInt), 8, "writeBigInt64LE");
const floats = (values) => pack(values, 4, "writeFloatLE");
const words = (values) => pack(values, 4, "writeInt32LE");

/** Every value of a row, and of its slots, follows from one number. */
const rowOf = (first, part) => [0, 1, 2, 3].map((column) => first + part + column / 8);

function writeTable(file, folder, rows) {
  file(`${folder}/key/slice.data`, int64s(rows.map(([key]) => key)));
  file(`${folder}/key/slice.attribute`, int64s([rows.length, 8]));
  for (const [at, part] of PARTS.entries()) {
    file(`${folder}/${part}/slice.data`, floats(rows.flatMap(([, first]) => rowOf(first, at))));
    file(`${folder}/${part}/slice.attribute`, int64s([rows.length, 4, 4]));
  }
}

const LATEST = [
  [7n, 40],
  [-5n, 20],
  [2n ** 63n - 1n, 30],
  [1000n, 50],
];

function recsdkSaves() {
  const space = workspace();
  writeTable(space.file, "saves/sparse-model-5/goods", [[99n, 1]]);
  writeTable(space.file, "saves/sparse-model-10/goods", [[7n, 10], ...LATEST.slice(1, 3)]);
  writeTable(space.file, "saves/delta-sparse-model-12/goods", [LATEST[0], LATEST[3]]);
  return { ...space, saves: space.file("saves") };
}

test("a run's rows and slots are written in RecSDK's layout", async () => {
  const { data, out, file } = workspace(1000, { users: 400 });
  await fit(config(data, { checkpoint: { every_steps: 30, delta_every_steps: 10 } }), out);
  const { code, stdout } = await recloom(["convert", out, file("recsdk"), "--checkpoint", "40", "--json"]);
  const folder = file("recsdk/sparse-model-40");
  expect([code, JSON.parse(stdout).path]).toEqual([0, folder]);
  expect(statSync(folder).mode).toBe(statSync(file("recsdk")).mode);
  const { tables } = await stateOf(out, 40);
  expect(readdirSync(folder).sort()).toEqual(Object.keys(tables).sort());
  for (const [name, table] of Object.entries(tables)) {
    const read = (part, kind) => readFileSync(join(folder, name, part, `slice.${kind}`));
    const keyBytes = read("key", "data");
    const keys = Array.from({ length: keyBytes.length / 8 }, (_, at) => String(keyBytes.readBigInt64LE(8 * at)));
    expect(keys.toSorted()).toEqual(
      Object.keys(table)
        .filter((id) => table[id].weights)
        .sort(),
    );
    expect(read("key", "attribute")).toEqual(int64s([keys.length, 8]));
    for (const [at, part] of PARTS.entries()) {
      const values = keys.flatMap((id) => [...table[id].weights, ...table[id].slots].slice(4 * at, 4 * at + 4));
      expect(read(part, "data").equals(words(values))).toBe(true);
      expect(read(part, "attribute")).toEqual(int64s([keys.length, 4, 4]));
    }
  }
  await expect(convert(out, file("recsdk"), { checkpoint: 40 })).rejects.toMatchObject(
    refusal(/sparse-model-40 exists/),
  );
});

test("RecSDK's latest base and its deltas become a checkpoint, which converts back", async () => {
  const { saves, file } = recsdkSaves();
  expect((await convert(saves, file("checkpoint"))).tables).toEqual([{ name: "goods", rows: 4, width: 4 }]);
  const state = await stateOf(file("checkpoint"));
  expect(state.step).toBe(12);
  for (const [key, first] of LATEST) {
    const { weights, slots } = state.tables.goods[key];
    expect(words([...weights, ...slots])).toEqual(floats([0, 1, 2].flatMap((part) => rowOf(first, part))));
  }
  await convert((await convert(file("checkpoint"), file("back"))).path, file("again"));
  expect(await stateOf(file("again"))).toEqual(state);
});

test("a warm start takes RecSDK's tables, as they are or converted", async () => {
  const { saves, data, file } = recsdkSaves();
  for (const [at, from] of [saves, (await convert(saves, file("checkpoint"))).path].entries()) {
    const more = {
      optimizer: { sparse: { lr: 0 } },
      train: { steps: 1 },
      checkpoint: { warm_start: { from, rename: { item: "goods" } } },
    };
    const { warm_start, out } = await fit(plainConfig(data, more), file(`run-${at}`));
    expect(warm_start.loaded).toEqual(["item"]);
    const { item } = (await stateOf(out)).tables;
    for (const [key, first] of LATEST) expect(words(item[key].weights)).toEqual(floats(rowOf(first, 0)));
  }
});

test.for([
  ["embedding/slice.data", cutShort, /embedding\/slice.data has 24 bytes, but slice.attribute promises 48/],
  ["key/slice.attribute", cutShort, /key\/slice.attribute is not the int64 values/],
  ["key/slice.data", () => int64s([1, 2, 1]), /has the key 1 twice/],
])("a damaged %s is named, and nothing is written", async ([name, change, message]) => {
  const { saves, folder, file } = recsdkSaves();
  alter(join(saves, "sparse-model-10/goods", name), change);
  await expect(convert(saves, file("checkpoint"))).rejects.toMatchObject(refusal(message));
  expect(readdirSync(folder).sort()).toEqual(["clicks.csv", "saves"]);
});

const uint32 = (value) => pack([value], 4, "writeUInt32LE");

/** As RecSDK's SSD engine saves one file: its records in the order written, and the live ones' keys in any order. */
function writeSsdFile(file, stem, step, records) {
  const bytesOf = ([, first]) => Buffer.concat([int64s([12]), floats([0, 1, 2].flatMap((part) => rowOf(first, part)))]);
  const entries = records.flatMap(([key], at) =>
    key === undefined ? [] : Buffer.concat([int64s([key]), uint32(56 * at)]),
  );
  file(`${stem}.data.${step}`, Buffer.concat(records.map(bytesOf)));
  file(`${stem}.meta.${step}`, Buffer.concat(entries.reverse()));
}

function writeSsdList(file, folder, step, ids) {
  file(`${folder}/goods.meta.${step}`, Buffer.concat([uint32(5), Buffer.from("goods"), int64s([ids.length, ...ids])]));
}

const [RANK_0, RANK_1] = ["ssd_sparse_model_rank_0/goods", "ssd_data/ssd_sparse_model_rank_1/goods"];
const STALE = [undefined, 999];
const ON_SSD = [
  [2n, 100],
  [-8n, 110],
  [4n, 120],
  [3n, 130],
];

/** Two ranks, one of them with two disks. Key 1000 has moved to memory by the delta's step. */
function ssdSaves() {
  const space = recsdkSaves();
  const { file } = space;
  writeSsdList(file, RANK_0, 10, [7, 0, 8]);
  writeSsdFile(file, `${RANK_0}/0`, 10, [STALE, ON_SSD[0], [1000n, 1], STALE, ON_SSD[1]]);
  writeSsdFile(file, `ssd_data_2/${RANK_0}/7`, 10, [[4n, 2]]);
  writeSsdFile(file, `${RANK_0}/8`, 10, []);
  writeSsdList(file, RANK_0, 12, [9]);
  writeSsdFile(file, `${RANK_0}/delta-9`, 12, [STALE, ON_SSD[2], [7n, 3]]);
  writeSsdList(file, RANK_1, 10, [0]);
  writeSsdFile(file, `${RANK_1}/0`, 10, [ON_SSD[3]]);
  writeSsdList(file, RANK_1, 12, []);
  writeSsdList(file, RANK_1, 5, [0]);
  writeSsdFile(file, `${RANK_1}/0`, 5, [[77n, 4]]);
  return space;
}

test("the embeddings that RecSDK's ranks keep on SSD are read too, with their slots and deltas", async () => {
  const { saves, folder, data, file } = ssdSaves();
  const said = [];
  await convert(folder, file("checkpoint"), { log: (line) => said.push(line) });
  const { goods } = (await stateOf(file("checkpoint"))).tables;
  const expected = [...LATEST, ...ON_SSD];
  expect(Object.keys(goods).sort()).toEqual(expected.map(([key]) => String(key)).sort());
  expect(said.join("\n")).toMatch(/step 10: 5 embeddings from the SSD files of 2 ranks.*\n.*step 12: 2 emb/);
  expect(said.filter((line) => line.includes("has keys for"))).toEqual([
    expect.stringMatching(/0\.meta\.10 has keys for 3 of the 5 records/),
  ]);
  const warm_start = { from: saves, rename: { item: "goods" } };
  const more = { optimizer: { sparse: { lr: 0 } }, train: { steps: 1 }, checkpoint: { warm_start } };
  const { item } = (await stateOf((await fit(plainConfig(data, more), file("run"))).out)).tables;
  for (const [key, first] of expected) {
    const { weights, slots } = goods[key];
    expect(words([...weights, ...slots])).toEqual(floats([0, 1, 2].flatMap((part) => rowOf(first, part))));
    expect(item[key].weights).toEqual(weights);
  }

  rmSync(file(`${RANK_1}/goods.meta.10`));
  await convert(saves, file("partial"), { log: (line) => said.push(line) });
  expect(said.join("\n")).toMatch(/Warning: .* no SSD files of step 10 for the table "goods" from rank 1;/);
});

test("a link to an SSD that is not mounted is refused, and an archive beside it is passed over", async () => {
  const { saves, file } = ssdSaves();
  file("ssd_data.tar", "");
  symlinkSync(file("unmounted"), file("ssd_data_3"));
  await expect(convert(saves, file("checkpoint"))).rejects.toMatchObject(refusal(/ssd_data_3 \(ENOENT\).*mount it/));
});

test("a sample of RecSDK's SSD layout gives all its 100 embeddings", async (context) => {
  const { file } = workspace();
  const { tables } = await convert(sharedPath(context, "inputs/recsdk-ssd/saved"), file("start"));
  expect(tables).toEqual([{ name: "user", rows: 100, width: 4 }]);
});

test.for([
  ["0.data.10", (bytes) => bytes.subarray(0, -1), /0.data.10 ends before its record at byte 224/],
  ["0.data.10", (bytes) => bytes.fill(8, 56, 57), /record of 8 numbers at byte 56, .* width 4 and 2 slots/],
  ["0.meta.10", (bytes) => bytes.subarray(1), /0.meta.10 has 35 bytes/],
  ["0.meta.10", (bytes) => bytes.fill(255, 8, 12), /ends before its record at byte 4294967295/],
  ["0.meta.10", (bytes) => Buffer.concat([bytes, bytes]), /0.meta.10 has the key -8 twice/],
  ["goods.meta.10", cutShort, /is not the list of the files of the table "goods"/],
  ["goods.meta.10", (bytes) => bytes.fill(6, 17, 18), /lists 6.meta.10, which is not there/],
])("damage %# to an SSD file is named", async ([name, change, message]) => {
  const { saves, file } = ssdSaves();
  alter(file(`${RANK_0}/${name}`), change);
  await expect(convert(saves, file("checkpoint"))).rejects.toMatchObject(refusal(message));
});

test("options that would do nothing are refused", async () => {
  const { file } = workspace();
  writeTable(file, "tables/user", LATEST);
  const attempt = (options) => expect(convert(file("tables"), file("start"), options)).rejects;
  await attempt({ checkpoint: 3 }).toMatchObject(refusal(/`checkpoint` does not choose/));
  await attempt({ config: { train: { seed: 1 } } }).toMatchObject(refusal(/only those of embedding/));
});

test("tables do not become a folder with a file's name", async () => {
  const { data, out, file, saves, folder } = recsdkSaves();
  await fit(plainConfig(data), out);
  const before = readdirSync(folder);
  for (const input of [out, saves]) {
    for (const name of ["x.csv", "x.Parquet", "x.jsonl.gz", "x.toml"])
      await expect(convert(input, file(name))).rejects.toMatchObject(
        refusal(/become a folder, and .* is a file's name/),
      );
  }
  expect(readdirSync(folder)).toEqual(before);
});
