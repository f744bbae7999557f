// A log with three side tables, and the same data as one table, joined here with plain maps.
import { mergeConfigs } from "../../dist/config/read.js";
import { randomNumbers } from "../checkpoint/clicks.js";
import { scratch } from "../support/run.js";

const range = (length) => Array.from({ length }, (_, at) => at);

export const USERS = range(30).map((at) => ({
  user_id: `u${at}`,
  age: at % 7 === 0 ? null : 18.5 + at,
  likes: range(at % 4).map((tag) => `t${(at + tag) % 9}`),
}));
export const VIDEOS = range(20).map((at) => ({ video_id: 100 + at, author_id: 7000 + (at % 6), genre: `g${at % 3}` }));
/** The author 7005 has no row. */
export const AUTHORS = range(5).map((at) => ({ author_id: 7000 + at, fans: 10.25 * (at + 1) ** 2 }));

/** A few of its users and videos are in no table. */
export function makeLog(rows, seed = 1) {
  const random = randomNumbers(seed);
  return range(rows).map(() => {
    const [user, video] = [Math.floor(32 * random()), Math.floor(21 * random())];
    const click = Number(random() < (video % 3 === 0 ? 0.8 : 0.2));
    return { user_id: `u${user}`, video_id: 100 + video, tab: `tab${Math.floor(3 * random())}`, click };
  });
}

/** A left join, in which a row's own value wins. */
export function leftJoin(rows, table, key) {
  const byKey = new Map(table.map((row) => [row[key], row]));
  const columns = Object.keys(table[0]);
  return rows.map((row) => ({
    ...row,
    ...Object.fromEntries(columns.map((name) => [name, row[name] ?? byKey.get(row[key])?.[name] ?? null])),
  }));
}

export const joinAll = (rows, { users = USERS } = {}) =>
  leftJoin(leftJoin(leftJoin(rows, users, "user_id"), VIDEOS, "video_id"), AUTHORS, "author_id");

export function csvOf(rows) {
  const columns = Object.keys(rows[0]);
  const cell = (value) => (Array.isArray(value) ? value.join("|") : (value ?? ""));
  return `${[columns, ...rows.map((row) => columns.map((name) => cell(row[name])))].join("\n")}\n`;
}

export const jsonLinesOf = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

const SMALL = { model: { type: "widedeep", hidden: [8], embedding_dim: 4 }, train: { epochs: 2, batch_size: 32 } };

export const configOf = (train, join, ...more) =>
  mergeConfigs(SMALL, { data: { train, join: join?.map((one) => (one.file ? one : { file: one })) } }, ...more);

/** The files, in a scratch folder. */
export function tables() {
  const { file } = scratch();
  const rows = makeLog(256);
  const [users, videos, authors] = [
    file("users.csv", csvOf(USERS)),
    file("videos.jsonl", jsonLinesOf(VIDEOS)),
    file("authors/part-1.csv", csvOf(AUTHORS.slice(0, 3))) && file("authors"),
  ];
  file("authors/part-2.csv", csvOf(AUTHORS.slice(3)));
  const log = file("log.csv", csvOf(rows));
  return { file, rows, log, users, videos, authors, join: [users, videos, authors], out: file("run") };
}
