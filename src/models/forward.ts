// The forward pass, which training's evaluations, `predict` and the server share.
import type { Network } from "../backend/cpu/network.js";
import { sigmoid } from "../base/logits.js";
import type { Batch } from "../data/loader/batch.js";
import type { PooledMatrix, PoolingSpec } from "../embedding/pooling.js";
import { tableUses } from "../features/schema.js";
import type { ModelDescription } from "./spec.js";

export type OutputName = "predictions" | "scores" | "training_scores";

/** Whatever can pool a batch's embeddings: live tables, or embeddings fetched from an export. */
export interface EmbeddingReader {
  read(batch: Batch, into: readonly PooledMatrix[]): void;
}

/** How many wide weights each embedding ends in: none, or one for each label. */
function wideWeights({ graph, schema }: ModelDescription): number {
  return graph.some((node) => node.op === "input" && node.name === "wide" && node.width > 0) ? schema.labels.length : 0;
}

/** What the graph's inputs ask of the tables. */
export function poolingSpecOf(description: ModelDescription): PoolingSpec {
  const features = tableUses(description.schema);
  const names = features.map(({ name }) => name);
  const inputs = [{ features: names, part: "embedding" } as const, { features: names, part: "wide" } as const];
  return { features, inputs, wideWidth: wideWeights(description) };
}

/** Copies of these outputs, `[rows, width]` each. Other calls may follow before the promise settles. */
export async function forward(
  network: Network,
  embeddings: EmbeddingReader,
  batch: Batch,
  outputs: OutputName[],
): Promise<Float32Array[]> {
  embeddings.read(batch, [network.input("embeddings"), network.input("wide")]);
  const dense = network.input("dense");
  dense.values.set(batch.dense.subarray(0, batch.rows * dense.stride));
  network.forward(batch.rows);
  const last = network.graph[network.graph.length - 1];
  const logits = network.logits.subarray(0, batch.rows * last.width);
  const added = last.op === "offset" ? network.graph[last.inputs[1]] : undefined;
  const offset = added?.op === "constant" ? added.value : 0;
  return outputs.map((name) =>
    name === "scores" ? logits.slice() : logits.map(name === "predictions" ? sigmoid : (logit) => logit - offset),
  );
}
