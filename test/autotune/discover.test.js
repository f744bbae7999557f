import { describe, expect, test } from "vitest";
import { AdditiveModel } from "../../dist/autotune/discover/additive-model.js";
import { findCrosses, leadingPairs } from "../../dist/autotune/discover/crosses.js";
import { findCuts } from "../../dist/autotune/discover/cuts.js";
import { groupsOfNumbers, groupsOfPairs } from "../../dist/autotune/discover/groups.js";
import { seeded } from "../native/support.js";

const ROWS = 8000;
const sigmoid = (logit) => 1 / (1 + Math.exp(-logit));

function draws(seed) {
  const random = seeded(seed);
  const uniform = () => random.below(1_000_000) / 1_000_000;
  const groups = (count) => ({ ofRow: Int32Array.from({ length: ROWS }, () => random.below(count)), count });
  const part = (name, count) => ({ name, source: name, groups: groups(count) });
  const clicks = (logitOf) => {
    const values = Float32Array.from({ length: ROWS }, (_, row) => Number(uniform() < sigmoid(logitOf(row))));
    return new AdditiveModel({ isEvent: true, values, weights: new Float32Array(ROWS).fill(1) });
  };
  return { uniform, groups, part, clicks };
}

const namesOf = (crosses) =>
  crosses.map(({ parts }) =>
    parts
      .map(({ name }) => name)
      .toSorted()
      .join(""),
  );

test("rows share a group exactly where both their words are equal", () => {
  const { groups } = draws(1);
  const [left, right] = [groups(300).ofRow, groups(40).ofRow.map((word) => -word)];
  const numbers = new Map();
  const expected = left.map((word, row) => {
    const key = `${word} ${right[row]}`;
    if (!numbers.has(key)) numbers.set(key, numbers.size);
    return numbers.get(key);
  });
  expect(groupsOfPairs(left, right)).toEqual({ ofRow: expected, count: numbers.size });
});

test("a number at an edge is in the upper bucket, and a missing one in its own", () => {
  const { ofRow, count } = groupsOfNumbers(Float32Array.of(0, 1, 1.5, 2, Number.NaN), [1, 2]);
  expect([[...ofRow], count]).toEqual([[0, 1, 1, 2, 3], 4]);
});

describe("evidence", () => {
  test("is the Bayes factor of normal effects, as numerical integration gives it", () => {
    const { groups, uniform } = draws(2);
    const { ofRow } = groups(20);
    const effects = Array.from({ length: 20 }, () => 0.4 * (uniform() - 0.5));
    const noisy = Float32Array.from(ofRow, (group) => effects[group] + (uniform() < 0.5 ? -1 : 1));
    const deviation = Math.sqrt(noisy.reduce((total, value) => total + value ** 2, 0) / ROWS);
    const values = noisy.map((value) => value / deviation);
    const factorAt = (precision) => {
      let total = 0;
      for (const group of effects.keys()) {
        const own = values.filter((_, row) => ofRow[row] === group);
        const sum = own.reduce((all, value) => all + value, 0);
        let integral = 0;
        for (let effect = -1; effect < 1; effect += 0.001)
          integral += 0.001 * Math.exp(effect * sum - ((own.length + precision) * effect ** 2) / 2);
        total += Math.log(integral * Math.sqrt(precision / 2 / Math.PI));
      }
      return total;
    };
    const model = new AdditiveModel({ isEvent: false, values, weights: new Float32Array(ROWS).fill(1) });
    expect(model.evidence({ ofRow, count: 20 })).toBeCloseTo(Math.max(...[16, 32, 64, 128, 256].map(factorAt)), 0);
  });

  test.each([2, 50, 5000])("of %d groups without effects is seldom more than a little", (count) => {
    const { groups, clicks } = draws(count);
    const model = clicks(() => -2);
    const evidences = Array.from({ length: 100 }, () => model.evidence(groups(count)));
    expect(Math.max(...evidences)).toBeLessThan(Math.log(100) + 2);
  });
});

test("a number is cut where the label jumps, and noise is not cut", () => {
  const { uniform, clicks } = draws(3);
  const [telling, noise] = [0, 1].map(() => Float32Array.from({ length: ROWS }, () => Math.floor(100 * uniform())));
  const model = clicks((row) => (telling[row] >= 37 && telling[row] < 41 ? 2 : -2));
  const places = Array.from({ length: 99 }, (_, at) => at + 1);
  expect([telling, noise].map((values) => findCuts(values, places, [model], 6))).toEqual([[37, 41], []]);
});

describe("the search for crosses", () => {
  const planted = () => {
    const { part, clicks, uniform } = draws(4);
    const parts = [..."abcdefgh"].map((name) => part(name, 4));
    const [a, b, c, d, e, f] = parts.map(({ groups }) => groups.ofRow);
    const effects = Array.from({ length: 64 }, () => 3 * (uniform() - 0.5));
    const model = clicks(
      (row) => ((a[row] + b[row]) % 2) - 1 + effects[16 * c[row] + 4 * d[row] + e[row]] + f[row] / 2,
    );
    for (const { groups } of parts) model.add(groups);
    model.refit();
    return { parts, model };
  };

  test("finds a pair without main effects and a triple, and leaves features that only add up", () => {
    const { parts, model } = planted();
    const found = namesOf(findCrosses(parts, [model], { crosses: 20, passes: 1000 }));
    expect(found).toEqual(expect.arrayContaining(["ab", "cde"]));
    expect(found.join()).not.toMatch(/[fgh]/);
  });

  test("keeps to its limits", () => {
    const { parts, model } = planted();
    expect(namesOf(findCrosses(parts, [model], { crosses: 20, passes: 1 }))).toEqual(["ab"]);
    expect(findCrosses(parts, [model], { crosses: 1, passes: 1000 })).toHaveLength(1);
  });

  test("pairs no feature with one that it implies, and leaves out a copy", () => {
    const { part } = draws(5);
    const [city, day] = [part("c", 30), part("d", 7)];
    const nation = { name: "n", source: "n", groups: { ofRow: city.groups.ofRow.map((one) => one % 3), count: 3 } };
    expect(namesOf(leadingPairs([city, nation, { ...day, name: "D", source: "D" }, day], [], 10, []))).toEqual([
      "Dc",
      "Dn",
    ]);
  });

  test("puts first the pair that tells the most, whatever the order of its features", () => {
    const { part, clicks } = draws(9);
    const parts = [..."abcd"].map((name) => part(name, 6));
    const [, , c, d] = parts.map(({ groups }) => groups.ofRow);
    const model = clicks((row) => ((c[row] + d[row]) % 2 === 0 ? 0.15 : -0.15));
    const pairs = leadingPairs(parts, [model], 6, []);
    expect(namesOf(pairs)[0]).toBe("cd");
    expect(leadingPairs(parts, [model], 6, [pairs[0]])).toEqual(pairs.slice(1));
  });
});
