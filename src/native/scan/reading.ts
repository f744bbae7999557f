// The kernels that turn files' bytes into records, and records into batches.
import { scanExamples } from "./example.js";
import { encodeNumbers } from "./numbers.js";
import { scanPlain } from "./plain-values.js";
import { scanRequest } from "./request.js";
import { collate } from "./text.js";
import { scanJson } from "./text-json.js";
import { scanLibsvm } from "./text-libsvm.js";
import { scanText } from "./text-scan.js";

export const readingKernels = {
  scanText,
  scanJson,
  scanRequest,
  scanLibsvm,
  scanExamples,
  scanPlain,
  collate,
  encodeNumbers,
};
