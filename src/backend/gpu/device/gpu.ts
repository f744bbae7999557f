// A GPU, as the rest of recloom sees it. WebGPU's own types stay behind this, so that users need not install them.
import type { DeviceBuffer, FieldValues, Kernel, View } from "./kernel.js";

/** Where a profile counts some work. */
export interface ProfileEntry {
  seconds: Map<string, number>;
  label: string;
}

/** Calls take effect in their order. They are only recorded, until `submit` or a `read` sends them off. */
export interface Gpu {
  /** The adapter's. */
  readonly name: string;
  /** The size of the largest buffer that a kernel can bind. */
  readonly maxWords: number;
  /** Since it was opened. */
  readonly counters: Readonly<Record<"submissions" | "dispatches" | "bytesSent" | "bytesReceived", number>>;
  /** While this is set, the time of every kernel is added there, if the adapter has a clock. */
  profiled: ProfileEntry | undefined;

  /** Gives `buffer` new memory, filled with zeros. */
  allocate(buffer: DeviceBuffer, words: number): void;
  free(buffer: DeviceBuffer): void;
  /** If a recorded call uses the buffer, this costs a submission. */
  write(to: View, values: Float32Array | Int32Array): void;
  /** For values that kernels read only now. The view is valid until the next `submit` or `await`. */
  upload(values: Float32Array | Int32Array, stride?: number): View;
  run(kernel: Kernel, groups: number, values: FieldValues): void;
  /** All of `from`, to the start of `to`. */
  copy(from: DeviceBuffer, to: DeviceBuffer): void;
  clear(from: View, words: number): void;
  /**
   * A copy of the words, as they are after the calls so far. Calls that follow before the next `await` go into the
   * same submission. Rejects if the device has been lost or has run out of memory.
   */
  read(from: View, words: number): Promise<ArrayBuffer>;
  /** As `read`, without the copy, which is dear for megabytes at every step. The bytes are valid only during `use`. */
  borrow<T>(from: View, words: number, use: (bytes: ArrayBuffer) => T): Promise<T>;
  submit(): void;
}
