import type { StoredTensor } from "../artifact/safetensors.js";
import { sum } from "../base/arrays.js";
import type { CallOptions } from "../base/progress.js";
import { quote } from "../base/words.js";
import { DamageError, type SavedModel } from "../checkpoint/manifest.js";
import { savedModelOf } from "../checkpoint/model-state.js";
import type { Checkpoint } from "../checkpoint/read.js";
import type { Kernels } from "../native/kernels.js";
import { changesOf } from "./read-changes.js";
import { Block, layoutOf, type TableLayout } from "./stores/blocks.js";
import { type Encoding, viewsOf } from "./stores/row-codec.js";

/** Consecutive blocks, and the words of all of them. */
export interface BlockRun {
  first: number;
  blocks: Int32Array[];
  words: Int32Array;
}

/** The weights that scoring needs, without their optimizer's slots. */
export async function denseOf(checkpoint: Checkpoint): Promise<Map<string, StoredTensor>> {
  const stored = await checkpoint.dense();
  const names = savedModelOf(checkpoint).graph.flatMap((node) =>
    node.op === "linear" ? [`${node.name}.weight`, ...(node.bias ? [`${node.name}.bias`] : [])] : [],
  );
  return new Map(
    names.map((name) => {
      const tensor = stored.get(name);
      if (!tensor) throw new DamageError(`${checkpoint.path} lacks the tensor ${name}`);
      return [name, { ...tensor, data: tensor.data.slice() }];
    }),
  );
}

/** A checkpoint that is being exported. */
export class Source {
  readonly spec: SavedModel;
  readonly tables: TableLayout[];
  /** The same for all exports that have the same rows. */
  readonly origin: string;

  constructor(
    readonly checkpoint: Checkpoint,
    readonly encoding: Encoding,
    readonly kernels: Kernels,
    readonly call: CallOptions,
  ) {
    const { tables, step, crc32c } = checkpoint.manifest;
    this.spec = savedModelOf(checkpoint);
    this.tables = tables.map((table) => layoutOf(table, encoding));
    this.origin = `${step}-${crc32c.toString(16)}-${encoding}`;
  }

  /** All of a table's blocks, in order. */
  async *blocks(table: number): AsyncGenerator<BlockRun> {
    const { checkpoint, tables, call } = this;
    const rowsOf = (some: TableLayout[]): number => sum(some.map(({ rows }) => rows));
    const [before, total] = [rowsOf(tables.slice(0, table)), rowsOf(tables)];
    let rows = 0;
    for await (const changes of changesOf(checkpoint, checkpoint.chain, tables[table], this.kernels)) {
      call.signal?.throwIfAborted();
      const room = viewsOf(new Int32Array(changes.words));
      const blocks: Int32Array[] = [];
      let used = 0;
      for (let i = 0; i < changes.blocks; i++) {
        const block = changes.buildInto(room, used, changes.first + i);
        blocks.push(block);
        used += block.length;
        rows += block[Block.count];
      }
      yield { first: changes.first, blocks, words: room.words.subarray(0, used) };
      call.onProgress?.({ task: "Exporting", done: before + rows, total, unit: "row" });
    }
    if (rows !== tables[table].rows)
      throw new DamageError(
        `${checkpoint.path} has ${rows} rows of table ${quote(tables[table].name)}, not ${tables[table].rows}`,
      );
  }
}
