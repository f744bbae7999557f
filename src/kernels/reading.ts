// The kernels that turn files' bytes into records, and records into batches.
import { collate } from "./text.js";
import { scanText } from "./text-scan.js";

export const readingKernels = { scanText, collate };
