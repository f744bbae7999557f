// A request's raw values to records, with every fault named by instance and column.
import { setImmediate } from "node:timers/promises";
import { asBytes } from "../../base/arrays.js";
import { type Log, listOf, quote, suggest, withCommas } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import { decodeText } from "../../data/formats/text/text-encoding.js";
import { Records } from "../../data/records.js";
import { fixedWords } from "../../data/schema/record-words.js";
import { CellError, type ValueRow, ValueRows } from "../../data/value-rows.js";
import type { Schema } from "../../features/schema.js";
import type { Kernels } from "../../native/kernels.js";
import { JsonError, parseJson } from "../../native/scan/json.js";
import { columnsOf } from "../columns.js";
import { type Limits, MAX_LISTED_IDS } from "../limits.js";
import { PredictError } from "../predict-error.js";
import type { EncodedRequest } from "../thread/messages.js";
import { BodyScanner } from "./body-scanner.js";
import { type RequestRows, requestRowsOf } from "./forms.js";

/** How many rows are encoded before the event loop gets a turn. */
const TURN_ROWS = 512;
const MAX_UNKNOWN_COLUMNS = 32;
const MAX_NAME_LENGTH = 100;

interface PartialRequest {
  rows: RequestRows;
  records: Records;
  /** The context's own record, which every instance starts from. */
  base?: Int32Array;
}

export class RequestEncoder {
  readonly #values: ValueRows;
  readonly #fixedWords: number;
  readonly #names: string[];
  /** The training data's other columns, and then the unknown columns that requests have had. */
  readonly #ignored: string[];
  #scanner: BodyScanner | undefined;
  #unknownColumns = 0;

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
  blank(): EncodedRequest {
    return { words: this.#recordOf({}, "a blank"), starts: Int32Array.of(0), byColumn: false };
  }

  fromJson(body: Uint8Array): EncodedRequest {
    this.#scanner ??= new BodyScanner(this.schema, this.#ignored, this.limits.maxInstances, this.kernels);
    const scanned = this.#scanner.scan(asBytes(body));
    if (scanned) return scanned;
    const partial = this.#begin(parseBody(body));
    this.#extend(partial, partial.rows.length);
    return finish(partial);
  }

  /** Lets the event loop run now and then, so that a long request does not delay others. */
  async fromValues(request: unknown): Promise<EncodedRequest> {
    const partial = this.#begin(request);
    for (let end = TURN_ROWS; end < partial.rows.length; end += TURN_ROWS) {
      this.#extend(partial, end);
      await setImmediate();
    }
    this.#extend(partial, partial.rows.length);
    return finish(partial);
  }

  #begin(request: unknown): PartialRequest {
    const rows = requestRowsOf(request, this.limits.maxInstances);
    const { context } = rows;
    const base = context && this.#recordOf(context, "context");
    const records = new Records(this.#fixedWords);
    records.reserve(rows.length);
    if (context) this.#warnOfUnknownColumns(context);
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

  #extend({ rows, records, base }: PartialRequest, end: number): void {
    for (let at = records.rows; at < end; at++) {
      const instance = rows.at(at);
      try {
        if (this.#values.append(records, instance as ValueRow, base) === 0) throw this.#noColumn(at, instance);
      } catch (error) {
        throw placed(error, `instance ${at}`);
      }
      if (at === 0) this.#warnOfUnknownColumns(instance);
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

  /** Without a warning, a misspelt column would silently score as a missing value. */
  #warnOfUnknownColumns(row: object): void {
    for (const key of Object.keys(this.#values.flat(row as ValueRow))) {
      if (this.#unknownColumns === MAX_UNKNOWN_COLUMNS) return;
      const name = key.slice(0, MAX_NAME_LENGTH);
      if (this.#values.columnOf(key) >= 0 || this.#ignored.includes(name)) continue;
      const holdsIgnored = this.#ignored.some((other) => other.startsWith(`${name}.`));
      if (findColumn(this.#ignored, name) < 0 && !holdsIgnored)
        this.log(
          `Warning: a request has the column ${quote(key)}, which the model ignores; ${suggest(name, this.#names)}`,
        );
      this.#unknownColumns++;
      // A name that was cut short may be one of the model's.
      if (this.#values.columnOf(name) < 0) this.#ignored.push(name);
      this.#scanner = undefined;
    }
  }
}

function placed(error: unknown, place: string): unknown {
  if (!(error instanceof CellError)) return error;
  return new PredictError(400, `${place}, ${error.message}`);
}

function parseBody(body: Uint8Array): unknown {
  try {
    return parseJson(decodeText(asBytes(body)));
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    throw new PredictError(400, `the body is not JSON at character ${error.offset + 1}: ${error.message}`);
  }
}

function finish({ rows, records }: PartialRequest): EncodedRequest {
  const { words, used, starts } = records;
  return { words: words.subarray(0, used), starts: starts.subarray(0, rows.length), byColumn: rows.byColumn };
}
