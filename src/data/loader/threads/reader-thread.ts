// The thread that reads: it makes each job's batches ahead of their use, alone or with workers.
import { setImmediate } from "node:timers/promises";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { type PlainError, toPlainError } from "../../../base/errors.js";
import type { KernelsName } from "../../../native/kernels.js";
import { loadKernels } from "../../../native/load.js";
import type { DataSchema } from "../../schema/data-schema.js";
import { type Batch, emptyBatch, idBytes } from "../batch.js";
import { Batcher } from "../batcher.js";
import type { ReadJob } from "../read-job.js";
import { dropSpareMemory } from "../workers/spare-memory.js";
import type { ThreadData } from "./start-thread.js";
import { type WorkerLimits, workersAtStart } from "./worker-limits.js";
import { WorkerPool } from "./worker-pool.js";
import { type EncoderFactory, serveTasks } from "./worker-thread.js";

export interface JobMessage<Schema extends DataSchema> {
  job: ReadJob<Schema>;
  kernels: KernelsName;
  /** How many batches may be made ahead. */
  depth: number;
  workers: WorkerLimits;
  /**
   * Its other end sends counts of batches that can be filled again, "waiting" if it gets them too slowly, and "all" if
   * none is in use when it closes.
   */
  port: MessagePort;
}

export type ReaderMessage =
  | { kind: "batch"; batch: Batch; skipped: number }
  | { kind: "end"; skipped: number }
  | { kind: "log"; line: string }
  | { kind: "failure"; error: PlainError };

/**
 * Batches are in shared memory, because V8 counts each transferred buffer as a new allocation, and would collect
 * garbage every few steps. It does not count shared memory at all, and so would not free it in time: the batches of a
 * finished job are therefore kept here for the thread's next job.
 */
const spareBatches: Batch[] = [];

/** Long lists would make a full queue take as much memory as the shuffle window. */
const MAX_BYTES_AHEAD = 2 ** 27;

/** Sends messages in the order in which they were added, though workers finish batches in any order. */
class Outbox {
  readonly #waiting: { message?: ReaderMessage }[] = [];

  constructor(private readonly port: MessagePort) {}

  /** With `ready`, the message waits for that promise. If that fails, the failure is sent in its place. */
  add(message: ReaderMessage, ready?: Promise<void>): void {
    const place: { message?: ReaderMessage } = {};
    const send = (settled: ReaderMessage): void => {
      place.message = settled;
      while (this.#waiting[0]?.message) this.port.postMessage(this.#waiting.shift()?.message);
    };
    this.#waiting.push(place);
    if (!ready) send(message);
    ready?.then(
      () => send(message),
      (error: unknown) => send({ kind: "failure", error: toPlainError(error) }),
    );
  }
}

async function runJob<Schema extends DataSchema>(
  { job, kernels: name, depth, workers: limits, port }: JobMessage<Schema>,
  makeEncoder: EncoderFactory<Schema>,
  pool: WorkerPool,
): Promise<void> {
  const outbox = new Outbox(port);
  const workers = pool.openJob(job, name);
  /** Those that were sent or are being filled, oldest first, and those that can be filled again. */
  const [sent, free]: Batch[][] = [[], []];
  // One that is being filled may still grow, so all count as the largest. Before any is filled, no size is known.
  const bytesAhead = (): number =>
    sent.some(({ rows }) => rows > 0) ? sent.length * Math.max(...sent.map(idBytes)) : Number.POSITIVE_INFINITY;
  // Batches come back several at a time, so some have to be under way however large they are.
  const hasRoom = (): boolean =>
    sent.length < 3 + (depth >> 3) || (sent.length < depth + 2 * workers.count && bytesAhead() < MAX_BYTES_AHEAD);
  let [closed, isAllReturned] = [false, false];
  let wake = (): void => {};
  const nextMessage = (): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
    });
  port.on("message", (message: number | "waiting" | "all") => {
    if (message === "waiting") pool.growIfBusy(limits.most);
    else if (message === "all") isAllReturned = true;
    else free.push(...sent.splice(0, message));
    wake();
  });
  port.on("close", () => {
    closed = true;
    wake();
  });
  let batcher: Batcher | undefined;
  try {
    await pool.growTo(workersAtStart(limits, job));
    const kernels = loadKernels({ name, threads: 1 });
    const log = (line: string): void => outbox.add({ kind: "log", line });
    batcher = new Batcher(job, makeEncoder(job, kernels), kernels, log, workers);
    while (!closed) {
      if (!hasRoom()) {
        await nextMessage();
        // Going on within that message's event would keep the other jobs' and the workers' messages waiting.
        await setImmediate();
        continue;
      }
      const batch = free.pop() ?? spareBatches.pop() ?? emptyBatch(new SharedArrayBuffer(0));
      sent.push(batch);
      if (!(await batcher.next(batch))) break;
      outbox.add({ kind: "batch", batch, skipped: batcher.skipped }, batcher.filling);
    }
    outbox.add({ kind: "end", skipped: batcher.skipped });
  } catch (error) {
    outbox.add({ kind: "failure", error: toPlainError(error) });
  } finally {
    await batcher?.close();
  }
  while (!closed) await nextMessage();
  await workers.close();
  if (isAllReturned) spareBatches.push(...sent, ...free);
}

function serveJobs<Schema extends DataSchema>(makeEncoder: EncoderFactory<Schema>, entry: string): void {
  const running = new Set<Promise<unknown>>();
  let pool = new WorkerPool(entry);
  parentPort?.on("message", async (message: JobMessage<Schema> | "finish") => {
    if (message === "finish") {
      // Later jobs are another call's, and get nothing of this one's.
      await Promise.all(running);
      await pool.close();
      pool = new WorkerPool(entry);
      spareBatches.length = 0;
      dropSpareMemory();
      parentPort?.postMessage("finished");
    } else {
      const job = runJob(message, makeEncoder, pool);
      running.add(job);
      await job;
      running.delete(job);
    }
  });
}

/** Called by the entry module of the reader and of its workers, which knows how records are encoded. */
export function serveReadJobs<Schema extends DataSchema>(makeEncoder: EncoderFactory<Schema>): void {
  const { role, entry } = workerData as ThreadData;
  if (role === "reader") serveJobs(makeEncoder, entry);
  else serveTasks(makeEncoder);
}
