import { type CopyFieldsArgs, copyFields } from "./copy-fields.js";
import { type FindRecordsArgs, findRecords, type IndexRecordsArgs, indexRecords } from "./key-index.js";

/** The kernels that find a record's row in a side table, and fill in the values that the record lacks. */
export interface FillKernels {
  copyFields(args: CopyFieldsArgs): number;
  indexRecords(args: IndexRecordsArgs): number;
  findRecords(args: FindRecordsArgs): number;
}

export const referenceFillKernels: FillKernels = { copyFields, indexRecords, findRecords };
