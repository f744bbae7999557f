// A checkpoint's manifest. docs/checkpoint-format.md specifies it.
import { z } from "zod";
import { InputError } from "../base/errors.js";
import type { Position } from "../data/loader/batch.js";
import type { DataConfig } from "../data/settings.js";
import type { TableCounters } from "../embedding/statistics.js";
import type { FeatureConfig } from "../features/settings.js";
import type { ModelDescription, SpecConfig } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import type { CheckpointConfig } from "./settings.js";

export const FORMAT = "recloom-checkpoint";
export const FORMAT_VERSION = 2;
export const MANIFEST_FILE = "manifest.json";
export const DENSE_FILE = "dense.safetensors";
export const TENSOR_FILE = /^(dense|table-\d+-\d+)\.safetensors$/;
/** A name that cannot lead out of its folder. */
export const PLAIN_NAME = /^[\w][\w.-]{0,199}$/;

/** A checkpoint that cannot be trusted. Resuming falls back from it. */
export class DamageError extends InputError {
  constructor(readonly finding: string) {
    super(
      `${finding}; restore that file from a copy, or choose another checkpoint with --checkpoint STEP (recloom inspect lists them)`,
    );
  }
}

export interface StoredFile {
  name: string;
  bytes: number;
  crc32c: number;
}

export interface PieceFile extends StoredFile {
  kind: "removed" | "rows" | "waiting";
  ids: number;
  /** The first and the last partition that it has ids of. */
  partitions: [number, number];
}

export interface StoredTable {
  name: string;
  width: number;
  slots: string[];
  /** Of the whole table at this step, in a delta too. */
  rows: number;
  waiting: number;
  memory_bytes: number;
  disk_bytes: number;
  counters: TableCounters;
  files: PieceFile[];
}

export interface DataFile {
  path: string;
  bytes: number;
  /** The checksum covers this many evenly spaced chunks, or all of a file that has no more. */
  chunks: number;
  crc32c: number;
}

/** The epochs over one set of files. A daily job starts a pass for each day's. */
export interface Pass {
  files: DataFile[];
  position: Position;
  /** `reading`, or why it ended; `converged` is early stopping. */
  state: "reading" | "epochs" | "steps" | "converged";
  /** Subtracted from the step to give the schedule's. */
  schedule_offset: number;
}

export interface Progress {
  rows: number;
  /** The files of earlier passes. */
  consumed: DataFile[];
  pass: Pass;
  best?: { step: number; metric: "auc" | "logloss"; value: number };
}

/** The run's whole config is saved. These are the parts that opening a model reads. */
export interface SavedConfig extends SpecConfig {
  data?: DataConfig;
  features?: Record<string, FeatureConfig>;
  model?: { type?: string };
  checkpoint?: CheckpointConfig;
}

export type SavedModel = ModelDescription & { config: SavedConfig };

export interface Manifest {
  format: typeof FORMAT;
  version: number;
  type: "base" | "delta";
  step: number;
  /** Unix seconds, and how long the files took to write. */
  timestamp: number;
  cost_ms: number;
  parent?: { name: string; crc32c: number };
  /** Absent from a partial checkpoint, which only serves a warm start. */
  model?: SavedModel;
  progress?: Progress;
  clock: number;
  dense?: StoredFile;
  tables: StoredTable[];
  crc32c: number;
}

const size = z.int().min(0);
const storedFile = z.looseObject({ name: z.string().regex(TENSOR_FILE), bytes: size.max(2 ** 32 - 1), crc32c: size });
/** What has to hold before any file is opened or any memory taken. The checksum vouches for the rest. */
const safeManifest = z.looseObject({
  type: z.enum(["base", "delta"]),
  step: size,
  parent: z.object({ name: z.string().regex(PLAIN_NAME), crc32c: size }).optional(),
  dense: storedFile.optional(),
  tables: z.array(
    z.looseObject({
      name: z.string(),
      width: size,
      files: z.array(storedFile.extend({ ids: size }).refine((file) => 8 * file.ids <= file.bytes)),
    }),
  ),
});

const CHECKSUM_KEY = '"crc32c":';

/** The last key is a checksum of all bytes before that key. */
export function encodeManifest(
  content: Omit<Manifest, "crc32c">,
  kernels: Kernels,
): { bytes: Buffer; manifest: Manifest } {
  const body = Buffer.from(`${JSON.stringify(content).slice(0, -1)},`);
  const crc32c = kernels.crc32c({ bytes: body, previous: 0 });
  return { bytes: Buffer.concat([body, Buffer.from(`${CHECKSUM_KEY}${crc32c}}\n`)]), manifest: { ...content, crc32c } };
}

export function decodeManifest(bytes: Buffer, path: string, kernels: Kernels): Manifest {
  let manifest: Manifest | null;
  try {
    manifest = JSON.parse(bytes.toString());
  } catch {
    throw new DamageError(`${path} is cut off or altered: it is not JSON`);
  }
  if (manifest?.format !== FORMAT) throw new DamageError(`${path} is not the manifest of a recloom checkpoint`);
  if (manifest.version > FORMAT_VERSION) {
    throw new InputError(
      `${path} has format version ${manifest.version}, newer than the ${FORMAT_VERSION} that this recloom reads; upgrade recloom`,
    );
  }
  const problem = safeManifest.safeParse(manifest).error?.issues[0];
  if (problem) throw new DamageError(`${path} is altered: its ${problem.path.join(".")} is out of bounds`);
  if (kernels.crc32c({ bytes: bytes.subarray(0, bytes.lastIndexOf(CHECKSUM_KEY)), previous: 0 }) !== manifest.crc32c) {
    throw new DamageError(`${path} is altered: it does not match its checksum`);
  }
  return manifest;
}
