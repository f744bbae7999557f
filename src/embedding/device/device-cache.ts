import type { Gpu } from "../../backend/gpu/device/gpu.js";
import { type FieldValues, groupsFor, type View } from "../../backend/gpu/device/kernel.js";
import { DeviceMemory } from "../../backend/gpu/device/memory.js";
import { CREATE, GATHER, LOAD, STORE, UPDATE } from "../../backend/gpu/kernels/records.js";
import { grown } from "../../base/arrays.js";
import { mix32 } from "../../native/hash.js";
import { KEY_WORDS } from "../../native/table/bags.js";
import { Place } from "../../native/table/constants.js";
import { type CopyRecordsArgs, initialScale, weightWords } from "../../native/table/embeddings.js";
import { ruleAt, type UpdateStep } from "../../optim/optimizer.js";
import type { EmbeddingCache } from "../cache.js";
import { type DistinctIds, hasEmbedding } from "../distinct-ids.js";
import type { TableGroup } from "../table-group.js";
import { type Band, clearedBands, overlaps } from "./bands.js";
import { Lines } from "./lines.js";
import { DevicePages, type SortedLines } from "./pages.js";

/** Records move between the host and the device at most this many words at a time. */
const TRANSFER_WORDS = 2 ** 23;
/** A copy reaches the host two steps after it is asked for, so lines are freed for a little more than that. */
const STEPS_AHEAD = 2.5;
/** A cache that has to grow takes some more, so that it does not grow at every step. */
const OVERSHOOT = 1.1;

/**
 * One table group's embeddings on a GPU, with their optimizer's state. A step's embeddings are all here, and others
 * stay as long as there is room. A training step is `makeRoom`, `fetch` and `update`.
 */
export class DeviceCache implements EmbeddingCache {
  readonly memory: DeviceMemory;
  readonly #lines: Lines;
  readonly #pages: DevicePages;
  /** The copies that are on their way to the host, oldest first. */
  readonly #leaving = new Set<Promise<void>>();
  #created: Record<"keys" | "origins", Int32Array> = { keys: new Int32Array(0), origins: new Int32Array(0) };
  #missing = 0;
  /** The line of each of the step's keys, or -1. */
  #stepLines = new Int32Array(0);
  #sorted: SortedLines = { pairs: new Int32Array(0), starts: new Int32Array(0) };
  #records = new Int32Array(0);
  #isReleased = false;

  /** `budget` is in embeddings. `onExceeded` hears of a step that needs more, which gets them. */
  constructor(
    gpu: Gpu,
    private readonly group: TableGroup,
    private readonly budget: number,
    private readonly onExceeded: (needed: number) => void,
  ) {
    this.memory = new DeviceMemory(gpu);
    // What is here stays in the host's memory too, and the disk tier needs some of that for the others.
    const capacity = Math.floor(Math.min(budget, (group.budget?.capacity ?? Number.POSITIVE_INFINITY) / 2));
    this.#lines = new Lines(group.kernels, capacity);
    this.#pages = new DevicePages(this.memory, group.kernels, group.store);
  }

  holds(slot: number): boolean {
    return this.#lines.lineOf(slot) >= 0;
  }

  create(keys: Int32Array, origins: Int32Array): void {
    this.#created = { keys, origins };
  }

  forget(slot: number): void {
    if (this.holds(slot)) this.#lines.release(this.#lines.lineOf(slot));
  }

  release(): void {
    this.#isReleased = true;
    this.memory.release();
  }

  /** For the ids that were just admitted. It waits only if the lines that were freed ahead do not suffice. */
  async makeRoom({ places }: DistinctIds): Promise<void> {
    const lines = this.#lines;
    this.#stepLines = grown(this.#stepLines, places.length);
    const { present, missing } = lines.claim(places, this.#stepLines);
    this.#missing = missing;
    if (present + missing > lines.capacity) {
      if (present + missing > this.budget) this.onExceeded(present + missing);
      lines.capacity = Math.ceil(OVERSHOOT * (present + missing));
    }
    this.#freeLines(missing);
    for (const copy of this.#leaving) if (lines.available < missing) await copy;
  }

  /** Brings the step's embeddings here, and gives their weights, `[keys, width]`. */
  fetch({ places }: DistinctIds): Band[] {
    const lines = this.#lines;
    const [stepLines, created] = [this.#stepLines.subarray(0, places.length), this.#created.origins];
    lines.take(places, created, stepLines);
    const loaded = withoutLine(places, stepLines, this.#missing - created.length);
    lines.take(places, loaded, stepLines);
    this.#pages.reserve(lines.end, lines.capacity);
    if (created.length > 0) this.#initialize(pick(stepLines, created), this.#created.keys);
    for (const part of this.#transfers(pick(stepLines, loaded))) this.#load(part);
    this.#freeLines(Math.ceil(STEPS_AHEAD * this.#missing));
    this.#sorted = this.#pages.sort(stepLines, this.#sorted);
    return this.#gather(this.#sorted, places.length);
  }

  /** As `fetch`, for scoring: the host sends the weights that are not here, and nothing moves. */
  read({ keys, places }: DistinctIds): Band[] {
    const { gpu } = this.memory;
    const { width } = this.group.store;
    const lines = places.map((place) => this.#lines.lineOf(place));
    const bands = this.#gather(this.#pages.sort(lines), lines.length);
    const onHost = places.map((_, i) => i).filter((i) => lines[i] < 0 && hasEmbedding(places[i]));
    for (const numbers of this.#transfers(onHost, width)) {
      const rows = numbers.length;
      const weights = new Float32Array(rows * width);
      this.group.gather({ keys: pick(keys, numbers, KEY_WORDS), places: pick(places, numbers) }, weights);
      const pairs = new Int32Array(2 * rows).map((_, at) => (at % 2 === 0 ? numbers[at >> 1] : at >> 1));
      const sent = { page: gpu.upload(weights, width), pairs: gpu.upload(pairs, 2), rows };
      for (const { view, width, firstColumn } of bands)
        gpu.run(GATHER, groupsFor(rows * width), { ...sent, values: view, width, firstColumn });
    }
    return bands;
  }

  /** `[keys, width]`, all zeros. The weights and then their gradients take turns in it. */
  clearedValues(keys: number): Band[] {
    return clearedBands(this.memory, keys, this.group.store.width);
  }

  update({ keys }: DistinctIds, gradients: readonly Band[], at: UpdateStep, verdict: View | undefined): void {
    const { parts, store } = this.group;
    const rounding = store.bf16 && { ...this.#seeded(keys), salt: mix32(at.step + 1) };
    for (const part of parts) {
      const rule = ruleAt(part.optimizer, at);
      if (!rule) continue;
      for (const { band, from, to } of overlaps(gradients, part)) {
        const columns = { gradients: band.view, firstColumn: band.firstColumn, start: from, end: to };
        this.#pages.run(UPDATE, this.#sorted, weightWords(store), { ...rule, ...rounding, ...columns, verdict });
      }
    }
  }

  /** Brings the host's records up to date. No step may run meanwhile. */
  async writeBack(): Promise<void> {
    let previous: Promise<void> | undefined;
    for (const lines of this.#transfers(this.#lines.takeChanged())) {
      const copy = this.#store(lines, () => true);
      copy.catch(() => {}); // If the one before fails first, that is the error.
      await previous;
      previous = copy;
    }
    await previous;
  }

  #gather(lines: SortedLines, keys: number): Band[] {
    const bands = this.clearedValues(keys);
    for (const { view, width, firstColumn } of bands)
      this.#pages.run(GATHER, lines, width, { values: view, firstColumn });
    return bands;
  }

  #seeded(keys: Int32Array): FieldValues {
    const { gpu } = this.memory;
    return { keys: gpu.upload(keys, KEY_WORDS), seeds: gpu.upload(this.group.start.seeds) };
  }

  #initialize(lines: Int32Array, keys: Int32Array): void {
    const { deviation, slotStarts } = this.group.start;
    this.#pages.run(CREATE, this.#pages.sort(lines), this.#pages.recordWords, {
      ...this.#seeded(keys),
      slotStarts: this.memory.gpu.upload(slotStarts),
      scale: initialScale(deviation),
    });
  }

  #load(lines: Int32Array): void {
    const { recordWords } = this.#pages;
    this.#records = grown(this.#records, lines.length * recordWords);
    const records = this.#records.subarray(0, lines.length * recordWords);
    const slots = lines.map((line) => this.#lines.slotOf(line));
    this.group.kernels.readRecords(this.#copyArgs(slots, records));
    this.#pages.run(LOAD, this.#pages.sort(lines), recordWords, {
      records: this.memory.gpu.upload(records, recordWords),
    });
  }

  /** Copies records to the host. When they arrive, `isWanted` says which are still of use. */
  async #store(lines: Int32Array, isWanted: (line: number) => boolean): Promise<void> {
    const { recordWords } = this.#pages;
    const records = this.memory.scratch("leaving", lines.length, recordWords);
    this.#pages.run(STORE, this.#pages.sort(lines), recordWords, { records });
    await this.memory.gpu.borrow(records, lines.length * recordWords, (bytes) => {
      if (this.#isReleased) return;
      const slots = lines.map((line) => (isWanted(line) ? this.#lines.slotOf(line) : Place.absent));
      this.group.kernels.writeRecords(this.#copyArgs(slots, new Int32Array(bytes)));
    });
  }

  /** Starts to free lines, until `wanted` are available or on their way to be. */
  #freeLines(wanted: number): void {
    const lines = this.#lines;
    if (lines.expected >= wanted) return;
    const { leaving, ticket } = lines.chooseVictims(wanted - lines.expected);
    const isLeaving = (line: number): boolean => lines.isLeaving(line, ticket);
    for (const part of this.#transfers(leaving)) {
      const copy = this.#store(part, isLeaving).then(() => {
        for (const line of part) if (isLeaving(line)) lines.release(line);
        this.#leaving.delete(copy);
      });
      copy.catch(() => {}); // The step that waits for it, or for any later result, fails.
      this.#leaving.add(copy);
    }
  }

  *#transfers(lines: Int32Array, wordsOfEach = this.#pages.recordWords): Generator<Int32Array> {
    const most = Math.floor(Math.min(TRANSFER_WORDS, this.memory.gpu.maxWords) / wordsOfEach);
    for (let first = 0; first < lines.length; first += most) yield lines.subarray(first, first + most);
  }

  #copyArgs(places: Int32Array, buffer: Int32Array): CopyRecordsArgs {
    const { recordWords } = this.#pages;
    return { store: this.group.store, places, from: 0, to: recordWords, buffer, stride: recordWords };
  }
}

/** The numbers of the `count` keys that have an embedding and no line. */
function withoutLine(places: Int32Array, lines: Int32Array, count: number): Int32Array {
  const numbers = new Int32Array(count);
  for (let i = 0, at = 0; at < count; i++) if (lines[i] < 0 && places[i] >= Place.firstSlot) numbers[at++] = i;
  return numbers;
}

/** The rows with these numbers. */
function pick(rows: Int32Array, numbers: Int32Array, width = 1): Int32Array {
  const picked = new Int32Array(width * numbers.length);
  for (let i = 0; i < numbers.length; i++)
    for (let word = 0; word < width; word++) picked[width * i + word] = rows[width * numbers[i] + word];
  return picked;
}
