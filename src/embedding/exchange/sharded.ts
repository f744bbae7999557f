import { grown } from "../../base/arrays.js";
import { KEY_WORDS } from "../../native/table/bags.js";
import { Key } from "../../native/table/constants.js";
import type { DistinctIds, IdBatch } from "../distinct-ids.js";
import type { TableGroup } from "../table-group.js";
import type { ReadingExchange } from "./exchange.js";
import { Reorderer } from "./reorderer.js";
import { countsOf, Requests, requestWords, writeRequest } from "./requests.js";

/**
 * Each distinct id is sent to the rank that owns it, its embedding comes back, and its gradient is sent to the owner.
 */
export class ShardedExchange implements ReadingExchange {
  readonly held: DistinctIds;
  readonly #incoming: Requests;
  readonly #reorderer: Reorderer;
  /** This rank's requests: how many for each owner and table, and each owner's first. */
  readonly #counts: Int32Array;
  readonly #starts: Int32Array;
  /** The place of each key of `asked` among the requests, and the key of each request. */
  #places = new Int32Array(0);
  #keys = new Int32Array(0);
  #requests = new Int32Array(0);
  /**
   * An embedding or gradient for each request that this rank made, for each that it got, and for each key of `asked`.
   */
  #outgoingValues = new Float32Array(0);
  #incomingValues = new Float32Array(0);
  #embeddings = new Float32Array(0);

  constructor(
    readonly asked: DistinctIds,
    private readonly group: TableGroup,
  ) {
    const { kernels, tables, shard, store } = group;
    this.#incoming = new Requests(kernels, tables.length, shard.cluster.size);
    this.held = this.#incoming.distinct;
    this.#reorderer = new Reorderer(kernels, store.width);
    this.#counts = new Int32Array(shard.cluster.size * tables.length);
    this.#starts = new Int32Array(shard.cluster.size + 1);
  }

  collect(batch: IdBatch, times: Int32Array | undefined): void {
    const { cluster } = this.group.shard;
    const incoming = this.#incoming;
    const words = requestWords(this.asked.collect(batch, times));
    this.#sortByOwner(words);
    const each = new Int32Array(cluster.size).fill(this.group.tables.length);
    cluster.allToAll(this.#counts, each, incoming.counts, each).wait();
    const received = incoming.expect(words);
    cluster.allToAll(this.#requests, countsOf(this.#starts, words), received, countsOf(incoming.starts, words)).wait();
    incoming.merge(words);
  }

  deliver(embeddings: Float32Array): Float32Array {
    const { shard, store } = this.group;
    const [count, incoming] = [this.asked.places.length, this.#incoming];
    this.#incomingValues = grown(this.#incomingValues, incoming.length * store.width);
    this.#outgoingValues = grown(this.#outgoingValues, count * store.width);
    this.#embeddings = grown(this.#embeddings, count * store.width);
    this.#reorderer.pick(embeddings, incoming.keyNumbers, this.#incomingValues);
    const [sent, received] = [incoming.starts, this.#starts].map((starts) => countsOf(starts, store.width));
    shard.cluster.allToAll(this.#incomingValues, sent, this.#outgoingValues, received).wait();
    this.#reorderer.pick(this.#outgoingValues, this.#places.subarray(0, count), this.#embeddings);
    return this.#embeddings;
  }

  deliverPlaces(): void {
    const { asked, held } = this;
    const incoming = this.#incoming;
    const sent = incoming.keyNumbers.map((key) => held.places[key]);
    const received = new Int32Array(asked.places.length);
    this.group.shard.cluster.allToAll(sent, countsOf(incoming.starts, 1), received, countsOf(this.#starts, 1)).wait();
    for (let key = 0; key < received.length; key++) asked.places[key] = received[this.#places[key]];
  }

  sum(gradients: Float32Array, sums: Float32Array): () => void {
    const { shard, store } = this.group;
    this.#reorderer.pick(gradients, this.#keys.subarray(0, this.asked.places.length), this.#outgoingValues);
    const [sent, received] = [this.#starts, this.#incoming.starts].map((starts) => countsOf(starts, store.width));
    const transfer = shard.cluster.allToAll(this.#outgoingValues, sent, this.#incomingValues, received);
    return () => {
      transfer.wait();
      this.#reorderer.add(this.#incomingValues, this.#incoming.keyNumbers, sums, this.held.places.length);
    };
  }

  /** Writes the requests in order of owner and table, by a counting sort. */
  #sortByOwner(words: number): void {
    const { asked } = this;
    const { shard, tables } = this.group;
    const count = asked.places.length;
    this.#places = grown(this.#places, count);
    this.#keys = grown(this.#keys, count);
    this.#requests = grown(this.#requests, words * count);
    const [places, keys, requests, counts] = [this.#places, this.#keys, this.#requests, this.#counts.fill(0)];
    for (let key = 0, at = 0; key < count; key++, at += KEY_WORDS) {
      places[key] =
        shard.ownerOf(asked.keys[at + Key.low], asked.keys[at + Key.high]) * tables.length + asked.keys[at + Key.table];
      counts[places[key]]++;
    }
    const next = new Int32Array(counts.length + 1);
    for (let at = 0; at < counts.length; at++) next[at + 1] = next[at] + counts[at];
    for (const owner of this.#starts.keys()) this.#starts[owner] = next[owner * tables.length];
    for (let key = 0; key < count; key++) {
      const place = next[places[key]]++;
      places[key] = place;
      keys[place] = key;
      writeRequest(asked, key, requests, words * place);
    }
  }
}
