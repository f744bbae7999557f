import type { Batch } from "../../data/loader/batch.js";
import { tableUses } from "../../features/schema.js";
import { ShareCounter } from "../../inference/shares/counter.js";
import type { Model } from "../../models/model.js";
import type { Callback, TrainerControl } from "./callback.js";

/** Every step is measured at first. The gap between measured steps then grows with the rows, up to `MAX_GAP`. */
const ROWS_FOR_EACH_GAP = 4096;
const MAX_GAP = 64;
/** The older rows keep the weight (their share of all rows)^RECENCY, so the latest sixth has half of the say. */
const RECENCY = 4;

/**
 * Keeps the shares of unknown and missing values that are usual in training. They are measured on batches before those
 * are learned, and in first epochs only, since no id is new in a later one.
 */
export function trainingSharesCallback({ spec, embeddings, cluster }: Model): Callback {
  const thresholds = new Map(spec.tables.map(({ name, accessThreshold }) => [name, accessThreshold]));
  const learnedAfter = tableUses(spec.schema).map(({ table }) => thresholds.get(table) as number);

  function measure(batch: Batch, gap: number, { state }: TrainerControl): void {
    const counter = new ShareCounter(spec.schema, learnedAfter);
    counter.addMissing(batch);
    embeddings.find(batch, (found) => counter.addUnknown(batch, found));
    const { rows: rowsBefore = 0, features = [] } = state.shares ?? {};
    const rows = rowsBefore + gap * batch.globalRows;
    const kept = (rowsBefore / rows) ** RECENCY;
    const before = new Map(features.map((shares) => [shares.name, shares]));
    const blend = (now: number, old = now): number => Number((now + kept * (old - now)).toFixed(6));
    state.recordShares({
      rows,
      features: counter.result(cluster).map(({ name, unknown, missing }) => ({
        name,
        unknown: blend(unknown, before.get(name)?.unknown),
        missing: blend(missing, before.get(name)?.missing),
      })),
    });
  }

  return {
    beforeStep({ batch }, trainer) {
      const { step, shares } = trainer.state;
      const gap = Math.min(MAX_GAP, 2 ** Math.floor(Math.log2(1 + (shares?.rows ?? 0) / ROWS_FOR_EACH_GAP)));
      if (batch.position.epoch === 0 && step % gap === 0) measure(batch, gap, trainer);
    },
  };
}
