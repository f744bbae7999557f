// Parquet's hybrid of repeated and bit-packed runs, for levels and dictionary indices. hyparquet's own decoder
// goes bit by bit, and trusts a run's length.

/** One unaligned word holds any value of this many bits. */
const WIDEST = 25;

function unpack(view: DataView, at: number, width: number, values: Int32Array, from: number, to: number): void {
  const mask = (1 << width) - 1;
  for (let index = from, bit = 0; index < to; index++, bit += width)
    values[index] = (view.getInt32(at + (bit >>> 3), true) >>> (bit & 7)) & mask;
}

/** Fills `values`, or throws. */
export function decodeRuns(bytes: Buffer, width: number, values: Int32Array): Int32Array {
  if (!(width <= WIDEST)) throw new Error(`values of ${width} bits`);
  const padded = Buffer.concat([bytes], bytes.length + 4);
  const view = new DataView(padded.buffer, padded.byteOffset, padded.length);
  for (let at = 0, filled = 0; filled < values.length; ) {
    let header = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      if (at >= bytes.length || shift > 28) throw new Error("a page has too few values");
      byte = bytes[at++];
      header |= (byte & 0x7f) << shift;
    }
    const isPacked = (header & 1) === 1;
    const end = Math.min(values.length, filled + (header >>> 1) * (isPacked ? 8 : 1));
    const next = at + Math.ceil(((isPacked ? end - filled : 1) * width) / 8);
    if (next > bytes.length) throw new Error("a page has too few values");
    if (isPacked) unpack(view, at, width, values, filled, end);
    else values.fill(view.getInt32(at, true) & ((1 << width) - 1), filled, end);
    at = next;
    filled = end;
  }
  return values;
}

export function countOf(levels: Int32Array, level: number): number {
  let count = 0;
  for (let at = 0; at < levels.length; at++) count += +(levels[at] === level);
  return count;
}

/** Turns definition levels into a page's indices. Without `places`, the values come in order. */
export function placeValues(levels: Int32Array, defined: number, places: Int32Array | undefined, size: number): void {
  const last = places ? places.length - 1 : 0;
  // No branch on a null, as nulls fall at random.
  for (let at = 0, next = 0; at < levels.length; at++) {
    const isDefined = +(levels[at] === defined);
    const index = (0 - isDefined) & (1 + (places ? places[Math.min(next, last)] : next));
    next += isDefined;
    if (index > size) throw new Error("a page names a value that it lacks");
    levels[at] = index;
  }
}
