// Training's forward pass, with rows from an export's store in the place of live tables.

import { Network } from "../backend/cpu/network.js";
import { grown } from "../base/arrays.js";
import type { Batch } from "../data/loader/batch.js";
import { DistinctIds } from "../embedding/distinct-ids.js";
import { lookupsOf } from "../embedding/lookups.js";
import type { Bundle } from "../export/bundle.js";
import { openRows } from "../export/stores/open-rows.js";
import type { Revision, RowAccess, RowRequest, RowStore } from "../export/stores/row-store.js";
import { type Schema, type TableUse, tableUses } from "../features/schema.js";
import type { Kernels } from "../native/kernels.js";
import { KEY_WORDS } from "../native/table/bags.js";
import { loadWeights, type Scorer } from "./scorer.js";

export interface BundleScorerOptions {
  kernels: Kernels;
  /** In one batch. */
  maxRows: number;
  access?: RowAccess;
}

/** Tables whose rows have one shape. */
interface Group {
  dim: number;
  width: number;
  /** Their numbers in the manifest. */
  tables: number[];
  /** For the deep part of a row, and for its wide weights if it has any. */
  lookups: Int32Array[];
}

/** What one batch needs of a group while its rows are read. */
interface Reading extends RowRequest {
  ids: DistinctIds;
}

function groupsOf({ schema, manifest }: Bundle): Group[] {
  const uses = tableUses(schema);
  const dims = manifest.tables.map(({ name }) => (uses.find((use) => use.table === name) as TableUse).dim);
  return [...new Set(dims)].map((dim) => {
    const tables = [...dims.keys()].filter((table) => dims[table] === dim);
    const { width } = manifest.tables[tables[0]];
    const names = tables.map((table) => manifest.tables[table].name);
    return { dim, width, tables, lookups: lookupsOf(uses, names, width - dim) };
  });
}

export class BundleScorer implements Scorer {
  readonly schema: Schema;
  readonly #network: Network;
  readonly #groups: Group[];
  /** Buffers that no batch is using. */
  readonly #spare: Reading[][] = [];
  #revision: Revision;

  private constructor(
    private readonly bundle: Bundle,
    private readonly store: RowStore,
    private readonly options: BundleScorerOptions,
  ) {
    this.schema = bundle.schema;
    this.#network = new Network(bundle.graph, options.kernels, { maxRows: options.maxRows });
    this.#groups = groupsOf(bundle);
    this.#revision = { step: bundle.manifest.step, dense: bundle.dense };
    loadWeights(this.#network, bundle.dense, bundle.path);
  }

  static async open(bundle: Bundle, options: BundleScorerOptions): Promise<BundleScorer> {
    const store = await openRows(bundle, options.access);
    try {
      return new BundleScorer(bundle, store, options);
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  get step(): number {
    return this.#revision.step;
  }

  /** Throws a RowsUnavailableError where the store cannot give the rows. */
  async score(batch: Batch): Promise<Float32Array> {
    const readings = this.#spare.pop() ?? this.#groups.map((group) => this.#newReading(group));
    for (const [at, reading] of readings.entries()) {
      reading.keys = reading.ids.collect(batch, undefined).keys;
      reading.values = grown(reading.values, (reading.keys.length / KEY_WORDS) * this.#groups[at].width);
    }
    // After a failure the buffers are dropped, as a part of the read may still write to them.
    const revision = await this.store.read(readings);
    // Nothing waits from here on, so no other batch comes between the weights and their use.
    const network = this.#network;
    this.#adopt(revision);
    for (const [at, reading] of readings.entries()) this.#pool(this.#groups[at], reading);
    this.#spare.push(readings);
    const dense = network.input("dense");
    dense.values.set(batch.dense.subarray(0, batch.rows * dense.stride));
    network.forward(batch.rows);
    return network.logits.slice(0, batch.rows * this.schema.labels.length);
  }

  async check(): Promise<void> {
    this.#adopt(await this.store.read([]));
  }

  close(): Promise<void> {
    return this.store.close();
  }

  #adopt(revision: Revision): void {
    if (revision.dense !== this.#revision.dense) loadWeights(this.#network, revision.dense, this.bundle.path);
    this.#revision = revision;
  }

  #newReading({ tables, lookups }: Group): Reading {
    const ids = new DistinctIds(this.options.kernels, tables.length, lookups[0]);
    return { ids, tables, keys: ids.keys, values: new Float32Array(0) };
  }

  #pool({ dim, width, lookups }: Group, { ids, values }: Reading): void {
    for (const [part, lookup] of lookups.entries()) {
      const { values: pooled, stride } = this.#network.input(part === 0 ? "embeddings" : "wide");
      const [from, to] = part === 0 ? [0, dim] : [dim, width];
      this.options.kernels.pool({ ...ids.bags, lookups: lookup, values, rowWidth: width, from, to, pooled, stride });
    }
  }
}
