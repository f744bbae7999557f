import { sum } from "../base/arrays.js";
import { type Addon, addonIfWanted } from "./addon.js";

/** Castagnoli's polynomial, with its bits reversed. */
const POLYNOMIAL = 0x82f63b78;

const TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let word = byte;
  for (let bit = 0; bit < 8; bit++) word = (word >>> 1) ^ (word & 1 ? POLYNOMIAL : 0);
  return word;
});

export const referenceCrc32c: Addon["crc32c"] = ({ bytes, previous }) => {
  let crc = ~previous;
  for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ TABLE[(crc ^ bytes[i]) & 0xff];
  return ~crc >>> 0;
};

/** CRC-32C of `bytes`. To checksum in pieces, pass the checksum of the bytes before them as `previous`. */
export function crc32c(bytes: Uint8Array, previous = 0): number {
  return (addonIfWanted()?.crc32c ?? referenceCrc32c)({ bytes, previous });
}

/** Fewer bytes take less time than handing them to another thread. */
const MIN_BYTES_FOR_THREAD = 2 ** 18;

/** CRC-32C of the parts together, on another thread if they are long. They must stay unchanged until it has ended. */
export async function crc32cOfParts(parts: readonly Uint8Array[]): Promise<number> {
  const addon = sum(parts.map((part) => part.length)) >= MIN_BYTES_FOR_THREAD ? addonIfWanted() : undefined;
  return addon?.crc32cLater({ parts }) ?? parts.reduce((previous, part) => crc32c(part, previous), 0);
}
