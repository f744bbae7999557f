// The disk tier's loops over all of a batch's keys.
import { KEY_WORDS } from "./bags.js";
import { Place } from "./constants.js";

export interface ChangeHeatArgs {
  /** A byte for each slot. */
  heat: Uint8Array;
  /** Those that are no slots in memory are passed over. */
  places: Int32Array;
  /** `[256]`: what each value of the byte becomes. */
  next: Uint8Array;
  counted: number;
}

/** Returns how many of the slots had the heat `counted`. */
export function changeHeat({ heat, places, next, counted }: ChangeHeatArgs): number {
  let count = 0;
  for (const place of places) {
    if (place < Place.firstSlot) continue;
    if (heat[place] === counted) count++;
    heat[place] = next[heat[place]];
  }
  return count;
}

export interface PickOnDiskArgs {
  keys: Int32Array;
  places: Int32Array;
  /** Receives the keys that are on disk, their addresses, and their numbers among `keys`. It has room for all keys. */
  picked: { keys: Int32Array; places: Int32Array; origins: Int32Array };
}

/** Returns how many it has picked. */
export function pickOnDisk({ keys, places, picked }: PickOnDiskArgs): number {
  let count = 0;
  for (const [origin, place] of places.entries()) {
    if (place >= 0) continue;
    picked.keys.set(keys.subarray(KEY_WORDS * origin, KEY_WORDS * (origin + 1)), KEY_WORDS * count);
    picked.places[count] = ~place;
    picked.origins[count++] = origin;
  }
  return count;
}
