import { readFileSync, rmSync } from "node:fs";
import { parquetReadObjects } from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { parquetWriteBuffer } from "hyparquet-writer";
import { describe, expect, test } from "vitest";
import { fit, resume, stateOf } from "../../checkpoint/support.js";
import { scratch } from "../../support/run.js";
import { hashed, lines, RAW, range, read, refusal } from "../support.js";
import { byN, deltaFiles, judgedRows, logName, tableRows } from "./support.js";

/** The table at a version. `advance` moves it to a later one. */
function tableAt(version) {
  const { file } = scratch();
  const inTable = (name, content) => file(`table/${name}`, content);
  const advance = (to) => deltaFiles(to).map(([name, bytes]) => inTable(name, bytes));
  advance(version);
  const commit = (at, ...actions) => inTable(logName(at), lines(actions.map((action) => JSON.stringify(action))));
  const actionsOf = (at) =>
    readFileSync(inTable(logName(at)), "utf8")
      .trim()
      .split("\n")
      .map(JSON.parse);
  const dropCommits = (before) => range(before, (at) => rmSync(inTable(logName(at))));
  return { table: file("table"), file, inTable, advance, commit, actionsOf, dropCommits };
}

/** deltalake gives a struct as an object, and recloom a column for each of its fields. */
const judged = (version) =>
  byN(judgedRows.delta[version]).map(({ user, ...row }) =>
    user === undefined ? row : { ...row, "user.age": user?.age ?? null },
  );
const rowsAt = async (path) => byN((await tableRows(path)).rows);

test.each(range(9))("version %i has the rows that deltalake reads", async (version) => {
  expect(await rowsAt(tableAt(version).table)).toEqual(judged(version));
});

test("a column that was added later is missing in the older files' rows", async () => {
  const config = { features: { n: RAW, price: RAW, tags: { type: "ids" }, "user.age": { type: "ignore" } } };
  const rows = byN((await read(tableAt(6).table, config)).rows);
  expect(rows[0]).toMatchObject({ n: 6, tags: [], country: [hashed("fr")] });
  expect(rows.at(-1)).toMatchObject({ n: 65, tags: [hashed("a"), hashed("b")], country: [hashed("")] });
});

test("a partition's folder, a glob and a shell's list of files give only live rows", async () => {
  const { inTable, advance } = tableAt(5);
  const inFrance = judged(5).filter(({ country }) => country === "fr");
  expect(await rowsAt(inTable("country=fr"))).toEqual(inFrance);
  expect(await rowsAt(inTable("**/*.parquet"))).toEqual(judged(5));
  const listed = advance(5).filter((path) => path.includes("country=fr/"));
  expect(await rowsAt(listed)).toEqual(inFrance);
  const dropped = (await Promise.all(listed.map((path) => tableRows(path)))).filter(
    ({ notices }) => notices.length > 0,
  );
  expect(dropped).toHaveLength(listed.length - 1);
  expect(dropped[0].notices[0]).toMatch(/^Warning: reading 1 file that version 5 of the Delta table .* does not list/);
});

describe("with its early commits cleaned up", () => {
  const KINDS = ["add", "metaData", "protocol"];

  /** The checkpoint's actions, which `replace` may store in another way. */
  async function cleaned() {
    const place = tableAt(7);
    place.dropCommits(6);
    const path = place.inTable(logName(5, "checkpoint.parquet"));
    const actions = await parquetReadObjects({
      file: new Uint8Array(readFileSync(path)).buffer,
      columns: KINDS,
      compressors,
    });
    const plain = JSON.parse(
      JSON.stringify(actions, (_, value) => (typeof value === "bigint" ? Number(value) : value)),
    );
    return { ...place, actions: plain, dropCheckpoint: () => rmSync(path) };
  }
  const asParquet = (actions) => {
    const columnData = KINDS.map((name) => ({
      name,
      type: "JSON",
      data: actions.map((action) => action[name] ?? null),
    }));
    return Buffer.from(parquetWriteBuffer({ columnData }));
  };

  test("it is read from its checkpoint, whatever _last_checkpoint says of an older one", async () => {
    const { table, inTable } = await cleaned();
    expect(await rowsAt(table)).toEqual(judged(7));
    inTable("_delta_log/_last_checkpoint", '{"version":2,"size":9}');
    expect(await rowsAt(table)).toEqual(judged(7));
    inTable("_delta_log/_last_checkpoint", '{"version":10,"size":9}');
    expect(await refusal(rowsAt(table))).toMatch(/neither a commit nor a checkpoint for version 8/);
  });

  test("a checkpoint in parts counts only if all are there", async () => {
    const { table, inTable, actions, dropCheckpoint } = await cleaned();
    const partName = (version, part) => logName(version, `checkpoint.000000000${part}.0000000002.parquet`);
    dropCheckpoint();
    inTable(partName(5, 1), asParquet(actions.filter((_, at) => at % 2 === 0)));
    expect(await refusal(rowsAt(table))).toMatch(/neither a commit nor a checkpoint for version 0/);
    inTable(partName(5, 2), asParquet(actions.filter((_, at) => at % 2 === 1)));
    inTable(partName(7, 2), asParquet([{}]));
    expect(await rowsAt(table)).toEqual(judged(7));
  });

  test("a checkpoint of the second kind has its files in sidecars", async () => {
    const { table, inTable, actions, dropCheckpoint } = await cleaned();
    dropCheckpoint();
    inTable("_delta_log/_sidecars/adds.parquet", asParquet(actions.filter(({ add }) => add)));
    const top = [
      { checkpointMetadata: { version: 5 } },
      { protocol: { minReaderVersion: 3, readerFeatures: ["v2Checkpoint"] } },
      actions.find(({ metaData }) => metaData),
      { sidecar: { path: "adds.parquet" } },
    ];
    inTable(
      logName(5, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"),
      lines(top.map((one) => JSON.stringify(one))),
    );
    expect(await rowsAt(table)).toEqual(judged(7));
  });
});

test("a feature that is not read, and a damaged log, are refused by name", async () => {
  const { table, inTable, commit, actionsOf } = tableAt(0);
  const [{ add }, { metaData }] = ["add", "metaData"].map((kind) => actionsOf(0).find((action) => action[kind]));
  const needing = (...readerFeatures) => ({ protocol: { minReaderVersion: 3, readerFeatures } });
  for (const [action, finding] of [
    [needing("timestampNtz", "deletionVectors"), /uses deletion vectors \(deletionVectors\), which/],
    [{ add: { ...add, deletionVector: { storageType: "u" } } }, /uses deletion vectors/],
    [{ metaData: { ...metaData, configuration: { "delta.columnMapping.mode": "name" } } }, /uses column mapping/],
    [needing("catalogManaged"), /uses the feature catalogManaged/],
    [{ protocol: { minReaderVersion: 4 } }, /uses version 4 of the protocol/],
    [{ add: { ...add, path: "gone.parquet" } }, /gone\.parquet is absent, but version 1/],
    [{ add: { ...add, path: "s3://other/a.parquet" } }, /shallow clone/],
    [{ add: {} }, /1\.json, line 1: the Delta log is damaged \(add\.path/],
  ]) {
    commit(1, action);
    expect(await refusal(rowsAt(table))).toMatch(finding);
  }
  inTable(logName(1), '{"add":{"pa');
  expect(await refusal(rowsAt(table))).toMatch(/1\.json, line 1: .*not JSON/);
  commit(1, ...actionsOf(0).flatMap(({ add }) => (add ? { remove: add } : [])));
  expect(await refusal(rowsAt(table))).toMatch(/no rows in version 1/);
});

test.each([
  ["Iceberg", "metadata/00001-9f0d.metadata.json"],
  ["Hudi", ".hoodie/hoodie.properties"],
])("%s's folders are refused, and a file from one is read with a warning", async (format, marker) => {
  const { folder, file } = scratch();
  file(`table/${marker}`, "{}");
  const part = file("table/data/day=1/part.csv", "n\n1\n");
  for (const path of [folder, file("table"), file("table/data"), file("table/data/*/*.csv")])
    expect(await refusal(rowsAt(path))).toMatch(`${format} table`);
  expect((await tableRows(part)).notices).toEqual([expect.stringMatching(`^Warning: .*${format} table`)]);
});

describe("a daily job", () => {
  const configOf = (train) => ({
    data: { train },
    model: { type: "lr" },
    features: { n: RAW },
    train: { epochs: 1, batch_size: 4 },
  });

  test("trains on each row once, through appends, compactions and deletes", async () => {
    const { table, file, advance, dropCommits } = tableAt(1);
    const day = (version) => advance(version) && resume(configOf(table), file("run"));
    expect((await day(1)).rows).toBe(45);
    expect(await day(2)).toMatchObject({ rows: 0, said: expect.stringMatching(/skipping 3 files into which/) });
    expect(await day(4)).toMatchObject({ rows: 15, said: expect.stringMatching(/from 3 earlier files/) });
    const { rows, said } = await day(6);
    expect([rows, said.match(/Warning: .*(Delta|dropped)/)]).toEqual([6, null]);
    dropCommits(6);
    expect((await resume(configOf(table), file("run"))).rows).toBe(0);
    expect((await day(7)).said).toMatch(/Warning: the Delta table replaced files that were trained on/);
  });

  test("warns where old rows cannot be told from new ones", async () => {
    const { table, file, advance, dropCommits } = tableAt(2);
    for (const run of ["deleted", "cleaned"]) await fit(configOf(table), file(run));
    advance(5);
    expect(await resume(configOf(table), file("deleted"))).toMatchObject({
      rows: 54,
      said: expect.stringMatching(/Warning: the Delta table replaced/),
    });
    dropCommits(5);
    expect((await resume(configOf(table), file("cleaned"))).said).toMatch(/Warning: .* its log no longer says/);
  });

  test("ends with the same bits if the table is compacted while it is stopped", async () => {
    const { table, file, advance } = tableAt(1);
    await fit(configOf(table), file("whole"));
    await fit(configOf(table), file("run"), { stopAt: 5 });
    advance(2);
    await resume(configOf(table), file("run"));
    expect(await stateOf(file("run"))).toEqual(await stateOf(file("whole")));
  });
});
