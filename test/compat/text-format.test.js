import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../../dist/base/errors.js";
import { parseTextFormat } from "../../dist/compat/easyrec/text-format.js";
import { refusal } from "../data/support.js";

const plain = (fields) => fields.map(({ name, value }) => [name, Array.isArray(value) ? plain(value) : value.text]);
const parse = (text) => plain(parseTextFormat(text, "p.config"));

test.each([
  [
    "a: 1 b:-2.5e-3f, c: .5; d: X_y",
    [
      ["a", "1"],
      ["b", "-2.5e-3f"],
      ["c", ".5"],
      ["d", "X_y"],
    ],
  ],
  [
    "a { b: 1 } a: < b: 2 >",
    [
      ["a", [["b", "1"]]],
      ["a", [["b", "2"]]],
    ],
  ],
  [
    "a: [1, 2] b: [] c [{}, {d: 1}]",
    [
      ["a", "1"],
      ["a", "2"],
      ["c", []],
      ["c", [["d", "1"]]],
    ],
  ],
  [`a: "x#" 'y"' # b: 1\n "z"`, [["a", 'x#y"z']]],
  [String.raw`a: '\001\t\x41\\\'\303\251\u00e9\U0001F600'`, [["a", "\x01\tA\\'éé😀"]]],
])("%s is parsed", (text, expected) => {
  expect(parse(text)).toEqual(expected);
});

test.each([
  ["a {\n b: 1\n", "line 3, column 1: the file ends inside a, from line 1; add the missing }"],
  ["a: 1\n}", 'line 2, column 1: expected a setting\'s name, but found "}"; remove it'],
  ['a: "x\nb: 1', 'line 1, column 6: the text is not closed; add its "'],
  ["\n\na = 1", "line 3, column 3: expected : or { after a"],
  ["a: “x”", "curly quotes"],
  ["a: data/x.csv", "text in quotes"],
  ['a: "C:\\data"', "line 1, column 7: this backslash starts no escape"],
  ["a: [1 2]", "expected , or ] in the list a"],
  ["a: [1,", "the file ends"],
  ["a{".repeat(1e6), "nested deeper than the limit of 32"],
  [`${"a".repeat(1e6)}: 1`, "longer than the limit of 200"],
])("broken text %# is refused with its place", async (text, message) => {
  const refused = await refusal(() => parse(text));
  expect(refused).toMatch(/^p\.config, line \d+, column \d+: /);
  expect(refused).toContain(message);
});

test("any tree is read back as it was written", () => {
  const name = fc.stringMatching(/^[a-z_]\w{0,5}$/);
  const { fields } = fc.letrec((tie) => ({
    fields: fc.array(fc.tuple(name, fc.oneof({ maxDepth: 3 }, fc.string({ unit: "grapheme" }), tie("fields"))), {
      maxLength: 4,
    }),
  }));
  const octal = (text) => [...Buffer.from(text)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  const write = (tree, gap) =>
    tree
      .map(([key, value]) =>
        Array.isArray(value) ? `${key}${gap}{${write(value, gap)}}` : `${key}:${gap}"${octal(value)}"`,
      )
      .join(gap);
  const gaps = fc.constantFrom("", " ", "\n\t", " # } '\n");
  fc.assert(
    fc.property(fields, gaps, (tree, gap) => void expect(parse(write(tree, gap))).toEqual(tree)),
    { seed: 1 },
  );
});

test("any run of tokens is parsed, or refused with its line", () => {
  const token = fc.constantFrom(..."{}<>[]:,;\"'\\#\n ", "a", "1e", "-", "\\x", "\\U", "é", "\0");
  const isHandled = (tokens) => {
    try {
      return Array.isArray(parse(tokens.join("")));
    } catch (error) {
      return error instanceof InputError && /line \d+/.test(error.message);
    }
  };
  fc.assert(fc.property(fc.array(token, { maxLength: 30 }), isHandled), { seed: 1, numRuns: 3000 });
});
