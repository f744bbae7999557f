// A step's weights, and later their gradients, are `[keys, width]`. Lists give a batch any number of keys, so this
// matrix may not fit one buffer. It is then cut into bands of columns, which every kernel can take one at a time.
import type { Gpu } from "../../backend/gpu/device/gpu.js";
import type { DeviceMemory } from "../../backend/gpu/device/memory.js";
import type { DeviceMatrix } from "../../backend/gpu/kernels/sums.js";
import { sum } from "../../base/arrays.js";

export interface Band extends DeviceMatrix {
  /** Its first column in the whole matrix. */
  firstColumn: number;
}

/** The columns [from, to) of an embedding. */
interface Columns {
  from: number;
  to: number;
}

/** `[rows, width]`, in as few bands as will do. Every call with this `memory` reuses their buffers. */
function bandsOf(memory: DeviceMemory, rows: number, width: number): Band[] {
  const most = Math.max(1, Math.floor(memory.gpu.maxWords / rows));
  const bands: Band[] = [];
  for (let firstColumn = 0; firstColumn < width; firstColumn += most) {
    const own = Math.min(most, width - firstColumn);
    bands.push({ view: memory.scratch(`band ${bands.length}`, rows, own), rows, width: own, firstColumn });
  }
  return bands;
}

/** All zeros. */
export function clearedBands(memory: DeviceMemory, rows: number, width: number): Band[] {
  const bands = bandsOf(memory, rows, width);
  for (const band of bands) memory.gpu.clear(band.view, rows * band.width);
  return bands;
}

function columnsOf(whole: Float32Array, stride: number, { rows, width, firstColumn }: Band): Float32Array {
  const own = new Float32Array(rows * width);
  for (let row = 0, at = firstColumn; row < rows; row++, at += stride)
    own.set(whole.subarray(at, at + width), row * width);
  return own;
}

/** A copy of the host's `[rows, width]`. */
export function writeBands(memory: DeviceMemory, values: Float32Array, rows: number, width: number): Band[] {
  const bands = bandsOf(memory, rows, width);
  for (const band of bands)
    memory.gpu.write(band.view, bands.length === 1 ? values.subarray(0, rows * width) : columnsOf(values, width, band));
  return bands;
}

/** The whole matrix, on the host. */
export async function readBands(gpu: Gpu, bands: readonly Band[]): Promise<Float32Array> {
  const parts = await Promise.all(bands.map(({ view, rows, width }) => gpu.read(view, rows * width)));
  if (parts.length === 1) return new Float32Array(parts[0]);
  const stride = sum(bands.map(({ width }) => width));
  const whole = new Float32Array(bands[0].rows * stride);
  for (const [at, { rows, width, firstColumn }] of bands.entries()) {
    const own = new Float32Array(parts[at]);
    for (let row = 0; row < rows; row++)
      whole.set(own.subarray(row * width, (row + 1) * width), row * stride + firstColumn);
  }
  return whole;
}

/** Each band that has some of these columns, with those that it has. */
export function overlaps(bands: readonly Band[], { from, to }: Columns): (Columns & { band: Band })[] {
  return bands
    .map((band) => ({ band, from: Math.max(from, band.firstColumn), to: Math.min(to, band.firstColumn + band.width) }))
    .filter((overlap) => overlap.from < overlap.to);
}
