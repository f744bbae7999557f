import type { TableKernels } from "../../native/table/kernels.js";

/**
 * A `new` embedding has not been used since the step that made it. From `cold` up, the heat is how many more passes of the
 * clock's hand an embedding survives. `pinned` is a flag.
 */
const Heat = { free: 0, new: 1, cold: 2, hottest: 5, pinned: 128 } as const;
/** New embeddings go to disk first, while they have more than this share of the slots. */
const NEW_SHARE = 1 / 10;

const forEachHeat = (next: (heat: number) => number): Uint8Array => new Uint8Array(256).map((_, heat) => next(heat));
const WARMED_AND_PINNED = forEachHeat((heat) => Math.min(heat + 1, Heat.hottest) | Heat.pinned);
const UNPINNED = forEachHeat((heat) => heat & ~Heat.pinned);

type MustStay = (slot: number) => boolean | undefined;

/**
 * Chooses which embeddings leave memory. Most ids are seen only once, and under one rule for all they would push out those
 * that come back. So, as in S3-FIFO, new embeddings have a small share of their own, which they leave in turn. The others
 * leave by the clock algorithm: each use warms a slot, each pass of a hand cools it, and a cold one goes.
 */
export class SlotHeat {
  /** How many slots are in use. */
  size = 0;
  #newCount = 0;
  #heat = new Uint8Array(0);
  /** Freed slots are filled again just behind a hand, so it comes to the oldest first. */
  #newHand = 0;
  #clockHand = 0;

  constructor(private readonly kernels: TableKernels) {}

  /** Makes room for slots below `length`. */
  reserve(length: number): void {
    const heat = new Uint8Array(length);
    heat.set(this.#heat);
    this.#heat = heat;
  }

  add(slot: number, isNew: boolean): void {
    this.#heat[slot] = isNew ? Heat.new : Heat.cold;
    this.size++;
    this.#newCount += Number(isNew);
  }

  remove(slot: number): void {
    this.size--;
    this.#newCount -= Number(this.#heat[slot] === Heat.new);
    this.#heat[slot] = Heat.free;
  }

  /** Notes a use of the slots among `places`, and keeps them from being evicted while `makeRoom` runs. */
  use(places: Int32Array, makeRoom: () => void): void {
    const args = { heat: this.#heat, places, counted: Heat.new };
    this.#newCount -= this.kernels.changeHeat({ next: WARMED_AND_PINNED, ...args });
    makeRoom();
    this.kernels.changeHeat({ next: UNPINNED, ...args });
  }

  /**
   * Removes a slot for each place in `victims`, and lists them there. It spares those that `mustStay`. Returns how many it
   * has found.
   */
  evict(victims: Int32Array, mustStay: MustStay): number {
    const surplus = Math.max(0, this.#newCount + victims.length - Math.floor(NEW_SHARE * this.size));
    let found = this.#evictNew(victims.subarray(0, surplus), mustStay);
    found += this.#evictCold(victims.subarray(found), mustStay);
    return found + this.#evictNew(victims.subarray(found), mustStay);
  }

  #evictNew(victims: Int32Array, mustStay: MustStay): number {
    const heat = this.#heat;
    const wanted = Math.min(victims.length, this.#newCount);
    let [slot, found, visits] = [this.#newHand, 0, heat.length];
    while (found < wanted && visits > 0) {
      // List them first, without a branch, which would be mispredicted.
      let listed = found;
      for (; listed < wanted && visits > 0; visits--) {
        slot = slot + 1 < heat.length ? slot + 1 : 0;
        victims[listed] = slot;
        listed += Number(heat[slot] === Heat.new);
      }
      for (let i = found; i < listed; i++) {
        if (mustStay(victims[i])) continue;
        this.remove(victims[i]);
        victims[found++] = victims[i];
      }
    }
    this.#newHand = slot;
    return found;
  }

  #evictCold(victims: Int32Array, mustStay: MustStay): number {
    const heat = this.#heat;
    let [slot, found] = [this.#clockHand, 0];
    for (let visits = Heat.hottest * heat.length; found < victims.length && visits > 0; visits--) {
      slot = slot + 1 < heat.length ? slot + 1 : 0;
      if (heat[slot] < Heat.cold || heat[slot] >= Heat.pinned || mustStay(slot)) continue;
      if (heat[slot] > Heat.cold) heat[slot]--;
      else {
        this.remove(slot);
        victims[found++] = slot;
      }
    }
    this.#clockHand = slot;
    return found;
  }
}
