// An item's attribute in a side table, which may lie at the end of a chain of them, as a video's author's country does.

import { grown } from "../../base/arrays.js";
import type { FillKernels } from "../../native/fill/kernels.js";
import { ListCell } from "../../native/scan/constants.js";
import type { Assets } from "../assets.js";
import { type Join, joinAsset } from "../join/join.js";
import { keyWordsOf, SideTable } from "../join/side-table.js";
import type { DataSchema } from "../schema/data-schema.js";
import { joinsFromItem } from "./join-chain.js";
import { wordOf } from "./layout.js";

export class JoinedAttribute {
  readonly #hops: { table: SideTable; keyWords: Int32Array }[];
  readonly #word: number;
  readonly #isList: boolean;
  #starts = new Int32Array(0);
  #found = new Int32Array(0);
  #items = new Int32Array(0);

  constructor(schema: DataSchema, column: string, assets: Assets, kernels: FillKernels) {
    const { joins = [] } = schema;
    const chain = joinsFromItem(joins, schema.item as string, column) as Join[];
    const tables = chain.map(
      (join) => new SideTable(schema, join, assets.get(joinAsset(joins.indexOf(join))) as Int32Array, kernels),
    );
    this.#hops = tables.map((table, hop) => ({
      table,
      keyWords: hop === 0 ? Int32Array.of(0, 1) : keyWordsOf(tables[hop - 1].schema, chain[hop]),
    }));
    this.#word = wordOf(tables[tables.length - 1].schema, column);
    this.#isList = schema.columns.some(({ name, type }) => name === column && type === "ids");
  }

  /**
   * `items` and `values` are `[items, 2]`. Sets the value of each item that has one, and leaves the others as they are.
   * Of a list, it takes the first id.
   */
  lookUp(items: Int32Array, values: Int32Array): void {
    let count = items.length / 2;
    this.#starts = grown(this.#starts, count);
    this.#found = grown(this.#found, count);
    this.#items = grown(this.#items, count);
    // The items that every table so far has known, and the start of each one's key for the next table.
    const [known, starts, found] = [this.#items, this.#starts, this.#found];
    for (let item = 0; item < count; item++) {
      known[item] = item;
      starts[item] = 2 * item;
    }
    let records = items;
    for (const { table, keyWords } of this.#hops) {
      table.lookUp({ records, keyWords }, starts.subarray(0, count), found);
      let kept = 0;
      for (let at = 0; at < count; at++) {
        if (found[at] < 0) continue;
        known[kept] = known[at];
        starts[kept++] = found[at];
      }
      count = kept;
      records = table.index.records;
    }
    for (let at = 0; at < count; at++) {
      const cell = starts[at] + this.#word;
      if (this.#isList && records[cell + ListCell.count] === 0) continue;
      const id = this.#isList ? starts[at] + records[cell + ListCell.offset] : cell;
      values[2 * known[at]] = records[id];
      values[2 * known[at] + 1] = records[id + 1];
    }
  }
}
