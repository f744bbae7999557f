// The file of MLPerf's synthetic tables, which expand each one-hot id to a bag of ids. A bag's first id is the one-hot
// id itself, and is not stored.
import { fstatSync } from "node:fs";
import { z } from "zod";
import { sum } from "../../../base/arrays.js";
import { InputError } from "../../../base/errors.js";
import { option } from "../../../base/option-names.js";
import { MAX_LIST } from "../../../native/scan/constants.js";
import { readFully, withFile } from "./npy.js";

const MAGIC = "recloom multi-hot tables\n";
const VERSION = 1;
const HEADER_BYTES = 2 ** 15;
export const MAX_FEATURES = 1024;
/** In all tables together, so that a record's number in the file fits 32 bits. */
export const MAX_ROWS = 2 ** 31 - HEADER_BYTES;

const SPEC = z.object({
  distribution: z.enum(["uniform", "pareto"]),
  rows: z.array(z.int().min(1).max(MAX_ROWS)).min(1).max(MAX_FEATURES),
  sizes: z.array(z.int().min(1).max(MAX_LIST)),
});
export type TableSpec = z.infer<typeof SPEC>;

export function tableWords({ rows, sizes }: TableSpec): number[] {
  return rows.map((count, feature) => count * (sizes[feature] - 1));
}

/** Narrow tables come first, and each starts at a multiple of its row's size, so the file is an array of its rows. */
export function fileLayout(spec: TableSpec): { offsets: number[]; bytes: number } {
  const { sizes } = spec;
  const [words, offsets] = [tableWords(spec), sizes.map(() => 0)];
  let bytes = HEADER_BYTES;
  for (const feature of [...sizes.keys()].sort((a, b) => sizes[a] - sizes[b])) {
    const rowBytes = 4 * (sizes[feature] - 1);
    if (rowBytes === 0) continue;
    offsets[feature] = Math.ceil(bytes / rowBytes) * rowBytes;
    bytes = offsets[feature] + 4 * words[feature];
  }
  return { offsets, bytes };
}

export function tableFileHeader(spec: TableSpec): Buffer {
  return Buffer.from(`${(MAGIC + JSON.stringify({ version: VERSION, ...spec })).padEnd(HEADER_BYTES - 1)}\n`);
}

export function readTableSpec(path: string): TableSpec {
  const [header, size] = withFile(path, (file) => {
    const { size } = fstatSync(file);
    const bytes = Buffer.alloc(Math.min(size, HEADER_BYTES));
    readFully(file, bytes, 0, path);
    return [bytes.toString("latin1"), size];
  });
  if (!header.startsWith(MAGIC))
    throw new InputError(
      `${path} is not a scratch file of multihot; name the file that it wrote to ${option("scratch")}`,
    );
  const damaged = new InputError(`${path} is cut off or damaged; remove it, and run multihot again`);
  let stored: { version?: unknown } | null;
  try {
    stored = JSON.parse(header.slice(MAGIC.length));
  } catch {
    throw damaged;
  }
  if (typeof stored?.version === "number" && stored.version > VERSION)
    throw new InputError(`${path} was written by a later recloom; upgrade, or remove it and run multihot again`);
  const { data: spec } = SPEC.safeParse(stored);
  if (!spec || spec.rows.length !== spec.sizes.length || sum(spec.rows) > MAX_ROWS || fileLayout(spec).bytes !== size)
    throw damaged;
  return spec;
}
