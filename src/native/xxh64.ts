// XXH64 with seed 0, in 32-bit halves: BigInt arithmetic is ten times slower, and a server hashes every text id.

/** Low and high words: the five primes, the four sums, the hash and a term. */
const W = new Int32Array(22);
const [P1, P2, P3, P4, P5, SUMS, HASH, TERM] = [0, 2, 4, 6, 8, 10, 18, 20];
const WIDE = new BigUint64Array(W.buffer);
WIDE.set([0x9e3779b185ebca87n, 0xc2b2ae3d27d4eb4fn, 0x165667b19e3779f9n, 0x85ebca77c2b2ae63n, 0x27d4eb2f165667c5n]);
const FIRST_SUMS = new Int32Array(BigUint64Array.of(WIDE[0] + WIDE[1], WIDE[1], 0n, -WIDE[0]).buffer);

function set(at: number, low: number, high: number): void {
  W[at] = low;
  W[at + 1] = high;
}

function add(at: number, low: number, high: number): void {
  const sum = (W[at] + low) | 0;
  set(at, sum, W[at + 1] + high + (sum >>> 0 < low >>> 0 ? 1 : 0));
}

function multiply(at: number, by: number): void {
  const low = Math.imul(W[at], W[by]);
  // A double misses only the product's last 11 bits, which are known.
  const carry = (((W[at] >>> 0) * (W[by] >>> 0) - (low >>> 0)) / 2 ** 32 + 0.5) | 0;
  set(at, low, carry + Math.imul(W[at], W[by + 1]) + Math.imul(W[at + 1], W[by]));
}

function rotate(at: number, bits: number): void {
  set(at, (W[at] << bits) | (W[at + 1] >>> (32 - bits)), (W[at + 1] << bits) | (W[at] >>> (32 - bits)));
}

/** Scrambles the term. `sum` joins it half-way, if there is one. */
function round(low: number, high: number, sum?: number): void {
  set(TERM, low, high);
  multiply(TERM, P2);
  if (sum !== undefined) add(TERM, W[sum], W[sum + 1]);
  rotate(TERM, 31);
  multiply(TERM, P1);
}

function mixTerm(bits: number, factor: number, addend?: number): void {
  set(HASH, W[HASH] ^ W[TERM], W[HASH + 1] ^ W[TERM + 1]);
  if (bits > 0) rotate(HASH, bits);
  multiply(HASH, factor);
  if (addend !== undefined) add(HASH, W[addend], W[addend + 1]);
}

const wordAt = (bytes: Uint8Array, at: number): number =>
  bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);

function hashStripes(bytes: Uint8Array, end: number): void {
  W.set(FIRST_SUMS, SUMS);
  for (let at = 0; at < end; at += 8) {
    const sum = SUMS + (at % 32) / 4;
    round(wordAt(bytes, at), wordAt(bytes, at + 4), sum);
    set(sum, W[TERM], W[TERM + 1]);
  }
  set(HASH, 0, 0);
  for (const [lane, bits] of [1, 7, 12, 18].entries()) {
    set(TERM, W[SUMS + 2 * lane], W[SUMS + 2 * lane + 1]);
    rotate(TERM, bits);
    add(HASH, W[TERM], W[TERM + 1]);
  }
  for (let sum = SUMS; sum < HASH; sum += 2) {
    round(W[sum], W[sum + 1]);
    mixTerm(0, P1, P4);
  }
}

/** Writes the low and high word of the hash of the first `length` bytes. */
export function xxh64Words(bytes: Uint8Array, length: number, words: Int32Array): void {
  let at = length - (length % 32);
  if (at > 0) hashStripes(bytes, at);
  else set(HASH, W[P5], W[P5 + 1]);
  add(HASH, length, 0);
  for (; at + 8 <= length; at += 8) {
    round(wordAt(bytes, at), wordAt(bytes, at + 4));
    mixTerm(27, P1, P4);
  }
  for (; at + 4 <= length; at += 4) {
    set(TERM, wordAt(bytes, at), 0);
    multiply(TERM, P1);
    mixTerm(23, P2, P3);
  }
  for (; at < length; at++) {
    set(TERM, bytes[at], 0);
    multiply(TERM, P5);
    mixTerm(11, P1);
  }
  W[HASH] ^= W[HASH + 1] >>> 1;
  multiply(HASH, P2);
  set(HASH, W[HASH] ^ ((W[HASH] >>> 29) | (W[HASH + 1] << 3)), W[HASH + 1] ^ (W[HASH + 1] >>> 29));
  multiply(HASH, P3);
  words[0] = W[HASH] ^ W[HASH + 1];
  words[1] = W[HASH + 1];
}

export function xxh64(bytes: Uint8Array): bigint {
  xxh64Words(bytes, bytes.length, W.subarray(TERM));
  return WIDE[TERM / 2];
}
