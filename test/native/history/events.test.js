import { expect, test } from "vitest";
import { asWords } from "../../../dist/base/arrays.js";
import { backEnds, nameOf, range, seeded } from "../support.js";

const VALUES = [-(2n ** 63n), -(2n ** 32n), -1n, 0n, 1n, 2n ** 31n, 2n ** 32n - 1n, 2n ** 32n, 2n ** 63n - 1n];

test.each([3, 5])("events of %i values are sorted as 64-bit integers, and equal ones become one", (width) => {
  const random = seeded(width);
  const events = range(600).map(() => range(width).map((at) => random.pick(VALUES.slice(at, at + 5))));
  const distinct = [...new Map(events.map((event) => [event.join(), event])).values()];
  distinct.sort((a, b) => Math.sign(Number(a.map((value, at) => value - b[at]).find(Boolean))));
  for (const kernels of backEnds) {
    const sorted = new BigInt64Array(events.length * width);
    const args = { events: asWords(BigInt64Array.from(events.flat())), words: 2 * width, sorted: asWords(sorted) };
    const count = kernels.sortEvents(args);
    expect([...sorted.subarray(0, count * width)], nameOf(kernels)).toEqual(distinct.flat());
  }
});
