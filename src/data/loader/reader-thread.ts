// The thread that reads: it makes each job's batches ahead of their use.
import { type MessagePort, parentPort } from "node:worker_threads";
import { InputError } from "../../base/errors.js";
import type { Kernels, KernelsName } from "../../native/kernels.js";
import { loadKernels } from "../../native/load.js";
import type { DataSchema } from "../fields.js";
import { type Batch, type BatchEncoder, emptyBatch } from "./batch.js";
import { Batcher } from "./batcher.js";
import type { ReadJob } from "./read-job.js";

export interface JobMessage<Schema extends DataSchema> {
  job: ReadJob<Schema>;
  kernels: KernelsName;
  /** Batches that may be made ahead. The port tells how many more can be filled again, and at last perhaps "all". */
  depth: number;
  port: MessagePort;
}

export type ReaderMessage =
  | { kind: "batch"; batch: Batch; skipped: number }
  | { kind: "end"; skipped: number }
  | { kind: "log"; line: string }
  | { kind: "failure"; error: Error; isInput: boolean };

/**
 * Batches are shared, because V8 counts each transferred buffer as a new one, and would collect garbage every few steps.
 * It does not count shared ones at all, so those of a job that got all back are kept for the next.
 */
const spares: Batch[] = [];

type EncoderFactory<Schema> = (schema: Schema, kernels: Kernels) => BatchEncoder;

async function runJob<Schema extends DataSchema>(
  { job, kernels: name, depth, port }: JobMessage<Schema>,
  makeEncoder: EncoderFactory<Schema>,
): Promise<void> {
  const send = (message: ReaderMessage): void => port.postMessage(message);
  const ring = Array.from({ length: depth }, () => spares.pop() ?? emptyBatch(new SharedArrayBuffer(0)));
  let [made, used] = [0, 0];
  let [closed, hasAllBack] = [false, false];
  let wake = (): void => {};
  const news = (): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
    });
  port.on("message", (count: number | "all") => {
    if (count === "all") hasAllBack = true;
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
    batcher = new Batcher(job, makeEncoder(job.schema, kernels), kernels, (line) => send({ kind: "log", line }));
    while (!closed) {
      const batch = ring[made % depth];
      if (made === used + depth) await news();
      else if (await batcher.next(batch)) {
        send({ kind: "batch", batch, skipped: batcher.skipped });
        made++;
      } else break;
    }
    send({ kind: "end", skipped: batcher.skipped });
  } catch (error) {
    send({ kind: "failure", error: error as Error, isInput: error instanceof InputError });
  } finally {
    await batcher?.close();
  }
  while (!closed) await news();
  if (hasAllBack) spares.push(...ring);
}

/** Called by the thread's entry module, which knows how records are encoded. */
export function serveReadJobs<Schema extends DataSchema>(makeEncoder: EncoderFactory<Schema>): void {
  parentPort?.on("message", (message: JobMessage<Schema>) => runJob(message, makeEncoder));
}
