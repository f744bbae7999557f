import { type ClaimLinesArgs, claimLines, type SortLinesArgs, sortLines } from "./lines.js";
import { type SortTermsArgs, sortTerms } from "./terms.js";

/** The host's loops over a batch's ids and keys, in a step on a GPU. */
export interface DeviceKernels {
  claimLines(args: ClaimLinesArgs): void;
  sortLines(args: SortLinesArgs): void;
  sortTerms(args: SortTermsArgs): number;
}

export const referenceDeviceKernels: DeviceKernels = { claimLines, sortLines, sortTerms };
