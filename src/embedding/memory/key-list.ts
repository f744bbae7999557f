import { grown } from "../../base/arrays.js";
import { KEY_WORDS } from "../../native/table/bags.js";

/** A reusable list of keys, each with a place and its position in the list that it was picked from. */
export class KeyList {
  length = 0;
  #keys = new Int32Array(0);
  #places = new Int32Array(0);
  #origins = new Int32Array(0);

  /** Empties the list, and makes room for `capacity` keys. */
  reset(capacity: number): this {
    this.length = 0;
    this.#keys = grown(this.#keys, KEY_WORDS * capacity);
    this.#places = grown(this.#places, capacity);
    this.#origins = grown(this.#origins, capacity);
    return this;
  }

  /** Appends the key at position `origin` of `keys`. */
  pick(keys: Int32Array, origin: number, place: number): void {
    const at = this.length++;
    for (let word = 0; word < KEY_WORDS; word++) this.#keys[KEY_WORDS * at + word] = keys[KEY_WORDS * origin + word];
    this.#places[at] = place;
    this.#origins[at] = origin;
  }

  /** Keeps only the keys whose place passes the test. */
  keepIf(test: (place: number) => boolean): this {
    const count = this.length;
    this.length = 0;
    for (let at = 0; at < count; at++) {
      if (!test(this.#places[at])) continue;
      const origin = this.#origins[at];
      this.pick(this.#keys, at, this.#places[at]);
      this.#origins[this.length - 1] = origin;
    }
    return this;
  }

  /** Sets the length, for a kernel to fill the list. */
  resize(length: number): this {
    this.reset(length).length = length;
    return this;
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
