import type { StoredTensor } from "../artifact/safetensors.js";
import type { Network } from "../backend/cpu/network.js";
import { InputError } from "../base/errors.js";
import type { Batch } from "../data/loader/batch.js";
import type { Schema } from "../features/schema.js";
import type { CheckpointSource } from "../serve/messages.js";

/** A loaded model that only runs forward. */
export interface Scorer {
  readonly schema: Schema;
  /** The step of training that its weights are from. */
  readonly step: number;
  /** The logits, row by row. Several calls may be under way, each with a batch of its own. */
  score(batch: Batch): Promise<Float32Array>;
  /** Throws if the tables are out of reach. */
  check(): Promise<void>;
  /** Reads a run's deltas up to a checkpoint, and gives what applies them. Undefined, if they do not lead there. */
  prepare?(source: CheckpointSource): Promise<(() => void) | undefined>;
  close(): Promise<void>;
}

/** Changes nothing unless every parameter is there. `source` names the tensors' place in a message. */
export function loadWeights(network: Network, tensors: ReadonlyMap<string, StoredTensor>, source: string): void {
  const lacking = network.parameters.find(({ name, length }) => tensors.get(name)?.data.length !== length);
  if (lacking) throw new InputError(`${source} lacks the tensor ${lacking.name}; use another version of the model`);
  for (const { name, offset } of network.parameters)
    network.weights.set((tensors.get(name) as StoredTensor).data, offset);
}
