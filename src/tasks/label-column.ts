// What a task knows of its label while it is fitted to the training data.
import { InputError } from "../base/errors.js";
import { keyPath, quote } from "../base/words.js";
import { requireColumn } from "../data/columns.js";
import type { DataFile } from "../data/data-file.js";
import { withDecimalPoint } from "../data/formats/text/decimal.js";
import { isDelimited } from "../data/formats/text/text-file.js";
import { numbersIn } from "../data/infer/column-type.js";
import type { Sample } from "../data/infer/sample.js";
import type { TrainingData } from "../data/infer/training-data.js";
import { labelCells, labelSource } from "../data/label.js";
import type { LabelRule } from "../data/label-rule.js";
import { numberOf } from "../data/values/recognize.js";
import { isMissing } from "../native/scan/cells.js";
import { findLabel } from "./rule-labels.js";

/** The training data, with the keys outside `[labels]` that bear on a label. */
export interface LabelContext extends Pick<TrainingData, "files" | "countClasses"> {
  sample: Sample;
  /** `data.positive`, `data.negative_sample_rate`, and `model.base_rates` by label. */
  positive?: string | number | boolean;
  negativeSampleRate?: number;
  baseRates?: ReadonlyMap<string, number>;
}

export class LabelColumn {
  readonly rule: LabelRule | undefined;
  /** The sampled cells that are not missing, and those of them that are numbers. */
  readonly cells: string[];
  readonly numbers: readonly number[];
  readonly #hasDecimalCommas: boolean;

  constructor(
    readonly name: string,
    readonly data: LabelContext,
  ) {
    this.rule = findLabel(this.file, name, "the label").rule;
    this.cells = labelCells(this, (column) => this.sampled(column)).filter((cell) => !isMissing(cell));
    this.numbers = numbersIn(this.cells);
    this.#hasDecimalCommas = data.files.some((file) => isDelimited(file) && file.decimal === ",");
  }

  get file(): DataFile {
    return this.data.files[0];
  }

  /** Any column's cells, a cell for each sampled row. */
  sampled(column: string): string[] {
    return this.data.sample.columns[this.file.columns.indexOf(column)];
  }

  /** The same as numbers, with NaN for a cell that is none. */
  sampledNumbers(column: string): number[] {
    return this.sampled(column).map((cell) => numberOf(cell) ?? Number.NaN);
  }

  /** For a cell that is not the sample's, and so has its file's own decimal mark. */
  numberAsWritten(cell: string): number | undefined {
    return numberOf(this.#hasDecimalCommas ? withDecimalPoint(cell) : cell);
  }

  /** A key of this label's settings, as TOML writes it. */
  key(setting: string): string {
    return keyPath(["labels", this.name, setting]);
  }

  /** The file's spelling of the column that one of this label's settings names. */
  columnNamedBy(setting: string, column: string): string {
    return requireColumn(this.file, column, this.key(setting));
  }

  /** The same for a setting that names another label. */
  labelNamedBy(setting: string, label: string): string {
    return findLabel(this.file, label, this.key(setting)).name;
  }

  error(problem: string): InputError {
    const column = this.file.columns.indexOf(labelSource(this)) + 1;
    return new InputError(`${this.file.name}, column ${column} (${quote(this.name)}): ${problem}`);
  }
}
