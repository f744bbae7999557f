// A run's model, which deltas bring forward.
import { sum } from "../base/arrays.js";
import type { Log } from "../base/words.js";
import { restoreModel, savedModelOf } from "../checkpoint/model-state.js";
import { Checkpoint } from "../checkpoint/read.js";
import type { Batch } from "../data/loader/batch.js";
import type { TableHandle } from "../embedding/embeddings.js";
import { importPiece, type TablePiece } from "../embedding/pieces.js";
import { deltaPieces, updateTo } from "../export/follow.js";
import type { Schema } from "../features/schema.js";
import type { Model } from "../models/model.js";
import { resolveSpec } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import type { CheckpointSource } from "../serve/messages.js";
import { openStorage } from "../storage/open.js";
import type { BucketAccess } from "../storage/storage.js";
import { loadWeights, type Scorer } from "./scorer.js";

/** Deltas are held whole before they are applied, and requests wait meanwhile. Past this, a fresh load is kinder. */
const MAX_DELTA_BYTES = 2 ** 30;

interface Options {
  kernels: Kernels;
  maxRows: number;
  log: Log;
}

export class CheckpointScorer implements Scorer {
  private constructor(
    private checkpoint: Checkpoint,
    private readonly model: Model,
    private readonly kernels: Kernels,
  ) {}

  static async open(source: CheckpointSource, options: Options, access?: BucketAccess): Promise<CheckpointScorer> {
    const checkpoint = await Checkpoint.open(await openStorage(source.folder, access), source.name, options.kernels);
    const saved = savedModelOf(checkpoint);
    // A disk tier goes in the temporary folder, since a trainer may be using the run's own.
    const spec = resolveSpec(saved, saved.config);
    return new CheckpointScorer(
      checkpoint,
      await restoreModel(checkpoint, spec, { ...options, training: false }),
      options.kernels,
    );
  }

  get schema(): Schema {
    return this.model.spec.schema;
  }

  get step(): number {
    return this.checkpoint.manifest.step;
  }

  async score(batch: Batch): Promise<Float32Array> {
    return this.model.score(batch).slice();
  }

  async prepare({ folder, name }: CheckpointSource): Promise<(() => void) | undefined> {
    const { storage } = this.checkpoint;
    if (folder !== storage.location) return undefined;
    const update = await updateTo(storage, name, this.checkpoint, this.kernels);
    const { checkpoint, deltas } = update;
    const files = deltas?.flatMap(({ manifest }) => manifest.tables.flatMap((table) => table.files));
    if (!files || sum(files.map(({ bytes }) => bytes)) > MAX_DELTA_BYTES) return undefined;
    const pieces: [TableHandle, TablePiece][] = [];
    for (const [table, handle] of this.model.embeddings.tables) {
      for await (const { kind, ids, weights } of deltaPieces(update, table))
        pieces.push([handle, { kind, ids: ids.slice(), weights: weights?.slice() }]);
    }
    const dense = await checkpoint.dense();
    return () => {
      loadWeights(this.model.network, dense, checkpoint.path);
      for (const [handle, piece] of pieces) importPiece(handle, piece, { step: checkpoint.manifest.step, time: 0 });
      this.checkpoint = checkpoint;
    };
  }

  async check(): Promise<void> {}

  close(): Promise<void> {
    return this.model.close();
  }
}
