import { grown } from "../../base/arrays.js";
import type { Communicator } from "../../cluster/communicator.js";
import type { DistinctIds, IdBatch } from "../distinct-ids.js";
import type { TableGroup } from "../table-group.js";
import type { Exchange } from "./exchange.js";
import { Reorderer } from "./reorderer.js";
import { countsOf, Requests, requestWords, writeRequest } from "./requests.js";

/** Every rank gets all the ids and their summed gradients, so the replicas stay equal and no embedding is sent. */
export class ReplicatedExchange implements Exchange {
  readonly held: DistinctIds;
  readonly #all: Requests;
  readonly #reorderer: Reorderer;
  #requests = new Int32Array(0);
  /** An embedding for each key of `asked`, and this rank's gradient for each key of `held`. */
  #embeddings = new Float32Array(0);
  #gradients = new Float32Array(0);

  constructor(
    readonly asked: DistinctIds,
    private readonly group: TableGroup,
    private readonly cluster: Communicator,
  ) {
    this.#all = new Requests(group.kernels, group.tables.length, cluster.size);
    this.held = this.#all.distinct;
    this.#reorderer = new Reorderer(group.kernels, group.store.width);
  }

  /** For each key of `asked`, its number in `held`. */
  get #ownKeys(): Int32Array {
    const { keyNumbers, starts } = this.#all;
    return keyNumbers.subarray(starts[this.cluster.rank], starts[this.cluster.rank + 1]);
  }

  collect(batch: IdBatch, times: Int32Array | undefined): void {
    const { asked, cluster } = this;
    const all = this.#all;
    const words = requestWords(asked.collect(batch, times));
    const count = asked.places.length;
    this.#requests = grown(this.#requests, words * count);
    for (let key = 0; key < count; key++) writeRequest(asked, key, this.#requests, words * key);
    const each = new Int32Array(cluster.size).fill(this.group.tables.length);
    cluster.allGather(countsOf(asked.starts, 1), all.counts, each).wait();
    const received = all.expect(words);
    cluster.allGather(this.#requests.subarray(0, words * count), received, countsOf(all.starts, words)).wait();
    all.merge(words);
  }

  deliver(embeddings: Float32Array): Float32Array {
    this.#embeddings = grown(this.#embeddings, this.asked.places.length * this.group.store.width);
    this.#reorderer.pick(embeddings, this.#ownKeys, this.#embeddings);
    return this.#embeddings;
  }

  sum(gradients: Float32Array, sums: Float32Array): () => void {
    const count = this.held.places.length;
    const length = count * this.group.store.width;
    this.#gradients = grown(this.#gradients, length);
    this.#reorderer.add(gradients, this.#ownKeys, this.#gradients, count);
    return this.cluster.allReduce(this.#gradients.subarray(0, length), sums.subarray(0, length), "sum").wait;
  }
}
