import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { explainFileError, InputError } from "../base/errors.js";
import { type Log, listOf, quote } from "../base/words.js";
import { mergeConfigs } from "../config/read.js";
import { DEFAULT_SEED, resolveOptimizer } from "../config/resolve.js";
import { type Config, OPTIMIZERS } from "../config/schema.js";
import { validateConfig } from "../config/validate.js";
import type { TableHandle } from "../embedding/embeddings.js";
import { importPiece } from "../embedding/pieces.js";
import { resolveTables } from "../embedding/settings.js";
import { TableGroup } from "../embedding/table-group.js";
import type { Kernels } from "../kernels/kernels.js";
import { loadKernels } from "../kernels/load.js";
import { slotNames } from "../optim/optimizer.js";
import { LocalStorage } from "../storage/local.js";
import { checkPath } from "../storage/open.js";
import { type CheckpointChoice, locate, openCheckpoint } from "./locate.js";
import type { Checkpoint } from "./read.js";
import { exportRecSdkTable, findRecSdk, importRecSdkTable, openRecSdkTables } from "./recsdk.js";
import { type Snapshot, writeCheckpoint } from "./write.js";

export interface ConvertOptions {
  checkpoint?: CheckpointChoice;
  /** Tables pass through memory, so `embedding.cache_mode` and `memory_mb` apply. */
  config?: Pick<Config, "embedding">;
  threads?: number;
  log?: Log;
}

export interface ConvertResult {
  /** What was written. */
  format: "recsdk" | "checkpoint";
  path: string;
  tables: { name: string; rows: number; width: number }[];
}

interface Job {
  output: string;
  config: Config;
  kernels: Kernels;
  log: Log;
}

function summarize({ group, number }: TableHandle): ConvertResult["tables"][number] {
  const { name, rows, width } = group.statistics(number);
  return { name, rows, width };
}

/** The optimizer whose slots have these names. A wide weight's optimizer of its own may mix two. */
function optimizerWith(slots: readonly string[]): (typeof OPTIMIZERS)[number] {
  const found = OPTIMIZERS.find((name) => slotNames(resolveOptimizer({ name }, "sparse")).join() === slots.join());
  if (!found)
    throw new InputError(
      `the rows have slots of two optimizers, ${listOf(slots)}, which RecSDK's layout cannot hold; train with one for both parts`,
    );
  return found;
}

function requireNew(path: string): void {
  if (existsSync(path)) throw new InputError(`${path} exists; remove it, or choose another path`);
}

async function fromRecSdk(
  { folders, step }: { folders: string[]; step: number },
  { output, config, kernels, log }: Job,
): Promise<ConvertResult> {
  requireNew(output);
  const sources = await openRecSdkTables(folders);
  const settings = resolveTables(
    sources.map(({ name }) => name),
    config.embedding,
    tmpdir(),
  );
  const tables: Snapshot["tables"] = [];
  try {
    for (const [at, source] of sources.entries()) {
      const { width } = source;
      const optimizer = resolveOptimizer({ name: source.optimizer }, "sparse");
      const shape = { width, parts: [{ from: 0, to: width, optimizer }], budgetShare: 1 / sources.length };
      tables.push({
        group: new TableGroup({ kernels, tables: [settings[at]], ...shape, seed: DEFAULT_SEED, log }),
        number: 0,
        slots: slotNames(optimizer),
      });
      await importRecSdkTable(source, tables[at], true, { step, time: 0 });
      if (source.otherParts.length > 0)
        log(`Table ${quote(source.name)}: not carrying over ${listOf(source.otherParts)}.`);
    }
    await writeCheckpoint(
      new LocalStorage(dirname(resolve(output))),
      basename(output),
      { step, clock: 0, dense: new Map(), tables },
      kernels,
    );
    return { format: "checkpoint", path: output, tables: tables.map(summarize) };
  } finally {
    for (const { group } of tables) group.close();
  }
}

async function toRecSdk(checkpoint: Checkpoint, { output, config, kernels, log }: Job): Promise<ConvertResult> {
  const { step, tables: stored } = checkpoint.manifest;
  const path = join(output, `sparse-model-${step}`);
  requireNew(path);
  const merged = mergeConfigs(checkpoint.manifest.model?.config ?? {}, config);
  const settings = resolveTables(
    stored.map(({ name }) => name),
    merged.embedding,
    tmpdir(),
  );
  const tables: ConvertResult["tables"] = [];
  await mkdir(output, { recursive: true });
  // Not mkdtemp, whose folder only its owner could read.
  const draft = `${path}.${randomBytes(4).toString("hex")}.tmp`;
  await mkdir(draft);
  try {
    for (const [at, { name, width, slots }] of stored.entries()) {
      const optimizer = resolveOptimizer({ name: optimizerWith(slots) }, "sparse");
      const parts = [{ from: 0, to: width, optimizer }];
      const table = {
        group: new TableGroup({
          kernels,
          tables: [settings[at]],
          width,
          parts,
          budgetShare: 1,
          seed: DEFAULT_SEED,
          log,
        }),
        number: 0,
      };
      try {
        checkpoint.reserve(name, table);
        for await (const piece of checkpoint.pieces(name)) importPiece(table, piece, { step, time: 0 });
        await exportRecSdkTable(table, optimizer.name, draft);
        tables.push(summarize(table));
      } finally {
        table.group.close();
      }
    }
    await rename(draft, path);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  log("RecSDK's layout holds rows and their slots only: no layers, counts or waiting ids.");
  return { format: "recsdk", path, tables };
}

/** A run's tables to RecSDK's `slice.data` layout, or such tables to a checkpoint for a warm start. */
export async function convert(input: string, output: string, options: ConvertOptions = {}): Promise<ConvertResult> {
  const { threads, log = () => {} } = options;
  for (const path of [input, output]) checkPath(path);
  if (output.includes("://"))
    throw new InputError("convert writes to a local folder; give one, and copy it afterwards");
  const job = { output, config: validateConfig(options.config ?? {}), kernels: loadKernels({ threads, log }), log };
  try {
    const recsdk = findRecSdk(input);
    if (recsdk) return await fromRecSdk(recsdk, job);
    if (!(await locate(input)))
      throw new InputError(
        `${input} is not a run, a checkpoint or a folder of RecSDK tables (sparse-NAME-STEP/TABLE/key/slice.data); name one`,
      );
    return await toRecSdk(await openCheckpoint(input, options.checkpoint, job.kernels), job);
  } catch (error) {
    throw explainFileError(error, "convert to", output);
  }
}
