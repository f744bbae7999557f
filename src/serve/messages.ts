// What a scoring thread and its owner say to each other.
import { InputError, RunError } from "../base/errors.js";
import type { RowAccess } from "../export/stores/row-store.js";
import type { Schema } from "../features/schema.js";
import type { Limits } from "./limits.js";
import { PredictError } from "./predict-error.js";

export interface CheckpointSource {
  kind: "checkpoint";
  folder: string;
  name: string;
}

/** Where one version of a model is. */
export type Source = { kind: "export"; path: string; version: string } | CheckpointSource;

export interface ThreadSetup {
  source: Source;
  threads?: number;
  access: RowAccess;
  limits: Limits;
}

export interface Loaded {
  schema: Schema;
  version: string;
  step: number;
}

/** A request's records, in the layout of `Records`. */
export interface Encoded {
  words: Int32Array;
  starts: Int32Array;
  byColumn: boolean;
}

export interface Scored {
  /** Label by label. */
  probabilities: Float64Array;
  byColumn: boolean;
  version: string;
  step: number;
  /** Whether it was the first request of its batch. */
  opensBatch: boolean;
}

/** What the thread does. `load` comes first and `close` last. */
export interface Calls {
  load(setup: ThreadSetup): Promise<Loaded>;
  /** Takes records, or a request in JSON. */
  score(request: Encoded | Uint8Array): Promise<Scored>;
  /** Applies the deltas up to this checkpoint. Undefined, if it does not follow from the one that is loaded. */
  advance(source: CheckpointSource): Promise<Loaded | undefined>;
  /** Gives the step of the rows. */
  check(nothing: undefined): Promise<number>;
  close(nothing: undefined): Promise<void>;
}

export interface Call {
  id: number;
  name: keyof Calls;
  argument: unknown;
}

/** An error without its class, which a message cannot carry. */
export interface Failure {
  kind: PredictError["status"] | "input" | "run" | "other";
  message: string;
}

export type Reply = { id: number; value?: unknown; failure?: Failure } | { line: string; kind?: "progress" };

export function toFailure(error: unknown): Failure {
  const { message, stack = message } = error as Error;
  if (error instanceof PredictError) return { kind: error.status, message };
  if (error instanceof InputError) return { kind: "input", message };
  return error instanceof RunError ? { kind: "run", message } : { kind: "other", message: stack };
}

export function fromFailure({ kind, message }: Failure): Error {
  if (typeof kind === "number") return new PredictError(kind, message);
  if (kind === "other") return Object.assign(new Error(message.split("\n")[0]), { stack: message });
  return kind === "input" ? new InputError(message) : new RunError(message);
}
