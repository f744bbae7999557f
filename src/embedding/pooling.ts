// From one embedding for each distinct id to the graph's pooled inputs, and back for the gradients. Training and every
// scorer pool here, wherever the embeddings come from.
import type { TableUse } from "../features/schema.js";
import { type PoolArgs, packLookups } from "../native/table/bags.js";
import { Combiner } from "../native/table/constants.js";
import type { TableKernels } from "../native/table/kernels.js";
import { DistinctIds } from "./distinct-ids.js";

/** An input of the graph: one part of each of these features' pooled embeddings, side by side in this order. */
export interface PooledInput {
  features: readonly string[];
  part: "embedding" | "wide";
}

/** `[examples, stride]`: the memory of an input, or of its gradient. */
export interface PooledMatrix {
  values: Float32Array;
  stride: number;
}

/** What a model asks of its tables. */
export interface PoolingSpec {
  /** The features that a batch holds ids for, in its order. */
  features: readonly TableUse[];
  inputs: readonly PooledInput[];
  /** The wide weights that every embedding ends in, after its feature's `dim` values. It may be 0. */
  wideWidth: number;
}

/** One call of the pooling kernel: the columns [from, to) of the embeddings go into the input of this number. */
interface PoolCall {
  input: number;
  lookups: Int32Array;
  from: number;
  to: number;
}

/** Pools for a group of tables whose embeddings have one width. */
export class Pooling {
  /** Of an embedding, its wide weights included. */
  readonly width: number;
  readonly #allLookups: Int32Array;
  readonly #calls: PoolCall[];

  constructor(
    private readonly kernels: TableKernels,
    { features, inputs, wideWidth }: PoolingSpec,
    private readonly tables: readonly string[],
  ) {
    const { dim } = features.find(({ table }) => table === tables[0]) as TableUse;
    this.width = dim + wideWidth;
    const byName = new Map(features.map((feature, number) => [feature.name, { ...feature, number }]));

    /** The kernels' `lookups` for those of the named features that use these tables. */
    const lookupsFor = (names: readonly string[], widthOf: (feature: TableUse) => number): Int32Array => {
      let end = 0;
      const lookups = names.map((name) => {
        const feature = byName.get(name);
        if (!feature) throw new Error(`the graph pools ${name}, which is no id feature of the schema`);
        const column = end;
        end += widthOf(feature);
        return {
          table: tables.indexOf(feature.table),
          feature: feature.number,
          // A batch's weights are already divided by their total where the pooling is a mean.
          combiner: Combiner[feature.weighted ? "weighted" : feature.pooling],
          column,
        };
      });
      return packLookups(lookups.filter(({ table }) => table >= 0).sort((a, b) => a.table - b.table));
    };

    this.#allLookups = lookupsFor([...byName.keys()], () => 0);
    this.#calls = inputs
      .map(({ features: names, part }, input) =>
        part === "wide"
          ? { input, lookups: lookupsFor(names, () => wideWidth), from: dim, to: this.width }
          : { input, lookups: lookupsFor(names, (feature) => feature.dim), from: 0, to: dim },
      )
      .filter(({ lookups, from, to }) => lookups.length > 0 && to > from);
  }

  /** Buffers for finding the distinct ids that a batch has for these tables. */
  newIds(): DistinctIds {
    return new DistinctIds(this.kernels, this.tables.length, this.#allLookups);
  }

  /** `embeddings` is `[keys of ids, width]`. `inputs` has a matrix for each of the spec's inputs, in their order. */
  pool(ids: DistinctIds, embeddings: Float32Array, inputs: readonly PooledMatrix[]): void {
    for (const call of this.#calls) this.kernels.pool(this.#argsOf(call, ids, embeddings, inputs[call.input]));
  }

  /** Sets `sums`, `[keys of ids, width]`, to each embedding's gradient, summed over the examples and the inputs. */
  unpool(ids: DistinctIds, sums: Float32Array, gradients: readonly PooledMatrix[]): void {
    // The first call clears the sums, on all threads. There is none if no input reads these tables.
    if (this.#calls.length === 0) sums.fill(0, 0, ids.places.length * this.width);
    for (const call of this.#calls) {
      const clear = call === this.#calls[0];
      this.kernels.unpool({ starts: ids.starts, clear, ...this.#argsOf(call, ids, sums, gradients[call.input]) });
    }
  }

  #argsOf({ lookups, from, to }: PoolCall, ids: DistinctIds, values: Float32Array, matrix: PooledMatrix): PoolArgs {
    const { rows, offsets, inverse, weights } = ids.bags;
    const { values: pooled, stride } = matrix;
    return { rows, offsets, inverse, weights, lookups, values, rowWidth: this.width, from, to, pooled, stride };
  }
}
