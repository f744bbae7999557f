// Sorting within a memory budget, and finding a user's latest events, against arrays and filters.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { asWords } from "../../dist/base/arrays.js";
import { closeAsset, isInMemory } from "../../dist/data/assets.js";
import { EventFinder } from "../../dist/data/history/event-finder.js";
import { EventSorter } from "../../dist/data/history/event-sorter.js";
import { eventCount } from "../../dist/data/history/event-store.js";
import { loadKernels } from "../../dist/native/load.js";
import { range, seeded } from "../native/support.js";
import { scratch } from "../support/run.js";

const kernels = loadKernels({ threads: 1 });
const USERS = [-(2n ** 63n), -1n, 0n, 2n ** 31n, 2n ** 32n, 2n ** 63n - 1n];
const wordsOf = (values) => asWords(BigInt64Array.from(values.flat()));

/** One user has several blocks of events, and many times and whole events repeat. */
function randomEvents(count, random) {
  const user = () => (random.below(2) ? USERS[2] : random.below(3) ? random.pick(USERS) : BigInt(5 + random.below(60)));
  return range(count).map(() => [user(), BigInt(random.below(400) - 50) * 2n ** 26n, BigInt(random.below(4))]);
}

function latestBefore(events, user, time, length) {
  const earlier = events.filter((event) => event[0] === user && event[1] < time);
  const distinct = [...new Map(earlier.map((event) => [event.join(), event])).values()];
  return distinct.sort((a, b) => Number(a[1] - b[1] || a[2] - b[2])).slice(-length);
}

async function sorted(events, memoryWords, earlier, keep) {
  const { folder } = scratch();
  const sorter = new EventSorter({ eventWords: 6, memoryWords, folder, kernels });
  const words = wordsOf(events);
  for (const at of events.keys()) sorter.add(words, 6 * at, [0, 2, 4]);
  if (earlier) sorter.addLatest(earlier, keep);
  // Scratch files have no names even while they are in use, so a kill can leave none behind.
  const store = await sorter.finish(() => expect(readdirSync(folder)).toEqual([]));
  sorter.close();
  return store;
}

function found(store, keys, length) {
  const { words, starts, counts } = new EventFinder(store, length, kernels).find(wordsOf(keys));
  const eventAt = (start) => [...new BigInt64Array(words.slice(start, start + 6).buffer)];
  return keys.map((_, key) => range(counts[key]).map((at) => eventAt(starts[key] + 6 * at)));
}

test.each([
  [0, 600],
  [1, 600],
  [1500, 600],
  [1500, 2 ** 20],
])("%i events sorted in %i words give each user's latest ones before any time", async (count, memoryWords) => {
  const random = seeded(count);
  const events = randomEvents(count, random);
  const store = await sorted(events, memoryWords);
  expect(isInMemory(store.events)).toBe(count === 0 || memoryWords > 600);
  expect(eventCount(store)).toBe(new Set(events.map(String)).size);
  const keys = [
    ...randomEvents(40, random).map(([user, time]) => [user, time]),
    ...USERS.map((user) => [user, 2n ** 63n - 1n]),
  ];
  for (const length of [1, 7, 129, 130, 300])
    expect(found(store, keys, length).join(";")).toBe(
      keys.map((key) => latestBefore(events, ...key, length)).join(";"),
    );
  closeAsset(store.events);
});

test("new events join each user's latest earlier ones, and none comes twice", async () => {
  const random = seeded(3);
  const [old, late] = [randomEvents(1200, random), randomEvents(300, random)];
  const added = [...late, ...old.slice(0, 100)];
  const earlier = await sorted(old, 900);
  const store = await sorted(added, 900, earlier, 20);
  const keys = [...new Set(old.map(([user]) => user))].map((user) => [user, 2n ** 62n]);
  const kept = keys.flatMap((key) => latestBefore(old, ...key, 20));
  expect(found(store, keys, 1000)).toEqual(keys.map((key) => latestBefore([...kept, ...added], ...key, 1000)));
  for (const { events } of [earlier, store]) closeAsset(events);
});
