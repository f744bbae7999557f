// Writes native/AREA/constants.h from src/native/AREA/constants.ts, so that both languages have one source.
// The headers are committed, because an install compiles the addon without running any TypeScript.
//
//   MAX_LIST = 65536                              constexpr int kMaxList = 65536;
//   Status = { done: 0, badCell: 1 }              enum class Status : int32_t { Done = 0, BadCell = 1 };
//   Cursor = { offset: 0, rows: 1, length: 2 }    struct Cursor { int32_t offset; int32_t rows; };
//
// An object with `length` names the words of a struct that TypeScript keeps in an Int32Array.
import { existsSync, readdirSync } from "node:fs";

const capitalize = (word) => word[0].toUpperCase() + word.slice(1);

function constant(name, value) {
  const integer = Math.abs(value) < 2 ** 31 ? "int" : "int64_t";
  const words = name.toLowerCase().split("_").map(capitalize);
  return `constexpr ${Number.isSafeInteger(value) ? integer : "double"} k${words.join("")} = ${value};`;
}

function enumeration(name, members) {
  const lines = Object.entries(members).map(([member, value]) => `  ${capitalize(member)} = ${value},\n`);
  return `enum class ${name} : int32_t {\n${lines.join("")}};`;
}

function struct(name, { length, ...members }) {
  const words = Object.values(members);
  if (words.length !== length || words.some((word, at) => word !== at))
    throw new Error(`${name} must number its words from 0, in order, and have their count as its length`);
  const lines = Object.keys(members).map((member) => `  int32_t ${member};\n`);
  return `struct ${name} {\n${lines.join("")}};`;
}

function declaration([name, value]) {
  if (typeof value === "number") return constant(name, value);
  return "length" in value ? struct(name, value) : enumeration(name, value);
}

function header(area, constants) {
  const parts = [
    `// Written by \`npm run generate\` from src/native/${area}/constants.ts, which explains each name.\n#pragma once`,
    "#include <cstdint>",
    "namespace recloom {",
    ...Object.entries(constants).map(declaration),
    "}  // namespace recloom",
  ];
  return `${parts.join("\n\n")}\n`;
}

/** For each header's path, a function that gives its text. */
export const NATIVE_HEADERS = {};

for (const area of readdirSync(new URL("../native", import.meta.url))) {
  const source = new URL(`../dist/native/${area}/constants.js`, import.meta.url);
  if (!existsSync(source)) continue;
  const constants = await import(source.href);
  NATIVE_HEADERS[`native/${area}/constants.h`] = () => header(area, constants);
}
