import type { Faults } from "./faults.js";
import { MAP_READ, Usage } from "./flags.js";

const MIN_BYTES = 2 ** 10;
/** Larger buffers are freed after each use. */
const MAX_KEPT_BYTES = 2 ** 27;
/** A turn of the event loop that is shorter than this had nothing to do. */
const IDLE_TURN_MS = 0.2;
const MAX_NAP_MS = 1;
/** A nap is this share of the wait so far, and so adds at most that share to it. */
const NAP_SHARE = 1 / 16;

const NEVER_CHANGED = new Int32Array(new SharedArrayBuffer(4));

/** The buffers through which results reach the host. */
export class Readback {
  /** By their size, which is a power of two. */
  readonly #spare = new Map<number, GPUBuffer[]>();
  #pending = 0;
  #isNapping = false;

  constructor(
    private readonly device: GPUDevice,
    private readonly faults: Faults,
  ) {}

  take(bytes: number): GPUBuffer {
    const size = bytes > MAX_KEPT_BYTES ? bytes : 2 ** Math.ceil(Math.log2(Math.max(bytes, MIN_BYTES)));
    return this.#spare.get(size)?.pop() ?? this.device.createBuffer({ size, usage: Usage.mapRead | Usage.copyTarget });
  }

  /** Call it once the copy into `buffer` has been submitted. It takes the buffer back when `use` has ended. */
  async read<T>(buffer: GPUBuffer, bytes: number, use: (mapped: ArrayBuffer) => T): Promise<T> {
    this.#pending++;
    if (!this.#isNapping) this.#napWhileIdle(performance.now());
    try {
      await this.faults.check(buffer.mapAsync(MAP_READ, 0, bytes));
    } finally {
      this.#pending--;
    }
    const result = use(buffer.getMappedRange(0, bytes));
    buffer.unmap();
    if (buffer.size > MAX_KEPT_BYTES) buffer.destroy();
    else this.#spare.set(buffer.size, [...(this.#spare.get(buffer.size) ?? []), buffer]);
    return result;
  }

  /** While a result is due, Dawn polls on every turn of the event loop, which would take a core from the reader. */
  #napWhileIdle(idleSince: number): void {
    this.#isNapping = this.#pending > 0;
    if (!this.#isNapping) return;
    const before = performance.now();
    setImmediate(() => {
      const now = performance.now();
      const isIdle = now - before < IDLE_TURN_MS && this.#pending > 0;
      if (isIdle) Atomics.wait(NEVER_CHANGED, 0, 0, Math.min(MAX_NAP_MS, NAP_SHARE * (now - idleSince)));
      this.#napWhileIdle(isIdle ? idleSince : now);
    });
  }
}
