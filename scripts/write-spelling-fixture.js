// Writes test/fixtures/spellings-v1 with version 0.1.0: a checkpoint that was trained on booleans and dates as pandas spells
// them, its rows, and its scores for them. The committed one stands for users' runs, and is never written again.
//
//   node scripts/write-spelling-fixture.js CHECKOUT     (a built checkout of version 0.1.0)
import { cpSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const { predict, train } = await import(pathToFileURL(resolve(process.argv[2], "dist/index.js")).href);
const folder = fileURLToPath(new URL("../test/fixtures/spellings-v1", import.meta.url));
mkdirSync(folder);
process.chdir(mkdtempSync(join(tmpdir(), "recloom-")));

const rows = Array.from({ length: 42 }, (_, row) => {
  const [isMember, day] = [row % 2 === 0, 1 + (row % 7)];
  const click = Number(isMember && day > 2);
  return `${click},${isMember ? "True" : "False"},2024-01-0${day},${["1.1", "1.10", "1.5E3"][row % 3]},${row + 0.5}\n`;
});
writeFileSync("rows.csv", `click,member,day,version,price\n${rows.join("")}`);
const config = {
  data: { train: "rows.csv" },
  features: { version: { type: "id" }, price: { buckets: 4 } },
  model: { type: "lr" },
  train: { epochs: 4, batch_size: 14 },
};
await train(config, { out: "run", threads: 1 });
const scores = [];
for await (const { probabilities } of predict("run", "rows.csv")) scores.push(...probabilities.get("click"));
writeFileSync("scores.json", `${JSON.stringify(scores)}\n`);
for (const path of ["rows.csv", "scores.json", "run/checkpoint", "run/model.ckpt-12"])
  cpSync(path, join(folder, path), { recursive: true });
