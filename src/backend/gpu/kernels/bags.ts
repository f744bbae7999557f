// Pooling and its gradient, as in native/table/bags.ts.
import { asBytes, grown } from "../../../base/arrays.js";
import type { DeviceKernels } from "../../../native/device/kernels.js";
import { type Bags, countingOffsets } from "../../../native/table/bags.js";
import { Combiner, Lookup } from "../../../native/table/constants.js";
import { gridKernel, groupsFor, type View } from "../device/kernel.js";
import type { DeviceMemory } from "../device/memory.js";

/** Some bags, and the columns [from, to) of the embeddings that they pool. */
export interface PooledColumns extends Bags {
  from: number;
  to: number;
}

const POOL = gridKernel(
  "pool",
  {
    values: "read f32",
    pooled: "write f32",
    lookups: "read u32",
    offsets: "read u32",
    inverse: "read u32",
    weights: "read f32",
    firstFeature: "u32",
    start: "u32",
    columns: "u32",
  },
  `let lookup = column / args.columns;
   let combiner = lookups(lookup, ${Lookup.combiner});
   let feature = lookups(lookup, ${Lookup.feature}) - args.firstFeature;
   var first = feature * args.rows + row;
   var end = first + 1;
   if (args.offsets_given != 0) {
     first = offsets(feature, row) - offsets(0, 0);
     end = offsets(feature, row + 1) - offsets(0, 0);
   }
   var scale = select(1.0, 1.0 / f32(max(1, end - first)), combiner == ${Combiner.mean});
   var total = 0.0;
   for (var at = first; at < end; at++) {
     if (combiner == ${Combiner.weighted}) { scale = weights(0, at); }
     total += scale * values(inverse(0, at), args.start + column % args.columns);
   }
   set_pooled(row, lookups(lookup, ${Lookup.column}) + column % args.columns, total);`,
);

function wordOfEach(lookups: Int32Array, word: number): Int32Array {
  return lookups.filter((_, at) => at % Lookup.length === word);
}

function hasOneIdInEach(offsets: Int32Array): boolean {
  const [first, end] = [offsets[0], offsets[offsets.length - 1]];
  if (end - first !== offsets.length - 1) return false;
  return asBytes(offsets).equals(asBytes(countingOffsets(end).subarray(first, end + 1)));
}

/** `values` is `[keys, width]`. */
export function pool({ gpu }: DeviceMemory, bags: PooledColumns, values: View, pooled: View): void {
  const { rows, lookups, from, to } = bags;
  const features = wordOfEach(lookups, Lookup.feature);
  const firstFeature = Math.min(...features);
  const offsets = bags.offsets.subarray(firstFeature * rows, (Math.max(...features) + 1) * rows + 1);
  const ids = [offsets[0], offsets[offsets.length - 1]];
  const weights = wordOfEach(lookups, Lookup.combiner).includes(Combiner.weighted) ? bags.weights : undefined;
  const width = features.length * (to - from);
  gpu.run(POOL, groupsFor(rows * width), {
    values,
    pooled,
    lookups: gpu.upload(lookups, Lookup.length),
    offsets: hasOneIdInEach(offsets) ? undefined : gpu.upload(offsets, rows),
    inverse: gpu.upload(bags.inverse.subarray(...ids)),
    weights: weights && gpu.upload(weights.subarray(...ids)),
    firstFeature,
    start: from,
    columns: to - from,
    rows,
    width,
  });
}

/** A common id may have thousands of terms. Whole chunks of this many are summed first, by threads of their own. */
const CHUNK = 64;

const TERM_FIELDS = { gradients: "read f32", addresses: "read u32", scales: "read f32" } as const;
const TERM = `
  fn term(at: u32, column: u32) -> f32 {
    let gradient = gradients(0, addresses(0, at) + column);
    if (args.scales_given == 0) { return gradient; }
    return scales(0, at) * gradient;
  }`;

const SUM_CHUNKS = gridKernel(
  "sum chunks",
  { ...TERM_FIELDS, chunks: "read u32", chunkSums: "write f32" },
  `let chunk = chunks(0, row);
   var total = 0.0;
   for (var at = 0u; at < ${CHUNK}; at++) { total += term(chunk * ${CHUNK} + at, column); }
   set_chunkSums(chunk, column, total);`,
  TERM,
);

const SUM_SEGMENTS = gridKernel(
  "sum segments",
  { ...TERM_FIELDS, starts: "read u32", chunkSums: "read f32", sums: "write f32", start: "u32" },
  `var at = starts(0, row);
   let end = starts(0, row + 1);
   if (at == end) { return; }
   var total = sums(row, args.start + column);
   while (at < end) {
     if (at % ${CHUNK} == 0 && at + ${CHUNK} <= end) {
       total += chunkSums(at / ${CHUNK}, column);
       at += ${CHUNK};
     } else {
       total += term(at, column);
       at++;
     }
   }
   set_sums(row, args.start + column, total);`,
  TERM,
);

/**
 * Sums each key's gradients without atomics. The host sorts the batch's ids by their key, so a key's terms are one
 * segment, in the batch's order, and one thread adds up each column of it.
 */
export class Unpooling {
  /** As `sortTerms` gives them. */
  #starts = new Int32Array(0);
  #addresses = new Int32Array(0);
  #scales = new Float32Array(0);
  #chunks = new Int32Array(0);

  constructor(
    private readonly memory: DeviceMemory,
    private readonly kernels: DeviceKernels,
  ) {}

  /** Adds the gradient of what `pool` made to `sums`, which is `[keys, width]`. */
  add(bags: PooledColumns, gradients: View, sums: View, keys: number): void {
    const { gpu } = this.memory;
    this.#starts = grown(this.#starts, keys + 1);
    this.#addresses = grown(this.#addresses, bags.inverse.length);
    this.#scales = grown(this.#scales, bags.inverse.length);
    const [starts, addresses, scales] = [this.#starts.subarray(0, keys + 1), this.#addresses, this.#scales];
    const isScaled = this.kernels.sortTerms({ stride: gradients.stride, starts, addresses, scales, ...bags });
    const terms = starts[keys];
    const chunks = this.#wholeChunks(keys, terms);
    const width = bags.to - bags.from;
    const shared = {
      gradients,
      addresses: gpu.upload(addresses.subarray(0, terms)),
      scales: isScaled ? gpu.upload(scales.subarray(0, terms)) : undefined,
      chunkSums: this.memory.scratch("chunk sums", Math.ceil(terms / CHUNK), width),
      width,
    };
    gpu.run(SUM_CHUNKS, groupsFor(chunks.length * width), {
      ...shared,
      chunks: gpu.upload(chunks),
      rows: chunks.length,
    });
    gpu.run(SUM_SEGMENTS, groupsFor(keys * width), {
      ...shared,
      starts: gpu.upload(starts),
      sums,
      start: bags.from,
      rows: keys,
    });
  }

  /** The chunks that lie within one key's segment. */
  #wholeChunks(keys: number, terms: number): Int32Array {
    this.#chunks = grown(this.#chunks, Math.ceil(terms / CHUNK));
    const [starts, chunks] = [this.#starts, this.#chunks];
    let count = 0;
    for (let key = 0; key < keys; key++) {
      if (starts[key + 1] - starts[key] < CHUNK) continue;
      for (let chunk = Math.ceil(starts[key] / CHUNK); (chunk + 1) * CHUNK <= starts[key + 1]; chunk++)
        chunks[count++] = chunk;
    }
    return chunks.subarray(0, count);
  }
}
