// The thread that reads: it makes each job's batches ahead of their use.
import { type MessagePort, parentPort } from "node:worker_threads";
import { type PlainError, toPlainError } from "../../base/errors.js";
import type { Kernels, KernelsName } from "../../native/kernels.js";
import { loadKernels } from "../../native/load.js";
import type { DataSchema } from "../schema/data-schema.js";
import { type Batch, type BatchEncoder, emptyBatch } from "./batch.js";
import { Batcher } from "./batcher.js";
import type { ReadJob } from "./read-job.js";

export interface JobMessage<Schema extends DataSchema> {
  job: ReadJob<Schema>;
  kernels: KernelsName;
  /** How many batches may be made ahead. */
  depth: number;
  /** Its other end sends counts of batches that can be filled again, and "all" if none is in use when it closes. */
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

type EncoderFactory<Schema extends DataSchema> = (job: ReadJob<Schema>, kernels: Kernels) => BatchEncoder;

async function runJob<Schema extends DataSchema>(
  { job, kernels: name, depth, port }: JobMessage<Schema>,
  makeEncoder: EncoderFactory<Schema>,
): Promise<void> {
  const send = (message: ReaderMessage): void => port.postMessage(message);
  const ring = Array.from({ length: depth }, () => spareBatches.pop() ?? emptyBatch(new SharedArrayBuffer(0)));
  let [made, used] = [0, 0];
  let [closed, isAllReturned] = [false, false];
  let wake = (): void => {};
  const nextMessage = (): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
    });
  port.on("message", (count: number | "all") => {
    if (count === "all") isAllReturned = true;
    else used += count;
    wake();
  });
  port.on("close", () => {
    closed = true;
    wake();
  });
  let batcher: Batcher | undefined;
  try {
    const kernels = loadKernels({ name, threads: 1 });
    batcher = new Batcher(job, makeEncoder(job, kernels), kernels, (line) => send({ kind: "log", line }));
    while (!closed) {
      const batch = ring[made % depth];
      if (made === used + depth) await nextMessage();
      else if (await batcher.next(batch)) {
        send({ kind: "batch", batch, skipped: batcher.skipped });
        made++;
      } else break;
    }
    send({ kind: "end", skipped: batcher.skipped });
  } catch (error) {
    send({ kind: "failure", error: toPlainError(error) });
  } finally {
    await batcher?.close();
  }
  while (!closed) await nextMessage();
  if (isAllReturned) spareBatches.push(...ring);
}

/** Called by the thread's entry module, which knows how records are encoded. */
export function serveReadJobs<Schema extends DataSchema>(makeEncoder: EncoderFactory<Schema>): void {
  const running = new Set<Promise<unknown>>();
  parentPort?.on("message", async (message: JobMessage<Schema> | "finish") => {
    if (message === "finish") {
      // Later jobs are another call's, and get nothing of this one's.
      await Promise.all(running);
      spareBatches.length = 0;
      parentPort?.postMessage("finished");
    } else {
      const job = runJob(message, makeEncoder);
      running.add(job);
      await job;
      running.delete(job);
    }
  });
}
