import { randomBytes } from "node:crypto";
import {
  closeSync,
  constants,
  ftruncateSync,
  openSync,
  readdirSync,
  readSync,
  rmdirSync,
  rmSync,
  write,
  writeSync,
} from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { asBytes, grown } from "../../base/arrays.js";
import { explainFileError, RunError } from "../../base/errors.js";
import { makeFolders } from "../../base/folders.js";
import { isRunning } from "../../base/machine.js";
import { option } from "../../base/option-names.js";
import type { ScatteredReads } from "../../native/files.js";
import type { Kernels } from "../../native/kernels.js";

const { O_RDWR, O_CREAT, O_EXCL, O_NOATIME = 0 } = constants;
const SEGMENT_BYTES = 2 ** 20;
const FREE = -1;
/** Small files may have this many segments more than their records need. */
const SPARE_SEGMENTS = 64;

/** Gets a segment's records and its first address. It must append each live record again, and discard the old copy. */
type Relocate = (records: Int32Array, first: number) => void;

interface RecordFile {
  path: string;
  descriptor: number;
  /** The folder, if it was made for this file. */
  made?: string;
}

/** For clean-up, which may meet another user's file, or a folder that is gone or still in use. None of that matters. */
function ignoreFailure(action: () => void): void {
  try {
    action();
  } catch {}
}

/** Every file has a unique name, so runs can share a folder. Files left by dead processes are removed. */
function createFile(folder: string): RecordFile {
  const prefix = `recloom-${hostname().replace(/\W/g, "_")}-`;
  try {
    const made = makeFolders(folder) && folder;
    for (const name of readdirSync(folder)) {
      const owner = name.startsWith(prefix) && /^(\d+)-[\da-f]{12}\.rows$/.exec(name.slice(prefix.length));
      if (owner && !isRunning(Number(owner[1]))) ignoreFailure(() => rmSync(join(folder, name)));
    }
    const path = join(folder, `${prefix}${process.pid}-${randomBytes(6).toString("hex")}.rows`);
    return { path, descriptor: openSync(path, O_RDWR | O_CREAT | O_EXCL | O_NOATIME, 0o600), made };
  } catch (error) {
    throw explainFileError(error, "keep embeddings in embedding.ssd_data_path", folder);
  }
}

/**
 * Fixed-width records in scratch files, addressed by number. They are only ever appended, to segments that take
 * turns among the files. A segment is reused once all its records are discarded or relocated.
 */
export class RecordFiles {
  private readonly segmentRecords: number;
  readonly #files: RecordFile[] = [];
  /** For each segment, its live records, or `FREE`. */
  readonly #live: number[] = [];
  #liveTotal = 0;
  #usedSegments = 0;
  /** The segment that is being appended to, and how many records it has. */
  #open = FREE;
  #filled: number;
  #segment = new Int32Array(0);
  /** The writes of `appendLater`, by their segments. */
  readonly #writing = new Map<number, Promise<void>>();

  constructor(
    private readonly kernels: Kernels,
    folders: readonly string[],
    readonly words: number,
  ) {
    this.segmentRecords = Math.ceil(SEGMENT_BYTES / 4 / words);
    this.#filled = this.segmentRecords;
    try {
      for (const folder of folders) this.#files.push(createFile(resolve(folder)));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Writes a record for each of `addresses`, which receives where it went. */
  append(records: Int32Array, addresses: Int32Array): void {
    this.#place(records, addresses, (first, bytes) => this.#write(first, bytes));
  }

  /**
   * The same, on other threads. Until `finishWrites` has ended, leave `records` alone, neither append nor reclaim, and read
   * only addresses that are `isWritten`.
   */
  appendLater(records: Int32Array, addresses: Int32Array): void {
    this.#place(records, addresses, (first, bytes) => {
      const writing = this.#writeLater(first, bytes);
      writing.catch(() => {}); // `finishWrites` reports it.
      this.#writing.set(this.#open, writing);
    });
  }

  isWritten(address: number): boolean {
    return !this.#writing.has(Math.floor(address / this.segmentRecords));
  }

  /** Waits for all writes so far, and throws if one has failed. */
  async finishWrites(): Promise<void> {
    const writes = [...this.#writing];
    const results = await Promise.allSettled(writes.map(([, writing]) => writing));
    for (const result of results) if (result.status === "rejected") throw result.reason;
    for (const [segment, writing] of writes) if (this.#writing.get(segment) === writing) this.#writing.delete(segment);
  }

  /** Gives the records their addresses, and calls `put` for each run of them in one segment. */
  #place(records: Int32Array, addresses: Int32Array, put: (first: number, bytes: Buffer) => void): void {
    for (let done = 0; done < addresses.length; ) {
      if (this.#filled === this.segmentRecords) this.#openSegment();
      const count = Math.min(addresses.length - done, this.segmentRecords - this.#filled);
      const first = this.#open * this.segmentRecords + this.#filled;
      put(first, asBytes(records.subarray(done * this.words, (done + count) * this.words)));
      for (let i = 0; i < count; i++) addresses[done++] = first + i;
      this.#filled += count;
      this.#live[this.#open] += count;
      this.#liveTotal += count;
    }
  }

  discard(address: number): void {
    this.#live[Math.floor(address / this.segmentRecords)]--;
    this.#liveTotal--;
  }

  read(addresses: Int32Array, buffer: Int32Array): void {
    try {
      this.kernels.readScattered(this.#reads(addresses, buffer));
    } catch (error) {
      throw this.damaged((error as Error).message);
    }
  }

  readLater(addresses: Int32Array, buffer: Int32Array): Promise<void> {
    const { kernels } = this;
    // More threads would take turns with the step's, and contend for the file.
    return kernels
      .readScatteredLater({ threads: Math.ceil(kernels.threads / 2), ...this.#reads(addresses, buffer) })
      .catch((error: Error) => {
        throw this.damaged(error.message);
      });
  }

  damaged(detail: string): RunError {
    const paths = this.#files.map((file) => file.path).join(", ");
    return new RunError(
      `cannot read embeddings back from ${paths}: ${detail}; check the disk, leave the file alone while a run uses it, and go on with ${option("resume")}`,
    );
  }

  /** Whether the files are past the bound that `reclaim` keeps them within. */
  get isOvergrown(): boolean {
    return (this.#live.length - SPARE_SEGMENTS) * this.segmentRecords > 3 * this.#liveTotal;
  }

  /**
   * Compacts: keeps the used segments half full, and the files within three times the live records plus a few segments.
   */
  reclaim(relocate: Relocate): void {
    while ((this.#usedSegments - 2) * this.segmentRecords > 2 * this.#liveTotal) this.#free(this.#emptiest(), relocate);
    // Old records are discarded first, so free segments are at the start. A file shrinks only if its end moves there.
    while (this.#live.at(-1) === FREE || this.#live.length > 1.5 * this.#usedSegments + 2) {
      const last = this.#live.length - 1;
      if (this.#live[last] !== FREE) this.#free(last, relocate);
      this.#live.pop();
      ftruncateSync(this.#fileOf(last).descriptor, 4 * this.words * this.#numberInFile(last * this.segmentRecords));
    }
  }

  close(): void {
    for (const { path, descriptor, made } of this.#files.splice(0).reverse()) {
      closeSync(descriptor);
      rmSync(path, { force: true });
      if (made) ignoreFailure(() => rmdirSync(made));
    }
  }

  #free(segment: number, relocate: Relocate): void {
    const count = segment === this.#open ? this.#filled : this.segmentRecords;
    if (segment === this.#open) [this.#open, this.#filled] = [FREE, this.segmentRecords];
    if (this.#live[segment] > 0) {
      const first = segment * this.segmentRecords;
      this.#segment = grown(this.#segment, this.segmentRecords * this.words);
      const records = this.#segment.subarray(0, count * this.words);
      try {
        const start = 4 * this.words * this.#numberInFile(first);
        if (readSync(this.#fileOf(segment).descriptor, records, 0, records.byteLength, start) < records.byteLength)
          throw new Error("the file ends too soon");
      } catch (error) {
        throw this.damaged((error as Error).message);
      }
      relocate(records, first);
      if (this.#live[segment] !== 0) throw this.damaged("an embedding is not the one that was written");
    }
    this.#live[segment] = FREE;
    this.#usedSegments--;
  }

  #emptiest(): number {
    let best = FREE;
    for (let segment = 0; segment < this.#live.length; segment++) {
      if (
        segment !== this.#open &&
        this.#live[segment] !== FREE &&
        (best === FREE || this.#live[segment] <= this.#live[best])
      )
        best = segment;
    }
    return best;
  }

  #openSegment(): void {
    this.#open = this.#usedSegments < this.#live.length ? this.#live.indexOf(FREE) : this.#live.length;
    if ((this.#open + 1) * this.segmentRecords >= 2 ** 31)
      throw new RunError("the disk tier has reached 2^31 records; set embedding.max_rows");
    this.#live[this.#open] = 0;
    this.#usedSegments++;
    this.#filled = 0;
  }

  #fileOf(segment: number): RecordFile {
    return this.#files[segment % this.#files.length];
  }

  #numberInFile(address: number): number {
    const segment = Math.floor(address / this.segmentRecords);
    return Math.floor(segment / this.#files.length) * this.segmentRecords + (address % this.segmentRecords);
  }

  #reads(addresses: Int32Array, buffer: Int32Array): ScatteredReads {
    const requests = new Int32Array(2 * addresses.length);
    for (let i = 0; i < addresses.length; i++) {
      requests[2 * i] = this.#fileOf(Math.floor(addresses[i] / this.segmentRecords)).descriptor;
      requests[2 * i + 1] = this.#numberInFile(addresses[i]);
    }
    return { requests, words: this.words, buffer };
  }

  #write(address: number, bytes: Buffer): void {
    const { path, descriptor } = this.#fileOf(Math.floor(address / this.segmentRecords));
    const start = 4 * this.words * this.#numberInFile(address);
    try {
      for (let done = 0; done < bytes.length; )
        done += writeSync(descriptor, bytes, done, bytes.length - done, start + done);
    } catch (error) {
      throw explainFileError(error, "write embeddings to", path);
    }
  }

  async #writeLater(address: number, bytes: Buffer): Promise<void> {
    const { path, descriptor } = this.#fileOf(Math.floor(address / this.segmentRecords));
    const start = 4 * this.words * this.#numberInFile(address);
    try {
      for (let done = 0; done < bytes.length; )
        done += (await promisify(write)(descriptor, bytes, done, bytes.length - done, start + done)).bytesWritten;
    } catch (error) {
      throw explainFileError(error, "write embeddings to", path);
    }
  }
}
