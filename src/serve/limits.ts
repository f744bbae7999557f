// What one request, and all waiting requests together, may take.
import type { Readable } from "node:stream";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { count, formatBytes, withCommas } from "../base/words.js";
import type { Task } from "../tasks/task.js";
import { PredictError } from "./predict-error.js";

export interface Limits {
  /** Of a request in JSON. By default 8 MiB. */
  maxBodyBytes: number;
  /** In one request. By default 10,000. */
  maxInstances: number;
  /** Requests that have begun and have no answer yet. By default 1,024. */
  maxQueue: number;
}

const DEFAULT_LIMITS: Limits = { maxBodyBytes: 8 * 2 ** 20, maxInstances: 10_000, maxQueue: 1024 };
export const MAX_LISTED_IDS = 4_000_000;
/** In one answer. A multi-class label has one for each class, so few instances can make a huge answer. */
const MAX_CLASS_PROBABILITIES = 4_000_000;
const QUEUE_BYTES = 256 * 2 ** 20;
const MAX_LIMITS: Limits = { maxBodyBytes: QUEUE_BYTES / 2, maxInstances: 100_000, maxQueue: 1_000_000 };

export function resolveLimits(options: Partial<Limits>): Limits {
  const limits = { ...DEFAULT_LIMITS };
  for (const key of Object.keys(limits) as (keyof Limits)[]) {
    const value = options[key] ?? limits[key];
    if (!Number.isInteger(value) || value < 1 || value > MAX_LIMITS[key])
      throw new InputError(`${option(key)} must be a whole number from 1 to ${MAX_LIMITS[key]}, not ${value}`);
    limits[key] = value;
  }
  return limits;
}

export function requireBodyFits(bytes: number, { maxBodyBytes }: Limits): void {
  if (bytes <= maxBodyBytes) return;
  throw new PredictError(
    413,
    `the body is over the limit of ${formatBytes(maxBodyBytes)}; split the request, or raise ${option("maxBodyBytes")}`,
  );
}

/** Labels with one number for each instance do not count, as `maxInstances` bounds those. */
export function requireAnswerFits(instances: number, tasks: readonly Task[]): void {
  let classes = 0;
  for (const { predicts, width } of tasks) if (predicts === "class") classes += width;
  if (instances * classes <= MAX_CLASS_PROBABILITIES) return;
  throw new PredictError(
    413,
    `with ${withCommas(classes)} classes, the answer would be over the limit of ${withCommas(MAX_CLASS_PROBABILITIES)} probabilities; send at most ${count(Math.floor(MAX_CLASS_PROBABILITIES / classes), "instance")} at a time`,
  );
}

/** Counts more bytes against the queue, until the request ends. */
export type ReserveBytes = (bytes: number) => void;

/** The requests under way. One that does not fit is refused at once. */
export class RequestQueue {
  length = 0;
  #bytes = 0;
  #onEmpty: (() => void) | undefined;

  constructor(private readonly limits: Limits) {}

  async admit<T>(work: (reserve: ReserveBytes) => Promise<T>): Promise<T> {
    const full = (amount: string): PredictError =>
      new PredictError(429, `the queue is full, with ${amount} waiting; try again shortly`);
    if (this.length >= this.limits.maxQueue) throw full(count(this.length, "request"));
    let held = 0;
    this.length++;
    try {
      return await work((bytes) => {
        held += bytes;
        this.#bytes += bytes;
        if (this.#bytes > QUEUE_BYTES && this.length > 1) throw full(formatBytes(QUEUE_BYTES));
      });
    } finally {
      this.#bytes -= held;
      if (--this.length === 0) this.#onEmpty?.();
    }
  }

  /** Resolves once no request is under way. Only one caller may wait. */
  async drained(): Promise<void> {
    if (this.length === 0) return;
    await new Promise<void>((resolve) => {
      this.#onEmpty = resolve;
    });
  }
}

/** Stops at the limit, and leaves the stream open, so that the refusal can still be sent. */
export function readBody(stream: Readable, limits: Limits, reserve: ReserveBytes): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const onData = (chunk: Buffer): void => {
      try {
        bytes += chunk.length;
        requireBodyFits(bytes, limits);
        reserve(chunk.length);
        chunks.push(chunk);
      } catch (error) {
        stream.off("data", onData);
        chunks.length = 0;
        reject(error);
      }
    };
    const onBreak = (): void => {
      if (!stream.readableEnded) reject(new PredictError(400, "the body broke off before its end"));
    };
    if (stream.destroyed) onBreak();
    stream.on("data", onData).on("error", onBreak).on("close", onBreak);
    stream.on("end", () => resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
  });
}
