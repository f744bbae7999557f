// The parts of objects that were downloaded last, or are on their way.
import { CACHE_BYTES, type ListedObject, MAX_RANGE_BYTES } from "./messages.js";

/** Small, because a shuffled block of text is only four times as long, and its neighbours are not wanted. */
const PAGE_BYTES = 2 ** 15;
const PAGES_IN_REQUEST = MAX_RANGE_BYTES / PAGE_BYTES;

/** Downloads the bytes from `start` to before `end`. */
export type Download = (start: number, end: number) => Promise<Buffer>;

export class PageCache {
  /** The page that was asked for longest ago comes first. */
  readonly #pages = new Map<string, Promise<Buffer>>();

  /** Downloads those pages of a range that are not here yet, with one request for neighbours. */
  request(object: ListedObject, offset: number, length: number, download: Download): Promise<Buffer>[] {
    const [first, end] = [Math.floor(offset / PAGE_BYTES), Math.ceil((offset + length) / PAGE_BYTES)];
    const keys = Array.from({ length: end - first }, (_, at) => `${first + at} ${object.etag} ${object.url}`);
    const pages = keys.map((key, at) => {
      if (!this.#pages.has(key)) {
        const ahead = keys.slice(at, at + PAGES_IN_REQUEST);
        const present = ahead.findIndex((next) => this.#pages.has(next));
        const missing = present < 0 ? ahead : ahead.slice(0, present);
        const start = (first + at) * PAGE_BYTES;
        this.#add(missing, download(start, Math.min(object.bytes, start + missing.length * PAGE_BYTES)));
      }
      const page = this.#pages.get(key) as Promise<Buffer>;
      this.#pages.delete(key);
      this.#pages.set(key, page);
      return page;
    });
    for (const oldest of this.#pages.keys()) {
      if (this.#pages.size <= CACHE_BYTES / PAGE_BYTES) break;
      this.#pages.delete(oldest);
    }
    return pages;
  }

  /** Fills `into` with the bytes from `offset`. */
  async read(object: ListedObject, offset: number, into: Buffer, download: Download): Promise<void> {
    let filled = 0;
    for (const page of await Promise.all(this.request(object, offset, into.length, download)))
      filled += page.copy(into, filled, filled === 0 ? offset % PAGE_BYTES : 0);
  }

  clear(): void {
    this.#pages.clear();
  }

  #add(keys: readonly string[], downloading: Promise<Buffer>): void {
    for (const [at, key] of keys.entries()) {
      // A copy, so that a page that stays does not keep its whole download in memory.
      const page = downloading.then((bytes) => Buffer.from(bytes.subarray(at * PAGE_BYTES, (at + 1) * PAGE_BYTES)));
      // The next read tries again, and reports the failure.
      page.catch(() => this.#pages.delete(key));
      this.#pages.set(key, page);
    }
  }
}
