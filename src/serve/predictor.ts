import { Readable } from "node:stream";
import { InputError } from "../base/errors.js";
import { type Log, quote } from "../base/words.js";
import type { RowAccess } from "../export/stores/row-store.js";
import { loadKernels } from "../native/load.js";
import { followedOffer, offerOf } from "./candidates.js";
import { type Column, columnsOf } from "./columns.js";
import { type Hold, type Limits, Queue, readBody, resolveLimits } from "./limits.js";
import type { Encoded, Scored } from "./messages.js";
import { PredictError } from "./predict-error.js";
import { answerJson, type PredictRequest } from "./request.js";
import { type Serving, Versions } from "./versions.js";

/** A longer body is parsed on the scoring thread. A shorter one takes the event loop a millisecond or two. */
const SMALL_BODY_BYTES = 128 * 1024;

export interface PredictorOptions extends Partial<Limits>, RowAccess {
  /** A run whose bases and deltas to serve as they appear. It need not have saved one yet. */
  follow?: string;
  /** To score on. By default, every usable CPU. */
  threads?: number;
  /** Hears of each version that is served or refused. Without it, nothing is printed. */
  log?: Log;
}

export interface CallScope {
  /** Refuses the request unless this version is the one being served. */
  version?: string;
}

export interface Scores {
  /** Of the model that scored every instance: an export's version, or a run's step. */
  version: string;
  /** For each label, in the model's order: a probability for each instance. */
  probabilities: Map<string, Float64Array>;
}

export interface ServedModel {
  version: string;
  /** Of training. */
  step: number;
  /** When it began to be served, in Unix seconds. */
  since: number;
  labels: string[];
  columns: Column[];
}

export interface PredictorStatistics {
  /** Requests under way. */
  queued: number;
  /** The rest count from the start. */
  instances: number;
  batches: number;
  /** Versions loaded whole, reached by deltas, and refused. */
  loaded: number;
  advanced: number;
  refused: number;
}

/** Scores raw values with the newest version of a model, on threads of its own. Concurrent calls are batched. */
export class Predictor {
  readonly #queue: Queue;
  readonly #counts = { instances: 0, batches: 0 };
  #closing: Promise<void> | undefined;

  private constructor(
    private readonly versions: Versions,
    readonly limits: Readonly<Limits>,
  ) {
    this.#queue = new Queue(limits);
  }

  /**
   * `model` is an export folder, whose new versions are swapped in, or one version, a run or a checkpoint. With
   * `follow` it may be left out, and is served until the run has a checkpoint.
   */
  static async open(model: string | undefined, options: PredictorOptions = {}): Promise<Predictor> {
    const { follow, threads, cacheMb, redis, oss, log = () => {} } = options;
    const limits = resolveLimits(options);
    loadKernels({ name: "typescript", threads }); // Refuses a wrong count now, and starts no threads.
    const followed = follow === undefined ? undefined : await followedOffer(follow, oss);
    const given = model === undefined || model === follow ? undefined : await offerOf(model, oss);
    const watched = followed ?? given;
    if (!watched) throw new InputError("name an export or a run to serve, or give --follow RUN");
    const versions = new Versions({ threads, limits, access: { cacheMb, redis, oss } }, log);
    if (followed) await versions.update(followed);
    if (given && !versions.serving) await versions.require(given);
    if (!versions.serving) log(`Warning: ${follow} has no checkpoint to serve yet; requests get 503 until it has.`);
    versions.watch(watched);
    return new Predictor(versions, limits);
  }

  /** Undefined while a followed run has saved nothing. */
  get model(): ServedModel | undefined {
    if (!this.versions.serving) return undefined;
    const { version, step, since, schema } = this.versions.serving;
    return { version, step, since, labels: schema.labels.map(({ name }) => name), columns: columnsOf(schema) };
  }

  get statistics(): PredictorStatistics {
    return { queued: this.#queue.length, ...this.#counts, ...this.versions.counts };
  }

  /** Throws a PredictError if the request is refused. Leave the request unchanged until this settles. */
  predict(request: PredictRequest, scope: CallScope = {}): Promise<Scores> {
    return this.#admit(async (hold) => {
      const { version, probabilities } = await this.#score(scope, hold, ({ requests }) => requests.inTurns(request));
      return { version, probabilities };
    });
  }

  /** The same from the body of an HTTP request to the body of its answer. A stream is read within the limits. */
  predictJson(body: string | Uint8Array | Readable, scope: CallScope = {}): Promise<{ version: string; json: string }> {
    return this.#admit(async (hold) => {
      const stream = body instanceof Readable ? body : Readable.from([Buffer.from(body)]);
      const bytes = await readBody(stream, this.limits, hold);
      const { version, probabilities, byColumn } = await this.#score(scope, hold, ({ requests }) =>
        bytes.length > SMALL_BODY_BYTES ? new Uint8Array(bytes) : requests.fromJson(bytes),
      );
      return { version, json: answerJson(probabilities, byColumn) };
    });
  }

  /** Throws the PredictError that a request would get, if there is no model or its rows are out of reach. */
  async check(): Promise<void> {
    this.#requireOpen();
    const serving = this.#serving({});
    noteStep(serving, await serving.thread.use(serving.thread.call("check", undefined)));
  }

  /** Refuses new requests, answers those under way, and frees the model. */
  close(): Promise<void> {
    this.#closing ??= this.#queue.drained().then(() => this.versions.close());
    return this.#closing;
  }

  #requireOpen(): void {
    if (this.#closing) throw new PredictError(503, "the predictor is closed");
  }

  async #admit<T>(work: (hold: Hold) => Promise<T>): Promise<T> {
    this.#requireOpen();
    return this.#queue.admit(work);
  }

  #serving(scope: CallScope): Serving {
    const { serving } = this.versions;
    if (!serving) throw new PredictError(503, "no model is loaded yet, as the run has saved no checkpoint");
    requireVersion(scope, serving.version);
    return serving;
  }

  /** The version that encodes a request also scores it, as the next may have other columns. */
  async #score(
    scope: CallScope,
    hold: Hold,
    encode: (serving: Serving) => Encoded | Uint8Array | Promise<Encoded>,
  ): Promise<Scores & { byColumn: boolean }> {
    const serving = this.#serving(scope);
    const { thread, schema } = serving;
    const send = async (): Promise<Scored> => {
      const request = await encode(serving);
      const arrays = request instanceof Uint8Array ? [request] : [request.words, request.starts];
      if (!(request instanceof Uint8Array)) hold(request.words.byteLength);
      return thread.call(
        "score",
        request,
        arrays.map((array) => array.buffer as ArrayBuffer),
      );
    };
    const { probabilities: all, version, step, byColumn, opensBatch } = await thread.use(send());
    requireVersion(scope, version); // A delta may have come meanwhile.
    const rows = all.length / schema.labels.length;
    this.#counts.instances += rows;
    this.#counts.batches += Number(opensBatch);
    noteStep(serving, step);
    const probabilities = new Map(
      schema.labels.map(({ name }, at) => [name, all.subarray(at * rows, (at + 1) * rows)]),
    );
    return { version, probabilities, byColumn };
  }
}

/** Rows in Redis move on without a new version. */
function noteStep(serving: Serving, step: number): void {
  if (step !== serving.step) Object.assign(serving, { step, since: Date.now() / 1000 });
}

export function requireVersion({ version }: CallScope, served: string): void {
  if (version !== undefined && version !== served)
    throw new PredictError(404, `version ${quote(version)} is not served; ask for ${quote(served)}, or for none`);
}
