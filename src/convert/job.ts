import type { DataFile } from "../data/data-file.js";
import type { OutputOptions } from "../storage/output-file.js";
import type { ReadPass } from "./read/pass.js";
import type { ColumnRole } from "./read/roles.js";

/** One conversion of data. */
export interface ConversionJob extends OutputOptions {
  files: DataFile[];
  roles: ColumnRole[];
  output: string;
  /** Whether the input can be read only once. */
  isStream: boolean;
  /** Begins a pass over the rows. A preview, such as one that counts rows, gives no warnings, or they would come twice. */
  startPass(task: string, isPreview?: boolean): ReadPass;
}
