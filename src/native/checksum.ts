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

let implementation: Addon["crc32c"] | undefined;

/** CRC-32C of `bytes`. To checksum in pieces, pass the checksum of the bytes before them as `previous`. */
export function crc32c(bytes: Uint8Array, previous = 0): number {
  implementation ??= addonIfWanted()?.crc32c ?? referenceCrc32c;
  return implementation({ bytes, previous });
}
