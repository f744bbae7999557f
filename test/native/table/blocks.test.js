import { expect, test } from "vitest";
import { blockHash, blockOfHash } from "../../../dist/native/table/blocks.js";
import { Place } from "../../../dist/native/table/constants.js";
import { expectAgreement, range, seeded } from "../support.js";

const BITS = [0, 3];
const FIRST_BLOCKS = [0, 1];

test.each([1, 5])("readCached finds embeddings of %i words in a ring that has wrapped around", (words) => {
  const random = seeded(words);
  const keys = range(200).map((at) => [...random.words(2), at % 2]);
  const blockOf = ([low, high, table]) => FIRST_BLOCKS[table] + blockOfHash(blockHash(low, high), BITS[table]);
  // A third of the ids are unknown. An embedding repeats its key's number.
  const blocks = range(9).map((number) => {
    const own = range(200).filter((at) => at % 3 > 0 && blockOf(keys[at]) === number);
    return [0, own.length, ...own.flatMap((at) => keys[at].slice(0, 2)), ...own.flatMap((at) => Array(words).fill(at))];
  });
  const ring = Int32Array.from(blocks.flat());
  const starts = blocks.map((_, number) => blocks.slice(0, number).flat().length);
  // Blocks 0 to 3 are from after the wrap. Block 7 was never cached, and block 8 has been overwritten.
  const wrappedAt = 2 ** 20 * ring.length * 4096;
  const laps = [0, 0, 0, 0, 1, 1, 1, 1, 2];
  const slots = starts.flatMap((start, at) => [at === 7 ? 0 : at + 1, wrappedAt + start - laps[at] * ring.length]);

  const { stored, places, waiting } = expectAgreement("readCached", (kernels) => {
    const out = { stored: new Int32Array(200 * words).fill(-1), places: new Int32Array(200) };
    const waiting = kernels.readCached({
      ...out,
      keys: Int32Array.from(keys.flat()),
      tables: Int32Array.from(BITS.flatMap((bits, table) => [bits, FIRST_BLOCKS[table]])),
      directory: new Int32Array(Float64Array.from(slots).buffer),
      ring,
      written: wrappedAt + starts[4],
      wrappedAt,
      words,
    });
    return { ...out, waiting: Int32Array.of(waiting) };
  });
  const expected = keys.map((key, at) =>
    blockOf(key) >= 7 ? [Place.waiting, -1] : at % 3 > 0 ? [Place.firstSlot, at] : [Place.absent, 0],
  );
  expect([...places]).toEqual(expected.map(([place]) => place));
  expect([...stored]).toEqual(expected.flatMap(([, value]) => Array(words).fill(value)));
  expect(waiting[0]).toBe(keys.filter((key) => blockOf(key) >= 7).length);
});
