// Finds and loads the native addon.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import type { Pages } from "./pages.js";

/** Fastest first. */
export const INSTRUCTION_SETS = ["avx512", "avx2", "baseline"] as const;
export type InstructionSet = (typeof INSTRUCTION_SETS)[number];

export interface ZstdDecoder {
  /** ZSTD_decompressStream. `result` is 0 at a frame's end, positive within a frame, and else an error's code negated. */
  decode(args: { packed: Uint8Array; plain: Uint8Array }): { result: number; read: number; written: number };
  close(): void;
}

export interface Addon {
  /** Those that this CPU runs, fastest first. */
  instructionSets: InstructionSet[];
  /** The functions of `Kernels`, on threads of their own. */
  createKernels(args: { name: InstructionSet; threads: number }): object;
  Pages: new (hugePages: boolean) => Pages;
  crc32c(args: { bytes: Uint8Array; previous: number }): number;
  /** These two work on another thread. Do not touch their arguments until they have ended. */
  crc32cLater(args: { parts: readonly Uint8Array[] }): Promise<number>;
  /** Gives the system's error number, or 0. */
  writeUncached(args: { descriptor: number; parts: readonly Uint8Array[] }): Promise<number>;
  mapLargeBlocks(): void;
  /** Undefined if the machine has no libzstd. */
  createZstdDecoder(): ZstdDecoder | undefined;
}

/** It builds both addons, also where the package manager runs no scripts. */
export const BUILD_COMMAND = "npx recloom build";
export const ADDON_REMEDY = `install a C++17 compiler and run \`${BUILD_COMMAND}\``;

/** The addon, or why there is none. `RECLOOM_ADDON` names another build of it, such as the sanitized one. */
export function loadAddon(): Addon | string {
  const built = new URL(`../../build/recloom-${process.platform}-${process.arch}.node`, import.meta.url);
  const path = process.env.RECLOOM_ADDON || fileURLToPath(built);
  if (!existsSync(path)) return "the native addon is not built";
  try {
    return createRequire(import.meta.url)(path) as Addon;
  } catch (error) {
    return `the native addon does not load (${(error as Error).message})`;
  }
}

let wanted: { addon: Addon | undefined } | undefined;

/**
 * For functions that need no instruction set and no threads. None if `RECLOOM_KERNELS` asks for no native code.
 * The first answer is kept, so this is cheap enough to call for every checksum.
 */
export function addonIfWanted(): Addon | undefined {
  if (!wanted) {
    const addon = process.env.RECLOOM_KERNELS === "typescript" ? undefined : loadAddon();
    wanted = { addon: typeof addon === "string" ? undefined : addon };
  }
  return wanted.addon;
}
