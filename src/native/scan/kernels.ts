import { type ExampleLayout, scanExamples } from "./example.js";
import { type EncodeNumbersArgs, encodeNumbers } from "./numbers.js";
import { type PlainLayout, scanPlain } from "./plain-values.js";
import { scanRequest } from "./request.js";
import { type CollateArgs, collate, type RecordLayout, type ScanArgs, type TextLayout } from "./text.js";
import { scanJson } from "./text-json.js";
import { type LibsvmLayout, scanLibsvm } from "./text-libsvm.js";
import { scanText } from "./text-scan.js";

/** The kernels that turn files' bytes into records, and records into batches. */
export interface ScanKernels {
  scanText(args: ScanArgs<TextLayout>): number;
  scanJson(args: ScanArgs<RecordLayout>): number;
  scanRequest(args: ScanArgs<RecordLayout>): number;
  scanLibsvm(args: ScanArgs<LibsvmLayout>): number;
  scanExamples(args: ScanArgs<ExampleLayout>): number;
  scanPlain(args: ScanArgs<PlainLayout>): number;
  collate(args: CollateArgs): number;
  encodeNumbers(args: EncodeNumbersArgs): void;
}

export const referenceScanKernels: ScanKernels = {
  scanText,
  scanJson,
  scanRequest,
  scanLibsvm,
  scanExamples,
  scanPlain,
  collate,
  encodeNumbers,
};
