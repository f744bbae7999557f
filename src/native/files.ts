// Scattered reads of fixed-width records. They are kernels because they run on the other kernels' threads.
import { readSync } from "node:fs";
import { asBytes } from "../base/arrays.js";

export interface ScatteredReads {
  /** `[records, 2]`: a file descriptor, and the record's number in that file. */
  requests: Int32Array;
  /** The words in a record. */
  words: number;
  /** `[records, words]`: receives them. */
  buffer: Int32Array;
}

export interface FileKernels {
  /** Throws unless every record is read whole. */
  readScattered(reads: ScatteredReads): void;
  /** The same, on another thread where there is one. Do not touch the arrays until it has ended. */
  readScatteredLater(reads: ScatteredReads): Promise<void>;
}

function readScattered({ requests, words, buffer }: ScatteredReads): void {
  const bytes = 4 * words;
  const into = asBytes(buffer);
  for (let i = 0; i < requests.length / 2; i++) {
    const [descriptor, record] = requests.subarray(2 * i, 2 * i + 2);
    if (readSync(descriptor, into, i * bytes, bytes, record * bytes) < bytes) throw new Error("the file ends too soon");
  }
}

export const referenceFileKernels: FileKernels = {
  readScattered,
  readScatteredLater: async (reads) => readScattered(reads),
};
