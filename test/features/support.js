// Hand-made schemas, for tests that have no data to infer one from.
import { binaryLabel } from "../../dist/data/label.js";
import { readSchema } from "../../dist/features/upgrade.js";

export function numberFeature(name, more) {
  return { kind: "number", name, inputs: [name], transform: { kind: "none" }, ...more };
}

export function idFeature(name, more) {
  return { kind: "id", name, inputs: [name], table: name, dim: 4, pooling: "sum", ...more };
}

export const listFeature = (name, more) => idFeature(name, { kind: "list", ...more });

export const sequenceFeature = (name, more) => idFeature(name, { kind: "sequence", pooling: "mean", ...more });

const PARSED_AS = {
  number: { type: "number" },
  bucket: { type: "number" },
  id: { type: "id", encoding: "auto" },
  list: { type: "ids", encoding: "auto", separator: "|" },
  sequence: { type: "ids", encoding: "auto", separator: "|" },
};

/** A validated schema with the columns that the features read. `labels` are labels, or the names of binary ones. */
export function schemaOf(features, { labels = ["label"], ...more } = {}) {
  const columns = new Map(features.map(({ kind, inputs: [name] }) => [name, { name, ...PARSED_AS[kind] }]));
  const whole = labels.map((label) => (typeof label === "string" ? binaryLabel(label) : label));
  const header = [...whole.map(({ name }) => name), ...columns.keys()];
  return readSchema({ version: 2, header, columns: [...columns.values()], features, labels: whole, ...more });
}
