import { preparingKernels } from "./criteo/preparing.js";
import { countNonFinite, sumLanes, sumSquares, updateDense } from "./dense/dense.js";
import { runPlan } from "./dense/run-plan.js";
import { crc32c, mapLargeBlocks, readScattered, readScatteredLater } from "./files.js";
import { ArrayPages, type Pages } from "./pages.js";
import { readingKernels } from "./scan/reading.js";
import { dedupe, pool, unpool } from "./table/bags.js";
import { copyColumn, findPlaces, observe, pickAbsent, putEntries, selectEntries, setPlaces } from "./table/id-index.js";
import { gatherRows, initRows, readRecords, updateRows, writeRecords } from "./table/rows.js";

/** The plain implementations: the specification of the native kernels, their test oracle and their fall-back. */
const twins = {
  runPlan,
  sumLanes,
  updateDense,
  countNonFinite,
  sumSquares,
  dedupe,
  pool,
  unpool,
  observe,
  pickAbsent,
  findPlaces,
  setPlaces,
  putEntries,
  selectEntries,
  copyColumn,
  initRows,
  gatherRows,
  updateRows,
  readRecords,
  writeRecords,
  ...readingKernels,
  ...preparingKernels,
  readScattered,
  readScatteredLater,
  crc32c,
  mapLargeBlocks,
};

export type KernelFunctions = typeof twins & {
  /** Whether products can run in bf16, for `train.precision = "mixed"`. */
  readonly multipliesBf16: boolean;
};

export const KERNEL_NAMES = ["avx512", "avx2", "baseline", "typescript"] as const;
export type KernelsName = (typeof KERNEL_NAMES)[number];

/** The inner loops. Kernels keep no state, and take only pages that the same back end made. */
export interface Kernels extends KernelFunctions {
  readonly name: KernelsName;
  readonly threads: number;
  createPages(hugePages: boolean): Pages;
}

export const typescriptKernels: Kernels = {
  ...twins,
  name: "typescript",
  threads: 1,
  multipliesBf16: false,
  createPages: () => new ArrayPages(),
};
