// The thread that reads: it makes each job's batches ahead of their use.
import { type MessagePort, parentPort } from "node:worker_threads";
import { InputError } from "../base/errors.js";
import type { KernelsName } from "../kernels/kernels.js";
import { loadKernels } from "../kernels/load.js";
import { type Batch, buffersOf, emptyBatch } from "./batch.js";
import { Batcher } from "./batcher.js";
import type { ReadJob } from "./read-job.js";

export interface JobMessage {
  job: ReadJob;
  kernels: KernelsName;
  /** Batches that may be made ahead. The port brings back used ones, to be filled again. */
  depth: number;
  port: MessagePort;
}

export type ReaderMessage =
  | { kind: "batch"; batch: Batch; skipped: number }
  | { kind: "end"; skipped: number }
  | { kind: "log"; line: string }
  | { kind: "failure"; error: Error; isInput: boolean };

async function serve({ job, kernels, depth, port }: JobMessage): Promise<void> {
  const send = (message: ReaderMessage, buffers?: ArrayBuffer[]): void => port.postMessage(message, buffers);
  const free = Array.from({ length: depth }, emptyBatch);
  let closed = false;
  let wake = (): void => {};
  port.on("message", (used: Batch[]) => {
    free.push(...used);
    wake();
  });
  port.on("close", () => {
    closed = true;
    wake();
  });
  let batcher: Batcher | undefined;
  try {
    batcher = new Batcher(job, loadKernels({ name: kernels, threads: 1 }), (line) => send({ kind: "log", line }));
    while (!closed) {
      const batch = free.pop();
      if (!batch)
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      else if (await batcher.next(batch)) send({ kind: "batch", batch, skipped: batcher.skipped }, buffersOf(batch));
      else break;
    }
    send({ kind: "end", skipped: batcher.skipped });
  } catch (error) {
    send({ kind: "failure", error: error as Error, isInput: error instanceof InputError });
  } finally {
    await batcher?.close();
  }
}

parentPort?.on("message", serve);
