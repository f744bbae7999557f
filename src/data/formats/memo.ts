import { asFloats } from "../../base/arrays.js";

const SIZE_BITS = 15;

/** Remembers a function's values by the bits of its float32 argument. Counts repeat, and logarithms are slow. */
export class Memo {
  /** An argument, and then its value. */
  readonly #words = new Int32Array(2 << SIZE_BITS);
  readonly #floats = asFloats(this.#words);

  constructor(private readonly compute: (value: number) => number) {
    // An unused entry reads as that of the argument 0, which is only ever sought in the first.
    this.#floats[1] = compute(0);
  }

  ofBits(bits: number): number {
    const at = (Math.imul(bits ^ (bits >>> 15), 0x9e3779b1) >>> (32 - SIZE_BITS)) << 1;
    if (this.#words[at] !== bits) this.#remember(at, bits);
    return this.#floats[at + 1];
  }

  #remember(at: number, bits: number): void {
    this.#words[at] = bits;
    this.#floats[at + 1] = this.compute(this.#floats[at]);
  }
}
