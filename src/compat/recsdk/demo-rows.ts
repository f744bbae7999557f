// Synthetic rows for RecSDK's demo task. Each id has a fixed effect on each label, so there is something to learn.
import { sigmoid } from "../../base/logits.js";
import type { Config } from "../../config/schema.js";
import { deriveSeed, hashId, randomWord } from "../../native/hash.js";

const LABELS = ["label_0", "label_1"];
const FIELDS = [
  { column: "user_ids", table: "user_table", dim: 32, idsPerRow: 8, distinct: 20_000 },
  { column: "item_ids", table: "item_table", dim: 8, idsPerRow: 16, distinct: 5000 },
];
const ROWS_PER_CHUNK = 4096;

export const DEMO_COLUMNS: Config = {
  data: { label: LABELS },
  features: Object.fromEntries(
    FIELDS.map(({ column, table, dim }) => [column, { type: "ids", separator: "|", table, dim } as const]),
  ),
};

/** CSV, in chunks. A row depends only on the part's name and its own number. */
export function* demoRows(part: "train" | "test", rows: number, signal?: AbortSignal): Generator<string> {
  const stream = deriveSeed(0, part);
  const fields = FIELDS.map(({ idsPerRow, distinct }, field) => ({
    idsPerRow,
    distinct,
    texts: Array.from({ length: distinct }, (_, id) => String(id)),
    effects: LABELS.map((_, label) =>
      Float32Array.from({ length: distinct }, (_, id) => 0.6 * (hashId(id, field, label) / 2 ** 31 - 1)),
    ),
  }));
  yield `${[...LABELS, ...FIELDS.map(({ column }) => column)].join()}\n`;
  for (let first = 0; first < rows; first += ROWS_PER_CHUNK) {
    signal?.throwIfAborted();
    let chunk = "";
    for (let row = first; row < Math.min(rows, first + ROWS_PER_CHUNK); row++) {
      const seed = hashId(row, 0, stream);
      const logits = [-0.5, -1.5];
      let draws = 0;
      let cells = "";
      for (const { idsPerRow, distinct, texts, effects } of fields) {
        for (let at = 0; at < idsPerRow; at++) {
          // A few ids are common, and most are rare.
          const id = Math.floor(distinct * (randomWord(seed, draws++) / 2 ** 32) ** 4);
          for (let label = 0; label < logits.length; label++) logits[label] += effects[label][id];
          cells += (at === 0 ? "," : "|") + texts[id];
        }
      }
      const labels = logits.map((logit) => Number(randomWord(seed, draws++) / 2 ** 32 < sigmoid(logit)));
      chunk += `${labels.join()}${cells}\n`;
    }
    yield chunk;
  }
}
