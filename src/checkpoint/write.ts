import { sum } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import { quote } from "../base/words.js";
import type { TableHandle } from "../embedding/embeddings.js";
import { exportPieces, PieceBuffers } from "../embedding/pieces.js";
import { encodeSafetensors, type StoredTensor } from "../formats/safetensors.js";
import { partitionOf } from "../kernels/id-index.js";
import type { Kernels } from "../kernels/kernels.js";
import type { Draft, Storage } from "../storage/storage.js";
import {
  DENSE_FILE,
  encodeManifest,
  FORMAT,
  FORMAT_VERSION,
  MANIFEST_FILE,
  type Manifest,
  type PieceFile,
  type StoredFile,
  type StoredTable,
} from "./manifest.js";
import { pieceTensors } from "./tensors.js";

/** What goes into a checkpoint. With a parent it is a delta. */
export interface Snapshot extends Pick<Manifest, "step" | "parent" | "model" | "progress" | "clock"> {
  dense: Map<string, StoredTensor>;
  tables: (TableHandle & { slots: string[] })[];
}

/** Writes one file while the next is made. */
class FileWriter {
  #writing: Promise<void> = Promise.resolve();
  readonly #buffers = [new PieceBuffers(), new PieceBuffers()];

  constructor(
    private readonly draft: Draft,
    private readonly kernels: Kernels,
  ) {}

  /** The buffers that the write in progress is not using. */
  nextBuffers(): PieceBuffers {
    return this.#buffers[0];
  }

  async add(name: string, tensors: ReadonlyMap<string, StoredTensor>): Promise<StoredFile> {
    const parts = encodeSafetensors(tensors);
    const crc32c = parts.reduce((previous, bytes) => this.kernels.crc32c({ bytes, previous }), 0);
    await this.#writing;
    this.#buffers.reverse();
    this.#writing = this.draft.write(name, parts);
    this.#writing.catch(() => {}); // The next call reports it.
    return { name, bytes: sum(parts.map((part) => part.length)), crc32c };
  }

  finish(): Promise<void> {
    return this.#writing;
  }
}

function requireFinite(kernels: Kernels, values: Float32Array | undefined, what: string, step: number): void {
  if (!values || kernels.countNonFinite({ values }) === 0) return;
  throw new RunError(
    `${what} is not finite at step ${step}, so nothing was saved; lower the optimizers' lr, or set schedule.warmup_steps`,
  );
}

async function writeTable(writer: FileWriter, snapshot: Snapshot, number: number): Promise<StoredTable> {
  const table = snapshot.tables[number];
  const { name, width, rows, waiting, memory_bytes, disk_bytes } = table.group.statistics(table.number);
  const files: PieceFile[] = [];
  for (const piece of exportPieces(table, snapshot.parent !== undefined, () => writer.nextBuffers())) {
    const { kind, ids } = piece;
    requireFinite(table.group.kernels, piece.weights, `a row of table ${quote(name)}`, snapshot.step);
    const partitions: [number, number] = [
      partitionOf(ids[0], ids[1]),
      partitionOf(ids[ids.length - 2], ids[ids.length - 1]),
    ];
    const file = await writer.add(`table-${number}-${files.length}.safetensors`, pieceTensors(piece, width));
    files.push({ ...file, kind, ids: ids.length / 2, partitions });
  }
  const counters = { ...table.group.tables[table.number].counters };
  return { name, width, slots: table.slots, rows, waiting, memory_bytes, disk_bytes, counters, files };
}

/** The folder appears whole or not at all. */
export async function writeCheckpoint(
  storage: Storage,
  name: string,
  snapshot: Snapshot,
  kernels: Kernels,
): Promise<Manifest> {
  const began = performance.now();
  const { step, parent, model, progress, clock } = snapshot;
  for (const [tensor, { data }] of snapshot.dense)
    requireFinite(kernels, data as Float32Array, `the layer's tensor ${tensor}`, step);
  const draft = await storage.draft(name);
  const writer = new FileWriter(draft, kernels);
  try {
    const dense = snapshot.dense.size > 0 ? await writer.add(DENSE_FILE, snapshot.dense) : undefined;
    const tables: StoredTable[] = [];
    for (const number of snapshot.tables.keys()) tables.push(await writeTable(writer, snapshot, number));
    await writer.finish();
    const times = { timestamp: Math.floor(Date.now() / 1000), cost_ms: Math.round(performance.now() - began) };
    const type = parent ? "delta" : "base";
    const content = {
      format: FORMAT,
      version: FORMAT_VERSION,
      type,
      step,
      ...times,
      parent,
      model,
      progress,
      clock,
      dense,
      tables,
    } as const;
    const { bytes, manifest } = encodeManifest(content, kernels);
    await draft.publish(MANIFEST_FILE, bytes);
    return manifest;
  } catch (error) {
    await writer.finish().catch(() => {});
    await draft.discard();
    throw error;
  }
}
