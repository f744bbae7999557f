// A model's state into a snapshot, and back from a checkpoint.
import { InputError } from "../base/errors.js";
import { quote, suggest } from "../base/words.js";
import { gatherValues, gatherWords } from "../cluster/values.js";
import type { Batch } from "../data/loader/batch.js";
import { importPiece, markSeen } from "../embedding/pieces.js";
import { clockOf, evictsByDataTime, resolveTables, type TableSettings } from "../embedding/settings.js";
import { Model, type ModelOptions } from "../models/model.js";
import type { ModelSpec } from "../models/spec.js";
import { slotNames } from "../optim/optimizer.js";
import { DamageError, type SavedModel } from "./manifest.js";
import type { Checkpoint } from "./read.js";
import { denseTensors, layerOf } from "./tensors.js";
import type { Snapshot } from "./write.js";

/** Names, or patterns in which `*` stands for any text. A list that is absent chooses all. */
export interface Selection {
  tables?: string[];
  layers?: string[];
}

function matches(pattern: string, name: string): boolean {
  const [first, ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return name === first;
  let at = name.startsWith(first) ? first.length : -1;
  for (const part of rest) at = at < 0 || !name.includes(part, at) ? -1 : name.indexOf(part, at) + part.length;
  return at >= 0 && name.slice(at).endsWith(last);
}

/** The model's tables or layers that a selection chooses. A layer's name also chooses those under it. */
export function choose(model: Model, kind: keyof Selection, selection: Selection): string[] {
  const names =
    kind === "tables" ? [...model.embeddings.tables.keys()] : [...new Set(model.network.parameters.map(layerOf))];
  const fits = (pattern: string, name: string): boolean =>
    matches(pattern, name) || (kind === "layers" && name.startsWith(`${pattern}.`));
  const idle = selection[kind]?.find((pattern) => !names.some((name) => fits(pattern, name)));
  if (idle !== undefined)
    throw new InputError(`none of the model's ${kind} matches ${quote(idle)}; ${suggest(idle, names)}`);
  return names.filter((name) => selection[kind]?.some((pattern) => fits(pattern, name)) ?? true);
}

export function snapshotOf(model: Model, step: number, selection: Selection = {}): Snapshot {
  const { dense, sparse, wide } = model.spec.optimizers;
  const [layers, tables] = [choose(model, "layers", selection), choose(model, "tables", selection)];
  // The wide weight's optimizer may need more slots than the rest of the row.
  const slots = [...slotNames(sparse), ...slotNames(wide).slice(slotNames(sparse).length)];
  return {
    step,
    cluster: model.cluster,
    clock: model.embeddings.clock.now,
    dense: denseTensors(model.network, slotNames(dense), (layer) => layers.includes(layer)),
    tables: [...model.embeddings.tables]
      .filter(([name]) => tables.includes(name))
      .map(([, table]) => ({ ...table, slots: slots.slice(0, table.group.store.slots) })),
  };
}

export function savedModelOf(checkpoint: Checkpoint): SavedModel {
  const { model } = checkpoint.manifest;
  if (!model)
    throw new InputError(
      `${checkpoint.path} holds only chosen tables and layers; use it as checkpoint.warm_start, or name a whole checkpoint`,
    );
  return model;
}

async function fill(model: Model, checkpoint: Checkpoint, training: boolean): Promise<void> {
  const { network, embeddings } = model;
  const { step, clock, tables } = checkpoint.manifest;
  const stored = await checkpoint.dense();
  for (const [name, { data }] of denseTensors(network, training ? slotNames(model.spec.optimizers.dense) : [])) {
    const tensor = stored.get(name);
    if (tensor?.data.length !== data.length) throw new DamageError(`${checkpoint.path} lacks the tensor ${name}`);
    data.set(tensor.data);
  }
  const saved = savedModelOf(checkpoint).config;
  embeddings.clock.now = evictsByDataTime(saved.embedding) ? clock : 0;
  const savedTables = resolveTables([...embeddings.tables.keys()], saved.embedding);
  for (const [name, table] of embeddings.tables) {
    const counters = tables.find((one) => one.name === name)?.counters;
    if (!counters) throw new DamageError(`${checkpoint.path} lacks the table ${quote(name)}`);
    if (table.group.shard.cluster.rank === 0) table.group.tables[table.number].counters = { ...counters };
    checkpoint.reserve(name, table);
    // Times from another clock, or from none, say nothing about an id's age.
    const agesBy = clockOf(table.group.tables[table.number]);
    const keepsTimes = !agesBy || agesBy === clockOf(savedTables.find((one) => one.name === name) as TableSettings);
    const seen = { step: Math.max(0, step - 1), time: keepsTimes ? 0 : embeddings.timeOf(table.group) };
    for await (const piece of checkpoint.pieces(name, table.group.shard)) {
      if (training || piece.kind !== "waiting")
        importPiece(table, keepsTimes ? piece : { ...piece, lastTimes: undefined }, seen);
    }
  }
}

/**
 * Ids loaded before the data's clock has a time would all be evicted once it has one. They count as seen with the
 * first batch, at its median time, which a stray timestamp cannot move.
 */
export function dateLoadedIds({ embeddings, cluster }: Model, { times, rows }: Batch): void {
  const { all } = gatherWords(cluster, times.subarray(0, rows));
  const median = Uint32Array.from(all).sort()[all.length >> 1];
  for (const table of embeddings.tables.values()) {
    if (clockOf(table.group.tables[table.number]) === "data") markSeen(table, median);
  }
}

/** `spec` may differ from the saved one in what does not change the state's shape. */
export async function restoreModel(checkpoint: Checkpoint, spec: ModelSpec, options: ModelOptions): Promise<Model> {
  const model = new Model(spec, options);
  try {
    // Only one rank may come upon a damaged file, but all have to fall back from it.
    const own = await fill(model, checkpoint, options.training).catch((error: unknown) =>
      error instanceof DamageError ? error.finding : Promise.reject(error),
    );
    const finding = (await gatherValues(model.cluster, own)).find(Boolean);
    if (finding) throw new DamageError(finding);
    model.embeddings.tally();
    return model;
  } catch (error) {
    await model.close();
    throw error;
  }
}
