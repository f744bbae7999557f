import { setTimeout } from "node:timers/promises";
import { sum } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import type { Launch } from "../base/launcher.js";
import { option } from "../base/option-names.js";
import type { Binding } from "./binding.js";
import type { Communicator, Numbers, Reduction, Transfer } from "./communicator.js";
import { fromRankFailure, toRankFailure } from "./failure.js";

/** How long a wait goes on before it looks for another rank's failure. */
const ALARM_POLL_MS = 20;

export class MpiCommunicator implements Communicator {
  readonly rank: number;
  readonly size: number;
  threads = 1;
  bytesSent = 0;
  /** Set once any rank is known to have failed. No collective can follow. */
  failure: { error: unknown; isOwn: boolean } | undefined;
  #allRanksStopped = false;

  constructor(
    private readonly binding: Binding,
    { rank, size }: Launch,
  ) {
    this.rank = rank;
    this.size = size;
    // Finalizing waits for all ranks. If a rank exits without finalizing, the launcher ends the others.
    process.on("exit", (code) => {
      if (this.failure ? this.#allRanksStopped : code === 0) binding.finish();
    });
  }

  allReduce<T extends Numbers>(send: T, receive: T, reduction: Reduction): Transfer {
    const bytes = (2 * send.byteLength * (this.size - 1)) / this.size;
    return this.#begin(bytes, () => this.binding.allReduce(send, receive, reduction));
  }

  allToAll<T extends Numbers>(send: T, sendCounts: Int32Array, receive: T, receiveCounts: Int32Array): Transfer {
    const bytes = send.BYTES_PER_ELEMENT * (sum(sendCounts) - sendCounts[this.rank]);
    return this.#begin(bytes, () => this.binding.allToAll(send, sendCounts, receive, receiveCounts));
  }

  allGather<T extends Numbers>(send: T, receive: T, counts: Int32Array): Transfer {
    return this.#begin(send.byteLength * (this.size - 1), () => this.binding.allGather(send, receive, counts));
  }

  broadcast(values: Numbers): Transfer {
    return this.#begin(this.rank === 0 ? values.byteLength * (this.size - 1) : 0, () => this.binding.broadcast(values));
  }

  barrier(): Transfer {
    return this.#begin(0, () => this.binding.barrier(false));
  }

  /** Makes every other rank throw this error at its next wait. */
  fail(error: unknown): void {
    if (this.failure) return;
    this.failure = { error, isOwn: true };
    this.binding.raiseAlarm(JSON.stringify(toRankFailure(error, this.rank)));
  }

  /** After a failure: whether all ranks have come here within `timeoutMs` milliseconds. */
  async waitForAllToStop(timeoutMs: number): Promise<boolean> {
    const barrier = this.binding.barrier(true);
    for (
      const end = performance.now() + timeoutMs;
      !this.#allRanksStopped && performance.now() < end;
      await setTimeout(1)
    ) {
      this.binding.takeAlarm();
      this.#allRanksStopped = this.binding.wait(barrier, ALARM_POLL_MS);
    }
    return this.#allRanksStopped;
  }

  /** Ends every rank at once. */
  abort(code: number): never {
    return this.binding.abort(code);
  }

  #begin(bytes: number, start: () => number): Transfer {
    if (this.failure) throw this.failure.error;
    this.bytesSent += bytes;
    const transfer = start();
    return {
      wait: () => {
        while (!this.#hasEnded(transfer));
      },
      done: async () => {
        while (!this.#hasEnded(transfer)) await setTimeout(1);
      },
    };
  }

  #hasEnded(transfer: number): boolean {
    let alarm: string | undefined;
    try {
      if (this.binding.wait(transfer, ALARM_POLL_MS)) return true;
      alarm = this.binding.takeAlarm();
    } catch (error) {
      throw new RunError(
        `MPI failed (${(error as Error).message}); check the machines, and go on with ${option("resume")}`,
      );
    }
    if (alarm !== undefined) this.failure ??= { error: fromRankFailure(JSON.parse(alarm)), isOwn: false };
    if (this.failure) throw this.failure.error;
    return false;
  }
}
