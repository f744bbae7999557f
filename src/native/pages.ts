/** A numbered list of zeroed memory blocks, so that a kernel takes one argument and not an array for each block. */
export interface Pages {
  /** Replaces any page of that number. The view is valid until its page is replaced or released. */
  allocate(page: number, words: number): Int32Array;
  /** The same, for a page that only kernels touch. V8 counts a view as heap, and collects garbage more often. */
  allocateWithoutView(page: number, words: number): void;
  move(from: number, to: number): void;
  release(page: number): void;
}

const NONE = new Int32Array(0);

export class ArrayPages implements Pages {
  readonly words: Int32Array[] = [];
  readonly floats: Float32Array[] = [];
  readonly halves: Uint16Array[] = [];

  allocate(page: number, words: number): Int32Array {
    return this.#set(page, new Int32Array(words));
  }

  allocateWithoutView(page: number, words: number): void {
    this.allocate(page, words);
  }

  move(from: number, to: number): void {
    this.#set(to, this.words[from]);
    this.release(from);
  }

  release(page: number): void {
    this.#set(page, NONE);
  }

  #set(page: number, words: Int32Array): Int32Array {
    this.words[page] = words;
    this.floats[page] = new Float32Array(words.buffer);
    this.halves[page] = new Uint16Array(words.buffer);
    return words;
  }
}
