// What the choice of settings knows of the data.
import { asFloats } from "../base/arrays.js";
import type { Config } from "../config/schema.js";
import { findColumn } from "../data/column-names.js";
import { extraWords, numberColumns, recordFields } from "../data/fields.js";
import type { Records } from "../data/records.js";
import { type Schema, tableUses } from "../features/schema.js";
import type { FeatureConfig } from "../features/settings.js";
import { hashId } from "../native/hash.js";
import type { Design } from "../train/design.js";

/** A feature is rare if over a tenth of its ids' occurrences are of ids seen fewer times than this. */
const OFTEN = 13;

export interface Survey {
  rows: number;
  labelCount: number;
  /** The inferred transform of each number for which the config states neither that nor buckets, by its key there. */
  numbers: Map<string, FeatureConfig["transform"]>;
  /** The features that a table is looked up for, given that those numbers are in buckets; and the other numbers. */
  lookedUp: string[];
  denseOnly: string[];
  /** The rest needs the rows in memory. */
  rare: string[];
  labels: LabelCount[];
}

export interface LabelCount {
  /** Those that have the label. */
  rows: number;
  /** In rows of the mean weight. */
  positives: number;
}

/** Ids are counted by hash, in a table so large that few collide. */
function rareFeatures({ words, starts, rows }: Records, schema: Schema): string[] {
  const counts = new Uint8Array(2 ** Math.ceil(Math.log2(16 * rows)));
  return recordFields(schema, "predict").flatMap((field) => {
    if (field.kind !== "id") return [];
    const forEachSlot = (visit: (slot: number) => void): void => {
      for (let row = 0; row < rows; row++) {
        const at = starts[row] + field.word;
        const [first, length] = field.separator === undefined ? [at, 1] : [starts[row] + words[at], words[at + 1]];
        for (let id = first; id < first + 2 * length; id += 2)
          visit(hashId(words[id], words[id + 1], 0) & (counts.length - 1));
      }
    };
    let [all, rare] = [0, 0];
    counts.fill(0);
    forEachSlot((slot) => {
      all++;
      if (counts[slot] < OFTEN) counts[slot]++;
    });
    forEachSlot((slot) => {
      if (counts[slot] < OFTEN) rare++;
    });
    return rare > all / 10 ? [field.name] : [];
  });
}

function countLabels({ words, starts, rows }: Records, schema: Schema): LabelCount[] {
  const values = asFloats(words);
  const weightWord = extraWords(schema).weight;
  return schema.labels.map((_, task) => {
    let [labelled, total, positive] = [0, 0, 0];
    for (const start of starts.subarray(0, rows)) {
      if (Number.isNaN(values[start + task])) continue;
      const weight = schema.weight === undefined ? 1 : values[start + weightWord];
      labelled++;
      total += weight;
      positive += weight * values[start + task];
    }
    return { rows: labelled, positives: total > 0 ? labelled * (positive / total) : 0 };
  });
}

export function surveyOf(
  { schema, features }: Design,
  given: Config,
  rows: number,
  records: Records | undefined,
): Survey {
  const listed = Object.keys(given.features ?? {});
  const keyOf = (name: string): string => listed[findColumn(listed, name)] ?? name;
  const isOpen = (name: string): boolean => {
    const { transform, buckets } = given.features?.[keyOf(name)] ?? {};
    return transform === undefined && buckets === undefined;
  };
  const columns = new Set(numberColumns(schema).map(({ name }) => name));
  const fromNumbers = schema.features.filter(({ inputs }) => columns.has(inputs[0]));
  const numbers = [...new Set(fromNumbers.map(({ name }) => name))];
  const open = numbers.filter(isOpen);
  const lookedUp = new Set([...tableUses(schema).map(({ name }) => name), ...open]);
  return {
    rows,
    labelCount: schema.labels.length,
    numbers: new Map(open.map((name) => [keyOf(name), features[name].transform])),
    lookedUp: [...lookedUp],
    denseOnly: numbers.filter((name) => !lookedUp.has(name)),
    rare: records ? rareFeatures(records, schema) : [],
    labels: records ? countLabels(records, schema) : [],
  };
}

export const hasOneClass = ({ rows, positives }: LabelCount): boolean => positives === 0 || positives === rows;
