// Asks for the bytes of the blocks that come next. A request to a bucket takes long, but many can be under way at once.
import { READ_AHEAD_BYTES } from "../../storage/downloads/messages.js";

const MAX_BLOCKS = 64;

export class ReadAhead {
  /** The sizes of the blocks that have been asked for, from the place `#first` in the epoch's order. */
  #sizes: number[] = [];
  #first = 0;

  /**
   * `prefetch` starts to download the block at a place, and returns how many bytes that is. `lanes` readers share what
   * may be asked for in advance.
   */
  constructor(
    private readonly prefetch: (place: number) => Promise<number>,
    private readonly lanes: number,
  ) {}

  /** Call it when the block at `place` is opened. Blocks from `end` on will not be read. */
  async advanceTo(place: number, end: number): Promise<void> {
    this.#sizes = place > this.#first ? this.#sizes.slice(place - this.#first) : [];
    this.#first = place;
    const sizes = this.#sizes;
    let bytes = sizes.reduce((total, size) => total + size, 0);
    while (place + sizes.length < end && sizes.length < MAX_BLOCKS && bytes < READ_AHEAD_BYTES / this.lanes) {
      sizes.push(await this.prefetch(place + sizes.length));
      bytes += sizes[sizes.length - 1];
    }
  }
}
