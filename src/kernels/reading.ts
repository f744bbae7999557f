// The kernels that turn files' bytes into records, and records into batches.
import { collate, scanText } from "./text.js";

export const readingKernels = { scanText, collate };
