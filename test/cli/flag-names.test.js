// Messages name flags on the command line, and options in a program.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { FLAG_NAMES } from "../../dist/cli/flags/names.js";
import { program } from "../../dist/cli/program.js";
import { train } from "../../dist/index.js";
import { recloom, scratch, sets } from "../support/run.js";

const SOURCE = fileURLToPath(new URL("../../src", import.meta.url));
const FLAGS = new Set(program.commands.flatMap(({ options }) => options.map(({ long }) => long)));
const isFlag = (word) => FLAGS.has(word.replaceAll("_", "-"));

test("every flag that a message can name exists", () => {
  expect([FLAG_NAMES.setKey, ...Object.values(FLAG_NAMES.options)].filter((flag) => !isFlag(flag))).toEqual([]);
});

test("no code outside cli/ names a flag", () => {
  const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith(".ts"));
  const found = files
    .filter((file) => !file.startsWith(`cli${sep}`))
    .flatMap((file) =>
      readFileSync(join(SOURCE, file), "utf8")
        .split("\n")
        .filter((line) => !/^\s*(\/\/|\/?\*)/.test(line) && line.match(/--[a-z][\w-]*/g)?.some(isFlag))
        .map((line) => `${file}: ${line.trim()}`),
    );
  expect(files.length).toBeGreaterThan(100);
  expect(found).toEqual([]);
});

test("a reader thread's error names a flag or a key, and quotes the user's text unchanged", async () => {
  const { folder } = scratch();
  const data = join(folder, "rows.csv");
  // The bad row lies far past the sample, so that the reader thread is the one to find it.
  const rows = Array.from({ length: 200_000 }, (_, i) => `${i % 2},${i === 190_000 ? "`resume` --out" : i % 7}\n`);
  writeFileSync(data, `click,price\n${rows.join("")}`);
  const config = {
    data: { train: data, label: "click" },
    features: { price: { type: "number" } },
    train: { epochs: 1 },
  };
  const { message } = await train(config, { out: join(folder, "library") }).catch((error) => error);
  const settings = sets("features.price.type=number", "train.epochs=1");
  const { stderr } = await recloom(["train", data, "--label", "click", ...settings, "--out", join(folder, "cli")]);
  for (const text of [message, stderr]) expect(text).toContain('"`resume` --out"');
  expect(message).toContain('`data.bad_rows = "skip"`');
  expect(stderr).toContain("--set data.bad_rows=skip");
});
