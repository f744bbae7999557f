import { reportUnknownKeys, UnknownKeyCounter, type UnknownKeys } from "../../data/join/unknown-keys.js";
import type { Schema } from "../../features/schema.js";
import type { RunEnvironment } from "../environment.js";
import type { Callback, TrainEvents } from "./callback.js";

/** Counts the training rows whose key a side table lacks. A row is counted only in the first epoch that the call reads. */
export class UnknownKeysCallback implements Callback {
  /** Undefined without side tables, and until the end. */
  byTable: UnknownKeys["byTable"] | undefined;
  readonly #counter: UnknownKeyCounter;
  #countedEpoch: number | undefined;

  constructor(
    private readonly schema: Schema,
    private readonly environment: RunEnvironment,
  ) {
    this.#counter = new UnknownKeyCounter(schema);
  }

  onPass(): void {
    this.#countedEpoch = undefined;
  }

  beforeStep({ batch }: TrainEvents["beforeStep"]): void {
    this.#countedEpoch ??= batch.position.epoch;
    if (batch.position.epoch === this.#countedEpoch) this.#counter.add(batch);
  }

  onEnd(): void {
    if (!this.schema.joins) return;
    const unknown = this.#counter.result(this.environment.cluster);
    reportUnknownKeys(unknown, this.schema, this.environment.log);
    this.byTable = unknown.byTable;
  }
}
