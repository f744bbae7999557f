// Measures new users and new items apart from known ones. They are new if the model has no embedding for their id.
import type { Batch } from "../../data/loader/batch.js";
import { type DistinctIds, hasEmbedding } from "../../embedding/distinct-ids.js";
import { lookupFeatures } from "../../features/schema.js";
import type { LabeledRows } from "../../metrics/meter.js";
import type { Newcomers } from "../../metrics/metrics.js";
import { SlicedMetrics } from "../../metrics/slices.js";
import { Lookup } from "../../native/table/constants.js";
import type { Scorer } from "../scorer.js";

const ROLES = ["user", "item"] as const;
const [KNOWN, NEW] = [0, 1];

export class NewcomerMetrics {
  /** The roles whose columns the model looks up, each with the number of its look-up. */
  readonly #roles: { role: (typeof ROLES)[number]; lookup: number; metrics: SlicedMetrics<number> }[];

  constructor({ schema, tasks }: Scorer, isGrouped: boolean) {
    const lookups = lookupFeatures(schema);
    this.#roles = ROLES.map((role) => ({
      role,
      lookup: lookups.findIndex(({ kind, inputs }) => kind === "id" && inputs[0] === schema[role]),
      metrics: new SlicedMetrics<number>(tasks, isGrouped),
    })).filter(({ lookup }) => lookup >= 0);
  }

  /** For each role, an array for `mark` to fill. */
  newMarks({ rows }: Batch): Uint8Array[] {
    return this.#roles.map(() => new Uint8Array(rows));
  }

  /** Marks the rows whose ids are new, for the roles whose table is among those of `found`. */
  mark(marks: Uint8Array[], { places, bags: { rows, offsets, lookups, inverse } }: DistinctIds): void {
    for (const [at, { lookup }] of this.#roles.entries()) {
      if (!lookups.some((word, index) => index % Lookup.length === Lookup.feature && word === lookup)) continue;
      for (let row = 0; row < rows; row++)
        marks[at][row] = hasEmbedding(places[inverse[offsets[lookup * rows + row]]]) ? KNOWN : NEW;
    }
  }

  add(scores: Float32Array, batch: LabeledRows, marks: readonly Uint8Array[]): void {
    for (const [at, { metrics }] of this.#roles.entries()) metrics.add(scores, batch, marks[at]);
  }

  result(): Newcomers {
    const result: Newcomers = {};
    for (const { role, metrics } of this.#roles) {
      result[`new_${role}s`] = metrics.result(NEW);
      result[`known_${role}s`] = metrics.result(KNOWN);
    }
    return result;
  }
}
