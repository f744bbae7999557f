// A request's raw values to records, with every fault named by instance and column.
import { setImmediate } from "node:timers/promises";
import { asBytes } from "../base/arrays.js";
import { type Log, listOf, quote, suggest, withCommas } from "../base/words.js";
import { findColumn } from "../data/column-names.js";
import { fixedWords } from "../data/fields.js";
import { decodeText } from "../data/formats/text/text-encoding.js";
import { Records } from "../data/records.js";
import { CellError, type ValueRow, ValueRows } from "../data/value-rows.js";
import type { Schema } from "../features/schema.js";
import type { Kernels } from "../native/kernels.js";
import { JsonError, parseJson } from "../native/scan/json.js";
import { BodyScanner } from "./body-scanner.js";
import { columnsOf } from "./columns.js";
import { type Limits, MAX_LISTED_IDS } from "./limits.js";
import type { Encoded } from "./messages.js";
import { PredictError } from "./predict-error.js";
import { type RequestRows, rowsOf } from "./request.js";

/** How many rows are encoded before the event loop gets a turn. */
const TURN_ROWS = 512;
const MAX_STRANGERS = 32;
const MAX_STRANGER = 100;

interface Draft {
  rows: RequestRows;
  records: Records;
  /** The context's own record, which every instance starts from. */
  base?: Int32Array;
}

export class RequestEncoder {
  readonly #values: ValueRows;
  readonly #fixedWords: number;
  readonly #names: string[];
  /** The training data's other columns, and then the strangers that were met. */
  readonly #ignored: string[];
  #scanner: BodyScanner | undefined;
  #strangers = 0;

  constructor(
    private readonly schema: Schema,
    private readonly limits: Limits,
    private readonly kernels: Kernels,
    private readonly log: Log,
  ) {
    this.#values = new ValueRows(schema, "predict");
    this.#fixedWords = fixedWords(schema);
    this.#names = columnsOf(schema).map(({ name }) => name);
    this.#ignored = schema.header.filter((name) => this.#values.columnOf(name) < 0);
  }

  /** One instance with every value missing. */
  blank(): Encoded {
    return { words: this.#recordOf({}, "a blank"), starts: Int32Array.of(0), byColumn: false };
  }

  fromJson(body: Uint8Array): Encoded {
    this.#scanner ??= new BodyScanner(this.schema, this.#ignored, this.limits.maxInstances, this.kernels);
    const scanned = this.#scanner.scan(asBytes(body));
    if (scanned) return scanned;
    const draft = this.#begin(parseBody(body));
    this.#extend(draft, draft.rows.length);
    return finish(draft);
  }

  async inTurns(request: unknown): Promise<Encoded> {
    const draft = this.#begin(request);
    for (let end = TURN_ROWS; end < draft.rows.length; end += TURN_ROWS) {
      this.#extend(draft, end);
      await setImmediate();
    }
    this.#extend(draft, draft.rows.length);
    return finish(draft);
  }

  #begin(request: unknown): Draft {
    const rows = rowsOf(request, this.limits.maxInstances);
    const { context } = rows;
    const base = context && this.#recordOf(context, "context");
    const records = new Records(this.#fixedWords);
    records.reserve(rows.length);
    if (context) this.#warnOfStrangers(context);
    return { rows, records, base };
  }

  #recordOf(row: object, place: string): Int32Array {
    const records = new Records(this.#fixedWords);
    try {
      this.#values.append(records, row as ValueRow);
    } catch (error) {
      throw placed(error, place);
    }
    return records.words.subarray(0, records.used);
  }

  #extend({ rows, records, base }: Draft, end: number): void {
    for (let at = records.rows; at < end; at++) {
      const instance = rows.at(at);
      try {
        if (this.#values.append(records, instance as ValueRow, base) === 0) throw this.#noColumn(at, instance);
      } catch (error) {
        throw placed(error, `instance ${at}`);
      }
      if (at === 0) this.#warnOfStrangers(instance);
      if (records.used - records.rows * this.#fixedWords > 2 * MAX_LISTED_IDS) {
        throw new PredictError(
          413,
          `the lists hold over the limit of ${withCommas(MAX_LISTED_IDS)} ids, the context's counted for each instance; split the request`,
        );
      }
    }
  }

  #noColumn(at: number, instance: object): PredictError {
    const keys = Object.keys(instance);
    const others = keys.length > 0 ? `, but only ${listOf(keys, 5)}` : "";
    return new PredictError(
      400,
      `instance ${at} has none of the model's columns${others}; give some of ${listOf(this.#names)}`,
    );
  }

  /** A misspelt column scores as a missing value, which nobody would notice. */
  #warnOfStrangers(row: object): void {
    for (const key of Object.keys(row)) {
      if (this.#strangers === MAX_STRANGERS) return;
      const name = key.slice(0, MAX_STRANGER);
      if (this.#values.columnOf(key) >= 0 || this.#ignored.includes(name)) continue;
      if (findColumn(this.#ignored, name) < 0)
        this.log(
          `Warning: a request has the column ${quote(key)}, which the model ignores; ${suggest(name, this.#names)}`,
        );
      this.#strangers++;
      // A name that was cut short may be one of the model's.
      if (this.#values.columnOf(name) < 0) this.#ignored.push(name);
      this.#scanner = undefined;
    }
  }
}

function placed(error: unknown, place: string): unknown {
  if (!(error instanceof CellError)) return error;
  // A file's reader adds a last remedy of its own, and the "or" with it.
  return new PredictError(400, `${place}, ${error.message.replace(/^(.*), (set features\.)/s, "$1, or $2")}`);
}

function parseBody(body: Uint8Array): unknown {
  try {
    return parseJson(decodeText(asBytes(body)));
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    throw new PredictError(400, `the body is not JSON at character ${error.offset + 1}: ${error.message}`);
  }
}

function finish({ rows, records }: Draft): Encoded {
  const { words, used, starts } = records;
  return { words: words.subarray(0, used), starts: starts.subarray(0, rows.length), byColumn: rows.byColumn };
}
