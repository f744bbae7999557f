import type { Kernels } from "./kernels.js";
import { loadKernels } from "./load.js";

let kernels: Kernels | undefined;

/** CRC-32C of `bytes`. To checksum in pieces, pass the checksum of the bytes before them as `previous`. */
export function crc32c(bytes: Uint8Array, previous = 0): number {
  kernels ??= loadKernels({ threads: 1 });
  return kernels.crc32c({ bytes, previous });
}
