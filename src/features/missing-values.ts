// Counts a batch's missing values while its columns are at hand. The features made from them no longer show it.
import { asFloats, grown } from "../base/arrays.js";
import type { IdColumn } from "../data/column-types.js";
import type { Batch } from "../data/loader/batch.js";
import { type DataSchema, idColumns, numberColumns } from "../data/schema/data-schema.js";
import { type Field, recordFields, type Use } from "../data/schema/fields.js";
import { MISSING_TIME_HIGH } from "../native/scan/constants.js";
import type { ScanKernels } from "../native/scan/kernels.js";
import { idWords } from "../native/scan/record.js";
import { parseId } from "../native/scan/values/ids.js";
import type { ColumnValues } from "./encoding-plan.js";

type VectorField = Field & { kind: "vector" };

/** Training needs only an estimate, so its reader looks at no more of a batch than this. */
const TRAINING_ROWS = 64;

/** The low and the high word of the id that a missing cell is read as. */
export function missingId({ encoding }: IdColumn): readonly number[] {
  return encoding === "hex" ? [0, 0] : idWords(parseId(""));
}

/** A vector is missing if all its elements are. */
function missingVectors({ records, starts }: ColumnValues, { word, width }: VectorField, rows: number): number {
  const floats = asFloats(records);
  let missing = 0;
  for (let row = 0; row < rows; row++) {
    let at = 0;
    while (at < width && Number.isNaN(floats[starts[row] + word + at])) at++;
    missing += Number(at === width);
  }
  return missing;
}

function ruleOf(column: ReturnType<typeof idColumns>[number]): readonly number[] {
  if (column.type === "time") return [0, 0, MISSING_TIME_HIGH];
  return column.type === "id" ? [0, ...missingId(column)] : [1, 0, 0];
}

export class MissingValues {
  readonly #numberCount: number;
  readonly #rules: Int32Array;
  readonly #vectors: VectorField[];
  /** For the numbers, the id columns and the vectors, in that order; and where each of the schema's columns is in it. */
  readonly #counts: Int32Array;
  readonly #places: number[];

  constructor(
    schema: DataSchema,
    private readonly kernels: ScanKernels,
  ) {
    const [numbers, ids] = [numberColumns(schema), idColumns(schema)];
    this.#numberCount = numbers.length;
    this.#rules = Int32Array.from(ids.flatMap(ruleOf));
    this.#vectors = recordFields(schema, "predict").filter((field) => field.kind === "vector");
    const places = new Map([...numbers, ...ids, ...this.#vectors].map(({ name }, at) => [name, at]));
    this.#counts = new Int32Array(schema.columns.length);
    this.#places = schema.columns.map(({ name }) => places.get(name) as number);
  }

  /** Sets the batch's `missing` and `checkedRows`. */
  count(columns: ColumnValues, batch: Batch, use: Use): void {
    const [{ rows }, { numbers, offsets, ids }] = [batch, columns];
    const [numberCount, rules, counts] = [this.#numberCount, this.#rules, this.#counts];
    const checkedRows = use === "train" ? Math.min(TRAINING_ROWS, rows) : rows;
    this.kernels.countMissing({ rows, checkedRows, numbers, numberCount, offsets, ids, rules, counts });
    const firstVector = counts.length - this.#vectors.length;
    for (const [at, field] of this.#vectors.entries())
      counts[firstVector + at] = missingVectors(columns, field, checkedRows);
    batch.checkedRows = checkedRows;
    batch.missing = grown(batch.missing, counts.length);
    for (let at = 0; at < counts.length; at++) batch.missing[at] = counts[this.#places[at]];
  }
}
