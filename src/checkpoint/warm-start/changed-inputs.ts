// Loaded weights can have the right shape and still mean something else: these checks compare the two schemas.
import { isDeepStrictEqual } from "node:util";
import { type Log, listOf, quote } from "../../base/words.js";
import { denseFeatures, fittedSettings, lookupFeatures, type Schema } from "../../features/schema.js";

function inputOrders(schema: Schema): string[][] {
  return [lookupFeatures(schema), denseFeatures(schema)].map((features) => [
    ...new Set(features.map(({ name }) => name)),
  ]);
}

function scales(schema: Schema): Map<string, { mean: number; deviation: number }> {
  return new Map(
    [...fittedSettings(schema)].flatMap(([name, { mean, deviation }]) =>
      mean === undefined || deviation === undefined ? [] : [[name, { mean, deviation }]],
    ),
  );
}

export function warnOfChangedInputs(here: Schema, there: Schema, log: Log): void {
  for (const [at, theirs] of inputOrders(there).entries()) {
    const mine = inputOrders(here)[at];
    if (isDeepStrictEqual(mine.toSorted(), theirs.toSorted()) && !isDeepStrictEqual(mine, theirs))
      log(
        `Warning: the loaded layers learned their features in the order ${listOf(theirs, 40)}, but get them as ${listOf(mine, 40)}, so their weights meet the wrong features; order the columns as they were, or set checkpoint.warm_start.layers = [].`,
      );
  }
  const before = scales(there);
  const rescaled = [...scales(here)].flatMap(([name, now]) => {
    const then = before.get(name);
    if (!then || (then.mean === now.mean && then.deviation === now.deviation)) return [];
    const [was, is] = [then, now].map(({ mean, deviation }) => `${mean.toPrecision(4)} ± ${deviation.toPrecision(4)}`);
    return [`${quote(name)} (${was} there, ${is} here)`];
  });
  if (rescaled.length > 0)
    log(
      `Warning: the loaded layers learned numbers standardised with another mean or deviation, and must adapt to the new scale: ${rescaled.join(", ")}. Their features' mean and deviation keys would keep the old one.`,
    );
}

/** What each of a model's outputs stands for, in their order. */
function outputNames({ labels }: Schema): string[] {
  return labels.flatMap(({ name, values }) =>
    values.kind === "class" ? values.classes.map((one) => `${name}=${one}`) : [name],
  );
}

export function haveSameOutputs(here: Schema, there: Schema): boolean {
  const kindsOf = ({ labels }: Schema): boolean[] => labels.map(({ values }) => values.kind === "number");
  return isDeepStrictEqual([outputNames(here), kindsOf(here)], [outputNames(there), kindsOf(there)]);
}

export function warnOfMovedOutputs(here: Schema, there: Schema, log: Log): void {
  const [mine, theirs] = [here, there].map(outputNames);
  // With another number of outputs, the layer that gives them has another shape and is not loaded.
  if (mine.length !== theirs.length) return;
  const moved = mine.filter((name, at) => name !== theirs[at] && theirs.includes(name));
  if (moved.length > 0)
    log(
      `Warning: the loaded layers learned their outputs in the order ${listOf(theirs, 40)}, so ${listOf(moved)} would start from the wrong weights; order the labels and their classes as they were.`,
    );
}

function bucketFeatures({ features }: Schema): Extract<Schema["features"][number], { kind: "bucket" }>[] {
  return features.filter((feature) => feature.kind === "bucket");
}

/** A bucket's embedding stands for a range of values, and quantiles move with the data. */
export function warnOfChangedBuckets(here: Schema, there: Schema, sourceTables: Map<string, string>, log: Log): void {
  for (const { name, table, edges } of bucketFeatures(here)) {
    const theirs = bucketFeatures(there).find((feature) => feature.table === sourceTables.get(table));
    if (theirs && !isDeepStrictEqual(theirs.edges, edges))
      log(
        `Warning: the embeddings of ${quote(name)} were learned with other buckets, ${JSON.stringify(theirs.edges)}; give those as its buckets to keep their meaning.`,
      );
  }
}
