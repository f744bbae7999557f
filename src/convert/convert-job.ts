import type { DataFile } from "../data/data-file.js";
import type { Kernels } from "../native/kernels.js";
import type { OutputOptions } from "../storage/output-file.js";
import type { Reading } from "./write/reading.js";
import type { Role } from "./write/roles.js";

/** One conversion of data. */
export interface DataJob extends OutputOptions {
  files: DataFile[];
  roles: Role[];
  output: string;
  /** Whether the input can be read only once. */
  isStream: boolean;
  kernels: Kernels;
  /** Begins a pass over the rows. One that only looks ahead warns of nothing. */
  startReading(task: string, looksAhead?: boolean): Reading;
}
