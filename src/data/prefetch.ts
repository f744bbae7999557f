import { on } from "node:events";
import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import type { KernelsName } from "../kernels/kernels.js";
import { type Batch, buffersOf } from "./batch.js";
import type { ReadJob } from "./batcher.js";
import type { JobMessage, ReaderMessage } from "./reader-thread.js";

/** A job's batches, in order. */
export class BatchQueue {
  /** Bad rows passed over so far. */
  skipped = 0;
  readonly #messages: AsyncIterator<unknown[]>;

  constructor(
    private readonly port: MessagePort,
    private readonly log: Log,
    signal: AbortSignal,
  ) {
    this.#messages = on(port, "message", { signal });
  }

  async take(): Promise<Batch | undefined> {
    for (;;) {
      const message = (await this.#messages.next()).value[0] as ReaderMessage;
      if (message.kind === "failure") throw message.isInput ? new InputError(message.error.message) : message.error;
      if (message.kind === "log") this.log(message.line);
      else {
        this.skipped = message.skipped;
        return message.kind === "batch" ? message.batch : undefined;
      }
    }
  }

  /** Hands a batch's arrays back, to be filled again. */
  recycle(batch: Batch): void {
    this.port.postMessage({ ...batch, notes: undefined }, buffersOf(batch));
  }

  close(): void {
    void this.#messages.return?.();
    this.port.close();
  }

  /** Each batch is valid until the next is asked for. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Batch> {
    try {
      for (let batch = await this.take(); batch; batch = await this.take()) {
        yield batch;
        this.recycle(batch);
      }
    } finally {
      this.close();
    }
  }
}

/** Enough to train on while the next shuffle window is read. */
function queueDepth({ batchSize, order }: ReadJob): number {
  return Math.min(128, 3 + Math.floor(Math.min(2 ** 15, (order?.shuffleRows ?? 0) / 4) / batchSize));
}

/** Reads on a thread of its own. Make it early: the thread starts while the files are opened. */
export class Prefetcher {
  // The host program's flags, such as --input-type, need not make sense for this thread.
  readonly #worker = new Worker(new URL("./reader-thread.js", import.meta.url), { execArgv: [], trackUnmanagedFds: false });
  readonly #crashed = new AbortController();

  constructor(
    private readonly kernels: KernelsName,
    private readonly log: Log,
  ) {
    this.#worker.on("error", (error) => this.#crashed.abort(error));
  }

  read(job: ReadJob): BatchQueue {
    const { port1, port2 } = new MessageChannel();
    const message: JobMessage = { job, kernels: this.kernels, depth: queueDepth(job), port: port2 };
    this.#worker.postMessage(message, [port2]);
    return new BatchQueue(port1, this.log, this.#crashed.signal);
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }
}
