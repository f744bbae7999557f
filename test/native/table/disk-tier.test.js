import { expect, test } from "vitest";
import { KEY_WORDS } from "../../../dist/native/table/bags.js";
import { Place } from "../../../dist/native/table/constants.js";
import { expectAgreement, range, seeded } from "../support.js";

const COUNTS = [0, 1, 255, 1001];

/** In turn: on disk, absent, waiting, and in a slot of its own. */
const placesOf = (count) =>
  Int32Array.from(range(count), (i) => [~i, Place.absent, Place.waiting, Place.firstSlot + count - i][i % 4]);

test.each(COUNTS)("of %i places, only the slots change their heat", (count) => {
  const places = placesOf(count);
  const before = Uint8Array.from(range(count + 1), (slot) => slot % 3);
  const { heat, counted } = expectAgreement("changeHeat", (kernels) => {
    const [heat, next] = [before.slice(), Uint8Array.from(range(256), (value) => value + 10)];
    return { counted: [kernels.changeHeat({ heat, places, next, counted: 1 })], heat };
  });
  const slots = places.filter((place) => place >= Place.firstSlot);
  expect(heat).toEqual(before.map((value, slot) => (slots.includes(slot) ? value + 10 : value)));
  expect(counted).toEqual([slots.filter((slot) => slot % 3 === 1).length]);
});

test.each(COUNTS)("of %i keys, those on disk are picked in order", (count) => {
  const [keys, places] = [seeded(count).words(KEY_WORDS * count), placesOf(count)];
  const found = expectAgreement("pickOnDisk", (kernels) => {
    const picked = { keys: keys.map(() => 0), places: new Int32Array(count), origins: new Int32Array(count) };
    const length = kernels.pickOnDisk({ keys, places, picked });
    return {
      keys: picked.keys.subarray(0, KEY_WORDS * length),
      places: picked.places.subarray(0, length),
      origins: picked.origins.subarray(0, length),
    };
  });
  const origins = Int32Array.from(range(Math.ceil(count / 4)), (at) => 4 * at);
  expect(found).toEqual({ keys: keys.filter((_, at) => at % (4 * KEY_WORDS) < KEY_WORDS), places: origins, origins });
});
