import type { InstructionSet } from "./addon.js";
import { type CriteoKernels, referenceCriteoKernels } from "./criteo/preparing.js";
import { type DenseKernels, referenceDenseKernels } from "./dense/kernels.js";
import { type DeviceKernels, referenceDeviceKernels } from "./device/kernels.js";
import { type FileKernels, referenceFileKernels } from "./files.js";
import { type FillKernels, referenceFillKernels } from "./fill/kernels.js";
import { type HistoryKernels, referenceHistoryKernels } from "./history/events.js";
import type { ProfileKernels } from "./profile.js";
import { referenceScanKernels, type ScanKernels } from "./scan/kernels.js";
import { referenceSearchKernels, type SearchKernels } from "./search/top-items.js";
import { referenceTableKernels, type TableKernels } from "./table/kernels.js";

export type KernelsName = InstructionSet | "typescript";

/** The inner loops, for one instruction set and thread count. Code with one job takes only that job's interface. */
export interface Kernels
  extends DenseKernels,
    TableKernels,
    DeviceKernels,
    ScanKernels,
    SearchKernels,
    FillKernels,
    CriteoKernels,
    FileKernels,
    ProfileKernels,
    HistoryKernels {
  readonly name: KernelsName;
  readonly threads: number;
}

/** The plain implementations: the specification of the native kernels, their test oracle and their fall-back. */
export const referenceKernels: Kernels = {
  ...referenceDenseKernels,
  ...referenceTableKernels,
  ...referenceDeviceKernels,
  ...referenceScanKernels,
  ...referenceSearchKernels,
  ...referenceFillKernels,
  ...referenceCriteoKernels,
  ...referenceFileKernels,
  ...referenceHistoryKernels,
  name: "typescript",
  threads: 1,
};
