import fc from "fast-check";
import { expect, test } from "vitest";
import { matchesPattern } from "../../dist/checkpoint/selection.js";

/** The definition: `*` is any text, and every other character is itself. */
function matchesByDefinition([first, ...rest], name) {
  if (first === undefined) return name.length === 0;
  if (first !== "*") return name[0] === first && matchesByDefinition(rest, name.slice(1));
  return [...name, ""].some((_, skipped) => matchesByDefinition(rest, name.slice(skipped)));
}

test.for([
  ["cross.*", "cross.0.u", true],
  ["cross.*", "crossx0", false],
  ["*", ".hidden/../x", true],
  ["user*id", "user/a/id", true],
  ["tags[0]", "tags[0]", true],
  ["tags[0]", "tags0", false],
  ["!user", "item", false],
  ["{a,b}", "a", false],
  ["a?", "ab", false],
  ["./a", "a", false],
  ["*1", "é", false],
])("the pattern %s on the name %s gives %s", ([pattern, name, expected]) => {
  expect(matchesPattern(pattern, name)).toBe(expected);
});

test("only the star has a meaning in a pattern", () => {
  const characters = fc.array(fc.constantFrom(..."aau1_*./\\[]{}()!?+@|^$,- \né😀"), { maxLength: 6 });
  const starred = fc.array(fc.boolean(), { maxLength: 6 });
  const agree = (pattern, name) =>
    expect(matchesPattern(pattern.join(""), name.join(""))).toBe(matchesByDefinition(pattern, name));
  fc.assert(
    fc.property(characters, characters, starred, (name, other, stars) => {
      const fitting = name.map((one, at) => (stars[at] ? "*" : one));
      for (const pattern of [other, fitting, ["*", ...other.slice(0, 1), "*"]]) agree(pattern, name);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
