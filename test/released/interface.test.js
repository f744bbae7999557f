// What version 0.1.0 offered is still offered. Its routes are called in saved-models.test.js.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { program } from "../../dist/cli/program.js";
import { scratch } from "../support/run.js";
import { configKeys, flags } from "./interface.js";

const inRoot = (name) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
const read = (name) => readFileSync(inRoot(name), "utf8");

function missingFrom(today, list) {
  const released = read(`test/fixtures/released/${list}`).trimEnd().split("\n");
  return released.filter((entry) => !today.includes(entry));
}

test("every released flag is still taken", () => {
  expect(missingFrom(flags(program), "flags.txt")).toEqual([]);
});

test("every released config key and choice is still in the schema", () => {
  expect(missingFrom(configKeys(JSON.parse(read("config.schema.json"))), "config-keys.txt")).toEqual([]);
});

test("a program written for the release compiles against today's types, and runs", async () => {
  const { folder, file } = scratch();
  file("package.json", '{ "type": "module" }');
  mkdirSync(file("node_modules"));
  symlinkSync(inRoot(""), file("node_modules/recloom"));
  for (const name of ["program.ts", "custom-model.js"]) cpSync(inRoot(`test/released/${name}`), file(name));
  const run = (command, args) =>
    promisify(execFile)(command, args, { cwd: folder }).catch((error) => expect.fail(error.stdout + error.stderr));
  const options = "--strict --module nodenext --target es2023 --allowJs --checkJs --skipLibCheck --outDir out";
  await run(inRoot("node_modules/.bin/tsc"), [...options.split(" "), "program.ts"]);
  expect(await run(process.execPath, ["out/program.js"])).toEqual({ stdout: "done\n", stderr: "" });
});
