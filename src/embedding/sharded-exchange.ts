import { grown } from "../base/arrays.js";
import { KEY_WORDS } from "../native/table/bags.js";
import type { DistinctIds, IdBatch } from "./distinct-ids.js";
import type { Exchange } from "./exchange.js";
import { countsOf, Requests, requestWords, writeRequest } from "./requests.js";
import { RowMover } from "./row-mover.js";
import type { TableGroup } from "./table-group.js";

/** Each distinct id goes to its owner, its row comes back, and its gradient goes there again. */
export class ShardedExchange implements Exchange {
  readonly held: DistinctIds;
  readonly #incoming: Requests;
  readonly #mover: RowMover;
  /** This rank's requests: how many for each owner and table, and each owner's first. */
  readonly #counts: Int32Array;
  readonly #starts: Int32Array;
  /** The place of each key of `asked` among the requests, and the key of each request. */
  #places = new Int32Array(0);
  #keys = new Int32Array(0);
  #requests = new Int32Array(0);
  /** A row for each request that was made, for each that came in, and for each key of `asked`. */
  #ours = new Float32Array(0);
  #theirs = new Float32Array(0);
  #rows = new Float32Array(0);

  constructor(
    readonly asked: DistinctIds,
    private readonly group: TableGroup,
  ) {
    const { kernels, tables, shard, store } = group;
    this.#incoming = new Requests(kernels, tables.length, shard.cluster.size);
    this.held = this.#incoming.distinct;
    this.#mover = new RowMover(kernels, store.width);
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

  deliver(rows: Float32Array): Float32Array {
    const { shard, store } = this.group;
    const [count, incoming] = [this.asked.places.length, this.#incoming];
    this.#theirs = grown(this.#theirs, incoming.length * store.width);
    this.#ours = grown(this.#ours, count * store.width);
    this.#rows = grown(this.#rows, count * store.width);
    this.#mover.pick(rows, incoming.keyNumbers, this.#theirs);
    const [sent, received] = [incoming.starts, this.#starts].map((starts) => countsOf(starts, store.width));
    shard.cluster.allToAll(this.#theirs, sent, this.#ours, received).wait();
    this.#mover.pick(this.#ours, this.#places.subarray(0, count), this.#rows);
    return this.#rows;
  }

  sum(gradients: Float32Array, sums: Float32Array): () => void {
    const { shard, store } = this.group;
    this.#mover.pick(gradients, this.#keys.subarray(0, this.asked.places.length), this.#ours);
    const [sent, received] = [this.#starts, this.#incoming.starts].map((starts) => countsOf(starts, store.width));
    const transfer = shard.cluster.allToAll(this.#ours, sent, this.#theirs, received);
    return () => {
      transfer.wait();
      this.#mover.add(this.#theirs, this.#incoming.keyNumbers, sums, this.held.places.length);
    };
  }

  #sortByOwner(words: number): void {
    const { asked } = this;
    const { shard, tables } = this.group;
    const count = asked.places.length;
    this.#places = grown(this.#places, count);
    this.#keys = grown(this.#keys, count);
    this.#requests = grown(this.#requests, words * count);
    const [places, keys, requests, counts] = [this.#places, this.#keys, this.#requests, this.#counts.fill(0)];
    for (let key = 0, at = 0; key < count; key++, at += KEY_WORDS) {
      places[key] = shard.ownerOf(asked.keys[at], asked.keys[at + 1]) * tables.length + asked.keys[at + 2];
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
