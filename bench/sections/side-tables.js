// A large side table's memory, and training with a join beside training on a table that was joined beforehand.
import { createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { inSeconds, mebibytes, medianOf, millions, ratio } from "../support/figures.js";
import { scramble } from "../support/rows.js";
import { alternate, runScript, trainOnce } from "../support/runs.js";

const TABLE_ROWS = 10_000_000;
const LOG_ROWS = 2_000_000;
const ACTIVE_USERS = 200_000;
const TABLE_HEADER = "city,device,plan,age,spend,interests";
/** A key and three ids, two numbers, and a list of two ids with its place and length. */
const ROW_BYTES = 4 * 8 + 2 * 4 + 3 * 8;

function valuesOf(user) {
  const draw = (salt, size) => (scramble(8 * user + salt) >>> 0) % size;
  const interests = `t${draw(5, 100)}|t${draw(6, 100)}`;
  return `c${draw(0, 5000)},d${draw(1, 40)},p${draw(2, 4)},${18 + draw(3, 600) / 10},${draw(4, 99_999) / 100},${interests}`;
}

async function writeLines(path, header, rows, lineOf) {
  function* pieces() {
    yield `${header}\n`;
    for (let first = 0; first < rows; first += 10_000)
      yield Array.from({ length: Math.min(10_000, rows - first) }, (_, at) => `${lineOf(first + at)}\n`).join("");
  }
  await pipeline(pieces, createWriteStream(path));
  return path;
}

export async function* measure(context) {
  const { folder, scale } = context;
  const [tableRows, logRows] = [TABLE_ROWS, LOG_ROWS].map((rows) => rows * scale);
  const gap = Math.floor(tableRows / (ACTIVE_USERS * scale));
  const userOf = (row) => gap * ((scramble(~row) >>> 0) % (ACTIVE_USERS * scale));
  const eventOf = (row) => `${scramble(row) & 1},${userOf(row)},${(scramble(row) >>> 8) % 20_000}`;
  const write = (name, ...rest) => writeLines(join(folder, `side-${name}.csv`), ...rest);
  const writeTable = (name, rows, user) =>
    write(name, `user_id,${TABLE_HEADER}`, rows, (row) => `${user(row)},${valuesOf(user(row))}`);
  const few = await write("few", "click,user_id,item_id", 1000, eventOf);
  const [table, small] = [
    await writeTable("users", tableRows, (row) => row),
    await writeTable("active", ACTIVE_USERS * scale, (row) => gap * row),
  ];

  // The same run with a fiftieth of the table shows what the process takes anyway.
  const out = join(folder, "run");
  const base = await runScript("once/side-table.js", { log: few, table: small, out });
  const large = await runScript("once/side-table.js", { log: few, table, out });
  const growth = large.peakBytes - base.peakBytes + base.packedBytes;
  const what = `A side table of ${millions(tableRows)} rows`;
  yield [`${what}: peak memory, over its packed values`, ratio(growth, ROW_BYTES * tableRows, mebibytes)];
  yield [
    `${what}: the whole process's peak, over the saved table`,
    ratio(large.peakBytes, large.packedBytes, mebibytes),
  ];
  yield [`${what}: time before the first step`, inSeconds(large.setUpSeconds)];

  const log = await write("log", "click,user_id,item_id", logRows, eventOf);
  const flat = await write(
    "flat",
    `click,user_id,item_id,${TABLE_HEADER}`,
    logRows,
    (row) => `${eventOf(row)},${valuesOf(userOf(row))}`,
  );
  const config = { model: { type: "widedeep" }, train: { epochs: 1, batch_size: 4096 } };
  const rateOf = async (data, tables) => {
    const { rows, seconds, profile } = await trainOnce(context, undefined, data, { ...config, data: { join: tables } });
    return { rate: rows / (seconds - profile.stages["set-up"]) };
  };
  const runs = await alternate(context, [() => rateOf(log, [{ file: table }]), () => rateOf(flat)]);
  yield [
    "Rows trained a second with that table, over those of a file that is joined beforehand",
    ratio(...runs.map((results) => medianOf(results, "rate"))),
  ];
  await Promise.all([few, table, small, log, flat].map((path) => rm(path)));
}
