// What the choice of settings knows of the data.

import type { Design } from "../config/design.js";
import type { Config } from "../config/schema.js";
import { findColumn } from "../data/column-names.js";
import type { LabelFindings } from "../data/infer/label-survey.js";
import type { Records } from "../data/records.js";
import { numberColumns } from "../data/schema/data-schema.js";
import { recordFields } from "../data/schema/fields.js";
import { embeddingUses, type Schema, tableUses } from "../features/schema.js";
import type { FeatureConfig } from "../features/settings.js";
import { graphInputs } from "../graph/graph.js";
import { hashId } from "../native/hash.js";
import { tasksOf, totalWidth } from "../tasks/tasks.js";
import { type Findings, namesIn } from "./discover/findings.js";

/** A feature is rare if over a tenth of its ids' occurrences are of ids seen fewer times than this. */
const MIN_OCCURRENCES = 13;

export interface Survey {
  rows: number;
  /** Of every column, feature and table. */
  names: string[];
  labelCount: number;
  /** The model's outputs for each example, and whether all of them are binary labels'. */
  outputWidth: number;
  isBinary: boolean;
  /** The inferred transform of each number for which the config sets neither that nor buckets, by its key there. */
  numbers: Map<string, FeatureConfig["transform"]>;
  /** The features that a table is looked up for, given that those numbers are in buckets; and the other numbers. */
  lookedUp: string[];
  denseOnly: string[];
  /** The features whose table another one uses too, as a history does the item's. */
  sharingTables: string[];
  /** Empty unless the rows are in memory. */
  rare: string[];
  labels: LabelFindings[];
  /** Absent if the rows cannot be sampled. */
  findings?: Findings;
}

/** Ids are counted by hash, in a table so large that few collide. */
function rareFeatures({ words, starts, rows }: Records, schema: Schema): string[] {
  const counts = new Uint8Array(2 ** Math.ceil(Math.log2(16 * rows)));
  return recordFields(schema, "predict").flatMap((field) => {
    if (field.kind !== "id") return [];
    const forEachSlot = (visit: (slot: number) => void): void => {
      for (let row = 0; row < rows; row++) {
        const at = starts[row] + field.word;
        const [first, length] = field.list === undefined ? [at, 1] : [starts[row] + words[at], words[at + 1]];
        for (let id = first; id < first + 2 * length; id += 2)
          visit(hashId(words[id], words[id + 1], 0) & (counts.length - 1));
      }
    };
    let [all, rare] = [0, 0];
    counts.fill(0);
    forEachSlot((slot) => {
      all++;
      if (counts[slot] < MIN_OCCURRENCES) counts[slot]++;
    });
    forEachSlot((slot) => {
      if (counts[slot] < MIN_OCCURRENCES) rare++;
    });
    return rare > all / 10 ? [field.name] : [];
  });
}

/** The sequences that the graph reads by position, and all that share their tables. The layers cannot do without them. */
function attendedFeatures({ schema, graph }: Design): Set<string> {
  const names = graphInputs(graph).flatMap(({ source }) =>
    source.kind === "embeddings" && source.sequence ? source.features : [],
  );
  const uses = tableUses(schema);
  const tables = new Set(uses.filter(({ name }) => names.includes(name)).map(({ table }) => table));
  return new Set(uses.filter(({ table }) => tables.has(table)).map(({ name }) => name));
}

export function surveyOf(design: Design, user: Config, rows: number, records: Records | undefined): Survey {
  const { schema, features } = design;
  const listed = Object.keys(user.features ?? {});
  const keyOf = (name: string): string => listed[findColumn(listed, name)] ?? name;
  const isUnset = (name: string): boolean => {
    const { transform, buckets } = user.features?.[keyOf(name)] ?? {};
    return transform === undefined && buckets === undefined;
  };
  const columns = new Set(numberColumns(schema).map(({ name }) => name));
  const fromNumbers = schema.features.filter(({ inputs }) => columns.has(inputs[0]));
  const numbers = [...new Set(fromNumbers.map(({ name }) => name))];
  const unset = numbers.filter(isUnset);
  const uses = embeddingUses(schema);
  const lookedUp = new Set([...uses.map(({ name }) => name), ...unset]);
  const attended = attendedFeatures(design);
  return {
    rows,
    names: namesIn(design),
    labelCount: schema.labels.length,
    outputWidth: totalWidth(tasksOf(design.tasks)),
    isBinary: design.tasks.every(({ kind }) => kind === "binary"),
    numbers: new Map(unset.map((name) => [keyOf(name), features[name].transform])),
    lookedUp: [...lookedUp],
    denseOnly: numbers.filter((name) => !lookedUp.has(name)),
    sharingTables: uses
      .filter((use) => uses.some((other) => other !== use && other.table === use.table))
      .map(({ name }) => name),
    labels: design.survey.labels,
    rare: records ? rareFeatures(records, schema).filter((name) => !attended.has(name)) : [],
  };
}
