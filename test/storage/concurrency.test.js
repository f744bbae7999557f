import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { forEachConcurrently } from "../../dist/storage/concurrency.js";

test("works on every item, and on no more than the limit at a time", async () => {
  const done = [];
  let [running, peak] = [0, 0];
  await forEachConcurrently([5, 1, 3, 2, 4, 0, 6], 3, async (item) => {
    peak = Math.max(peak, ++running);
    await setTimeout(item);
    running--;
    done.push(item);
  });
  expect([done.sort(), peak]).toEqual([[0, 1, 2, 3, 4, 5, 6], 3]);
});

test.each(["work", "source"])("after the %s fails, nothing starts and running work ends first", async (failing) => {
  const events = [];
  async function* items() {
    try {
      yield "slow";
      if (failing === "source") throw new Error("failed");
      yield "failing";
      yield "late";
    } finally {
      events.push("source closed");
    }
  }
  const work = async (item) => {
    await setTimeout(item === "slow" ? 50 : 1);
    if (item === "failing") throw new Error("failed");
    events.push(`${item} ended`);
  };
  await expect(forEachConcurrently(items(), 2, work)).rejects.toThrow("failed");
  expect(events).toEqual(["source closed", "slow ended"]);
});
