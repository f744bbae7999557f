import { expect, onTestFinished, test } from "vitest";
import { ALONE } from "../../dist/cluster/alone.js";
import { TableIndex } from "../../dist/embedding/memory/table-index.js";
import { Shard } from "../../dist/embedding/shard.js";
import { loadKernels } from "../../dist/native/load.js";
import {
  IndexEntry,
  Key,
  MAX_UNSLICED_IDS,
  Place,
  PlaceCounts,
  SEGMENT_HEADER_WORDS,
  SEGMENTS,
  SegmentHeader,
  Slice,
} from "../../dist/native/table/constants.js";
import { homeOf } from "../../dist/native/table/id-index.js";
import { seeded } from "../native/support.js";
import { fill, openTable, range, sameBits } from "./support.js";

const WORDS = 4;

function put(index, ids) {
  const entries = new BigInt64Array(2 * ids.length).fill(BigInt(Place.waiting));
  for (let i = 0; i < ids.length; i++) entries[2 * i] = ids[i];
  index.put(0, new Int32Array(entries.buffer));
}

function indexOf(ids) {
  const index = new TableIndex(loadKernels(), [WORDS], false, new Shard(ALONE));
  onTestFinished(() => index.release());
  put(index, ids);
  return index;
}

/** The mean number of entries that a search looks at, over what random ids would need (Knuth). */
function probesOverRandom(index) {
  let [probes, expected] = [0, 0];
  for (const segment of index.segments(0)) {
    const span = segment.length - SEGMENT_HEADER_WORDS;
    for (let at = SEGMENT_HEADER_WORDS; at < segment.length; at += WORDS) {
      if (segment[at + IndexEntry.place] === Place.absent) continue;
      probes += 1 + ((at - homeOf(segment, WORDS, segment[at], segment[at + IndexEntry.high]) + span) % span) / WORDS;
      expected += (1 + 1 / (1 - (segment[SegmentHeader.size] * WORDS) / span)) / 2;
    }
  }
  return probes / expected;
}

test.each([1n, 1n << 16n, 1n << 32n, 1_000_003n])("ids with a stride of %s probe as random ones do", (stride) => {
  for (const [count, segments] of [
    [100_000, 1],
    [400_000, SEGMENTS],
  ]) {
    const index = indexOf(range(0, count, stride));
    expect(index.size(0)).toBe(count);
    expect(index.segments(0)).toHaveLength(segments);
    expect(probesOverRandom(index)).toBeLessThan(1.15);
  }
});

test("reserving keeps what is there, and leaves room for the rest", () => {
  const index = indexOf(range(0, 1000));
  index.reserve(0, 500_000);
  expect(index.size(0)).toBe(1000);
  for (const segment of index.segments(0))
    expect(segment[SegmentHeader.limit]).toBeGreaterThanOrEqual(500_000 / SEGMENTS);
});

/** Splits the smallest table, as a first batch of many ids does. */
function observeNewIds(index, count) {
  const keys = Int32Array.from({ length: Key.length * count }, (_, at) => (at % Key.length === Key.low ? at : 0));
  const [places, entryStarts, occurrences] = [0, 0, 1].map((value) => new Int32Array(count).fill(value));
  const slices = new Int32Array(Slice.length).fill(count, Slice.end, Slice.end + 1);
  const placeCounts = new Int32Array(PlaceCounts.length);
  index.observe({ keys, places, entryStarts, occurrences, slices, placeCounts, step: 1, thresholds: Int32Array.of(1) });
}

test.each([
  ["has filled up", (index) => put(index, range(0, 300_000))],
  ["was split by a large batch", (index) => observeNewIds(index, MAX_UNSLICED_IDS + 1)],
  ["was reserved twice", (index) => [300_000, 500_000].map((ids) => index.reserve(0, ids))],
])("the segments of a table that %s grow a few at a time", (_, prepare) => {
  const index = indexOf([]);
  prepare(index);
  const lengths = () => index.segments(0).map((segment) => segment.length);
  put(index, range(0, 600_000));
  const grown = [];
  // Each batch adds 2% more ids or less, and a segment grows by 25%.
  for (let ids = 600_000; ids < 1_200_000; ids += 12_000) {
    const before = lengths();
    put(index, range(ids, ids + 12_000));
    grown.push(lengths().filter((length, segment) => length > before[segment]).length);
  }
  expect(grown.reduce((total, count) => total + count)).toBeGreaterThanOrEqual(SEGMENTS - 4);
  expect(Math.max(...grown)).toBeLessThan(SEGMENTS / 4);
});

test.each([{}, { eviction_steps: 1000 }])("growth across the split loses nothing, with %o", (settings) => {
  const [grown, atOnce] = [0, 1].map(() => openTable({ dim: 1, ...settings }));
  fill(grown, 0, 600_000, 50_000);
  fill(atOnce, 0, 600_000, 600_000);
  expect(grown.remove(range(0, 200_000, 3n))).toBe(200_000);
  expect(grown.statistics()).toMatchObject({ rows: 400_000, waiting: 0 });
  const ids = range(0, 600_000);
  const expected = atOnce.read(ids).map((value, id) => (id % 3 === 0 ? 0 : value));
  expect(expected.filter(Boolean)).toHaveLength(400_000);
  expect(sameBits(grown.read(ids), expected)).toBe(true);
});

test("a table whose look-ups are cut into slices learns the same bits on any number of threads", () => {
  const [one, many] = [1, 5].map((threads) => {
    const table = openTable({ dim: 3, threads, access_threshold: 2 });
    const random = seeded(3);
    for (const count of [100, 20_000, 70_000, 9000]) {
      const ids = new BigInt64Array(count).map(() => BigInt(Math.floor(1e6 ** (random.below(1e6) / 1e6))));
      table.lookup(ids);
      table.applyGradients(random.floats(3 * count));
    }
    const { rows, waiting, lookups, hits } = table.statistics();
    return { counts: [rows, waiting, lookups, hits], values: table.read(range(0, 100_000)) };
  });
  expect(many.counts).toEqual(one.counts);
  expect(one.counts[0]).toBeGreaterThan(4000);
  expect(sameBits(many.values, one.values)).toBe(true);
});
