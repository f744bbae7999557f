// The forward pass, which training's evaluations, `predict` and the server share.
import type { Executable } from "../backend/backend.js";
import type { Batch } from "../data/loader/batch.js";
import type { PooledMatrix, PoolingSpec } from "../embedding/pooling.js";
import { type Schema, tableUses } from "../features/schema.js";
import { graphInputs } from "../graph/graph.js";
import type { InputSource } from "../graph/ops/leaves/input.js";
import { storedUse } from "./members.js";
import type { ModelDescription } from "./spec.js";

export type OutputName = "predictions" | "scores" | "training_predictions" | "training_scores";

/**
 * Whatever can pool a batch's embeddings: live tables, or embeddings fetched from an export. Tables on a GPU fill their
 * network's inputs there.
 */
export type EmbeddingReader = { read(batch: Batch, into: readonly PooledMatrix[]): void } | { readOnDevice(): void };

/** What the graph's inputs ask of the tables, in the order of `pooledInputNames`. */
export function poolingSpecOf({ graph, schema }: ModelDescription): PoolingSpec {
  const inputs = graphInputs(graph).flatMap(({ width, source }) =>
    source.kind === "embeddings" ? [{ ...source, width }] : [],
  );
  const wide = inputs.filter(({ part, width }) => part === "wide" && width > 0);
  const [wideWidth = 0, otherWidth] = new Set(wide.map(({ width, features }) => width / features.length));
  if (otherWidth !== undefined)
    throw new RangeError(`all wide inputs need the same width for each feature, not ${wideWidth} and ${otherWidth}`);
  const counts = graphInputs(graph).flatMap(({ source }) =>
    source.kind === "counts" ? [{ features: source.features, part: "embedding" as const }] : [],
  );
  const features = tableUses(schema).map((use) => storedUse(use, graph.members));
  return { features, inputs: [...inputs, ...counts], wideWidth };
}

/** The names of the inputs that one kind of source fills, in the graph's order. */
export function inputNames({ inputs }: Executable, kind: InputSource["kind"]): string[] {
  return inputs.filter(({ source }) => source.kind === kind).map(({ name }) => name);
}

/** The inputs that the tables fill. Those that have a gradient come first. */
export function pooledInputNames(network: Executable): string[] {
  return [...inputNames(network, "embeddings"), ...inputNames(network, "counts")];
}

/** For each sequence that the graph reads by position, its place among a batch's look-ups. */
export function sequenceLookups({ inputs }: Executable, schema: Schema): Map<string, number> {
  const names = tableUses(schema).map(({ name }) => name);
  return new Map(inputs.flatMap(({ sequence }) => (sequence ? [[sequence.name, names.indexOf(sequence.name)]] : [])));
}

export function writeOffsets(network: Executable, lookups: ReadonlyMap<string, number>, batch: Batch): void {
  const { rows, offsets } = batch;
  for (const [name, lookup] of lookups)
    network.writeOffsets(name, offsets.subarray(lookup * rows, (lookup + 1) * rows + 1));
}

export function writePooled(network: Executable, embeddings: EmbeddingReader, batch: Batch): void {
  if ("readOnDevice" in embeddings) embeddings.readOnDevice();
  else network.writeInputs(pooledInputNames(network), batch.rows, (inputs) => embeddings.read(batch, inputs));
}

export function writeDense(network: Executable, names: readonly string[], { rows, dense }: Batch): void {
  network.writeInputs(names, rows, (inputs) => {
    for (const { values, stride } of inputs) values.set(dense.subarray(0, rows * stride));
  });
}

/** Copies of these outputs, `[rows, width]` each. Other calls may follow before the promise settles. */
export async function forward(
  network: Executable,
  sequences: ReadonlyMap<string, number>,
  embeddings: EmbeddingReader,
  batch: Batch,
  outputs: OutputName[],
): Promise<Float32Array[]> {
  writeOffsets(network, sequences, batch);
  writePooled(network, embeddings, batch);
  writeDense(network, inputNames(network, "dense"), batch);
  return network.forward(batch.rows, outputs, (results) => results.map((values) => values.slice()));
}
