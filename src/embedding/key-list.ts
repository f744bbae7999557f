import { grown } from "../base/arrays.js";
import { KEY_WORDS } from "../kernels/bags.js";
import { Place } from "../kernels/id-index.js";

/** A reusable list of keys, each with a place and its position in the list that it was picked from. */
export class KeyList {
  length = 0;
  #keys = new Int32Array(0);
  #places = new Int32Array(0);
  #origins = new Int32Array(0);

  /** Empties the list, and makes room for `most` keys. */
  reset(most: number): this {
    this.length = 0;
    this.#keys = grown(this.#keys, KEY_WORDS * most);
    this.#places = grown(this.#places, most);
    this.#origins = grown(this.#origins, most);
    return this;
  }

  pick(keys: Int32Array, origin: number, place: number): void {
    const at = this.length++;
    for (let word = 0; word < KEY_WORDS; word++) this.#keys[KEY_WORDS * at + word] = keys[KEY_WORDS * origin + word];
    this.#places[at] = place;
    this.#origins[at] = origin;
  }

  /** Picks those of the keys [from, to) whose place is `absent`. */
  pickAbsent(keys: Int32Array, places: Int32Array, from: number, to: number): void {
    const origins = this.#origins;
    let end = this.length;
    // Listed first, so that no branch has to guess which they are.
    for (let i = from; i < to; i++) {
      origins[end] = i;
      end += Number(places[i] === Place.absent);
    }
    while (this.length < end) this.pick(keys, origins[this.length], Place.absent);
  }

  get keys(): Int32Array {
    return this.#keys.subarray(0, KEY_WORDS * this.length);
  }

  get places(): Int32Array {
    return this.#places.subarray(0, this.length);
  }

  get origins(): Int32Array {
    return this.#origins.subarray(0, this.length);
  }
}
