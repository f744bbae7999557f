import { asFloats } from "../base/arrays.js";

/**
 * Remembers a function's float32 values by the bits of its float32 argument. Counts repeat, and a logarithm, or a
 * branch on whether one is missing or large, costs more than reading its cell.
 */
export class Memo {
  /** An argument, and then its value. */
  readonly #words: Int32Array;
  readonly #floats: Float32Array;
  readonly #shift: number;

  constructor(
    private readonly compute: (value: number) => number,
    sizeBits: number,
  ) {
    this.#words = new Int32Array(2 << sizeBits);
    this.#floats = asFloats(this.#words);
    this.#shift = 32 - sizeBits;
    // An unused entry reads as that of the argument 0, which is only ever sought in the first.
    this.#floats[1] = compute(0);
  }

  ofBits(bits: number): number {
    const at = (Math.imul(bits ^ (bits >>> 15), 0x9e3779b1) >>> this.#shift) << 1;
    if (this.#words[at] !== bits) this.#remember(at, bits);
    return this.#floats[at + 1];
  }

  #remember(at: number, bits: number): void {
    this.#words[at] = bits;
    this.#floats[at + 1] = this.compute(this.#floats[at]);
  }
}
