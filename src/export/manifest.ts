// An export's manifest. docs/export-format.md specifies it.
import { z } from "zod";
import { InputError } from "../base/errors.js";
import type { Kernels } from "../native/kernels.js";
import { pathIn, readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { tableLayoutSchema } from "./stores/blocks.js";

export const MANIFEST_FILE = "manifest.json";
export const SCHEMA_FILE = "schema.json";
export const GRAPH_FILE = "graph.json";
export const DENSE_FILE = "dense.safetensors";
export const blocksFile = (table: number): string => `table-${table}.blocks`;
export const indexFile = (table: number): string => `table-${table}.index`;
export const TABLE_FILE = /^table-\d+\.(blocks|index)$/;

export const EXPORT_FORMAT = "recloom-export";
/** Of the rows that lie apart from their export, in a bucket or in Redis. */
export const ROWS_FORMAT = "recloom-rows";
const FORMAT_VERSION = 2;

/** An export that cannot be trusted. */
export class BrokenExportError extends InputError {
  constructor(finding: string) {
    super(`${finding}; export the model again, or use another version`);
  }
}

const size = z.int().min(0);
const staysInside = (path: string): boolean => path.split("/").every((part) => !/^\.{0,2}$|[\\\p{Cc}]/u.test(part));
const fileSchema = z.object({ name: z.string().refine(staysInside), bytes: size, crc32c: size });
export type ExportedFile = z.infer<typeof fileSchema>;

/** `origin` tells the rows that were written for this export from others under the same name. */
const placeSchema = z.discriminatedUnion("store", [
  z.object({ store: z.literal("bundle") }),
  z.object({ store: z.literal("redis"), url: z.string(), prefix: z.string(), origin: z.string().optional() }),
  z.object({
    store: z.literal("bucket"),
    url: z.string().regex(/^(s3|oss):\/\//),
    endpoint: z.string().optional(),
    origin: z.string().optional(),
  }),
]);
export type RowsPlace = z.infer<typeof placeSchema>;

export const manifestSchema = z.object({
  format: z.literal(EXPORT_FORMAT),
  model_name: z.string(),
  model_version: z.string(),
  model_type: z.string(),
  step: size,
  timestamp: size,
  rows: placeSchema,
  tables: z.array(tableLayoutSchema),
  files: z.array(fileSchema),
  done_file: z.string().refine(staysInside).optional(),
});
export type ExportManifest = z.infer<typeof manifestSchema>;

export const rowsManifestSchema = z.object({
  format: z.literal(ROWS_FORMAT),
  origin: z.string(),
  step: size,
  tables: z.array(tableLayoutSchema),
  files: z.array(fileSchema),
});
export type RowsManifest = z.infer<typeof rowsManifestSchema>;

const CHECKSUM_KEY = '"crc32c":';

/** Adds the format's version, and last a checksum of all bytes before that key. */
export function seal({ format, ...content }: { format: string }, kernels: Kernels): Buffer {
  const body = Buffer.from(`${JSON.stringify({ format, version: FORMAT_VERSION, ...content }).slice(0, -1)},`);
  return Buffer.concat([body, Buffer.from(`${CHECKSUM_KEY}${kernels.crc32c({ bytes: body, previous: 0 })}}\n`)]);
}

/** Whether a manifest, perhaps a damaged one, starts as one of this format does. */
export function isOfFormat(bytes: Buffer | undefined, format: string): boolean {
  return bytes?.subarray(0, 64).includes(`"${format}"`) ?? false;
}

export function unseal<T>(bytes: Buffer, schema: z.ZodType<T>, path: string, kernels: Kernels): T {
  let content: { version?: number; crc32c?: number } | null;
  try {
    content = JSON.parse(bytes.toString());
  } catch {
    throw new BrokenExportError(`${path} is cut off or altered: it is not JSON`);
  }
  if (Number(content?.version) > FORMAT_VERSION) {
    throw new InputError(
      `${path} has format version ${Number(content?.version)}, newer than the ${FORMAT_VERSION} that this recloom reads; upgrade recloom`,
    );
  }
  if (kernels.crc32c({ bytes: bytes.subarray(0, bytes.lastIndexOf(CHECKSUM_KEY)), previous: 0 }) !== content?.crc32c)
    throw new BrokenExportError(`${path} is altered: it does not match its checksum`);
  const { data, error } = schema.safeParse(content);
  if (error) throw new BrokenExportError(`${path} is altered: its ${error.issues[0].path.join(".")} is out of bounds`);
  return data;
}

export async function readRowsManifest(storage: Storage, kernels: Kernels): Promise<RowsManifest | undefined> {
  const bytes = await readSmallFile(storage, MANIFEST_FILE);
  return bytes && unseal(bytes, rowsManifestSchema, pathIn(storage, MANIFEST_FILE), kernels);
}
