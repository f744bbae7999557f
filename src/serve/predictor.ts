import { Readable } from "node:stream";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { type Log, quote } from "../base/words.js";
import { byTable } from "../data/join/unknown-keys.js";
import type { RowAccess } from "../export/stores/store.js";
import { hasDerivedFeatures, type InputSummary, summarizeInputs } from "../features/inputs.js";
import { type LabelPredictions, predictionsByLabel } from "../inference/results.js";
import { checkThreads } from "../native/load.js";
import type { Task } from "../tasks/task.js";
import { totalWidth } from "../tasks/tasks.js";
import { columnsOf, type RequestColumn } from "./columns.js";
import { type Limits, RequestQueue, type ReserveBytes, readBody, resolveLimits } from "./limits.js";
import { type ActiveModel, ModelLoader } from "./model-loader.js";
import { followedRunOf, modelSourceOf } from "./model-source.js";
import { PredictError } from "./predict-error.js";
import { answerJson } from "./request/answer.js";
import type { PredictRequest } from "./request/forms.js";
import type { EncodedRequest, ScoredRequest } from "./thread/messages.js";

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

export interface Scores extends LabelPredictions {
  /** Of the model that scored every instance: an export's version, or a run's step. */
  version: string;
}

export interface ServedModel {
  version: string;
  /** Of training. */
  step: number;
  /** When it began to be served, in Unix seconds. */
  since: number;
  labels: string[];
  /** For each label: what is predicted, and the names of the columns that `predict` writes for it. */
  outputs: Pick<Task, "name" | "predicts" | "columns">[];
  /** All that it reads. Those that it can fill in itself are among `inputs.optional_columns`. */
  columns: RequestColumn[];
  /** Its features and the columns that a request needs, for a model that has derived features. */
  inputs?: InputSummary;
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
  /** By side table: the instances whose key it lacked. Absent if the model has no side tables. */
  unknownKeys?: Record<string, number>;
}

/** Scores raw values with the newest version of a model, on threads of its own. Concurrent calls are batched. */
export class Predictor {
  readonly #queue: RequestQueue;
  readonly #counts = { instances: 0, batches: 0 };
  readonly #unknownKeys = new Map<string, number>();
  #closing: Promise<void> | undefined;

  private constructor(
    private readonly loader: ModelLoader,
    readonly limits: Readonly<Limits>,
  ) {
    this.#queue = new RequestQueue(limits);
  }

  /**
   * `model` is an export folder, whose new exports are swapped in, or one export, a run or a checkpoint. With
   * `follow` it may be left out, and is served until the run has a checkpoint.
   */
  static async open(model: string | undefined, options: PredictorOptions = {}): Promise<Predictor> {
    const { follow, threads, cacheMb, redis, oss, log = () => {} } = options;
    const limits = resolveLimits(options);
    // A followed run may have nothing to load for a long time, so this cannot be left to the scoring thread.
    if (threads !== undefined) checkThreads(threads);
    const followed = follow === undefined ? undefined : await followedRunOf(follow, oss);
    const initial = model === undefined || model === follow ? undefined : await modelSourceOf(model, oss);
    const watched = followed ?? initial;
    if (!watched) throw new InputError(`name an export or a run to serve, or give ${option("follow", "RUN")}`);
    const loader = new ModelLoader({ threads, limits, access: { cacheMb, redis, oss } }, log);
    if (followed) await loader.update(followed);
    if (initial && !loader.serving) await loader.require(initial);
    if (!loader.serving) log(`Warning: ${follow} has no checkpoint to serve yet; requests get 503 until it has.`);
    loader.watch(watched);
    return new Predictor(loader, limits);
  }

  /** Undefined while a followed run has saved nothing. */
  get model(): ServedModel | undefined {
    if (!this.loader.serving) return undefined;
    const { version, step, since, schema, tasks } = this.loader.serving;
    const outputs = tasks.map(({ name, predicts, columns }) => ({ name, predicts, columns }));
    const labels = tasks.map(({ name }) => name);
    const inputs = hasDerivedFeatures(schema) && { inputs: summarizeInputs(schema) };
    return { version, step, since, labels, outputs, columns: columnsOf(schema), ...inputs };
  }

  get statistics(): PredictorStatistics {
    const joins = this.loader.serving?.schema.joins;
    const unknownKeys = joins && { unknownKeys: { ...byTable({ joins }), ...Object.fromEntries(this.#unknownKeys) } };
    return { queued: this.#queue.length, ...this.#counts, ...this.loader.counts, ...unknownKeys };
  }

  /** Throws a PredictError if the request is refused. Leave the request unchanged until this settles. */
  predict(request: PredictRequest, scope: CallScope = {}): Promise<Scores> {
    return this.#admit(async (reserve) => {
      const { version, tasks, predictions } = await this.#score(scope, reserve, ({ requests }) =>
        requests.fromValues(request),
      );
      return { version, ...predictionsByLabel(tasks, predictions) };
    });
  }

  /** The same from the body of an HTTP request to the body of its answer. A stream is read within the limits. */
  predictJson(body: string | Uint8Array | Readable, scope: CallScope = {}): Promise<{ version: string; json: string }> {
    return this.#admit(async (reserve) => {
      const stream = body instanceof Readable ? body : Readable.from([Buffer.from(body)]);
      const bytes = await readBody(stream, this.limits, reserve);
      const { version, tasks, predictions, byColumn } = await this.#score(scope, reserve, ({ requests }) =>
        bytes.length > SMALL_BODY_BYTES ? new Uint8Array(bytes) : requests.fromJson(bytes),
      );
      return { version, json: answerJson(tasks, predictions, byColumn) };
    });
  }

  /** Throws the PredictError that a request would get, if there is no model or its embeddings are out of reach. */
  async check(): Promise<void> {
    this.#requireOpen();
    const serving = this.#serving({});
    recordStep(serving, await serving.thread.use(serving.thread.call("check", undefined)));
  }

  /** Refuses new requests, answers those under way, and frees the model. */
  close(): Promise<void> {
    this.#closing ??= this.#queue.drained().then(() => this.loader.close());
    return this.#closing;
  }

  #requireOpen(): void {
    if (this.#closing) throw new PredictError(503, "the predictor is closed");
  }

  async #admit<T>(work: (reserve: ReserveBytes) => Promise<T>): Promise<T> {
    this.#requireOpen();
    return this.#queue.admit(work);
  }

  #serving(scope: CallScope): ActiveModel {
    const { serving } = this.loader;
    if (!serving) throw new PredictError(503, "no model is loaded yet, as the run has saved no checkpoint");
    requireVersion(scope, serving.version);
    return serving;
  }

  /** The version that encodes a request also scores it, as the next may have other columns. */
  async #score(
    scope: CallScope,
    reserve: ReserveBytes,
    encode: (serving: ActiveModel) => EncodedRequest | Uint8Array | Promise<EncodedRequest>,
  ): Promise<ScoredRequest & { tasks: Task[] }> {
    const serving = this.#serving(scope);
    const { thread, tasks } = serving;
    const send = async (): Promise<ScoredRequest> => {
      const request = await encode(serving);
      const arrays = request instanceof Uint8Array ? [request] : [request.words, request.starts];
      if (!(request instanceof Uint8Array)) reserve(request.words.byteLength);
      return thread.call(
        "score",
        request,
        arrays.map((array) => array.buffer as ArrayBuffer),
      );
    };
    const scored = await thread.use(send());
    requireVersion(scope, scored.version); // A delta may have come meanwhile.
    this.#counts.instances += scored.predictions.length / totalWidth(tasks);
    this.#counts.batches += Number(scored.opensBatch);
    for (const [table, count] of Object.entries(byTable(serving.schema, scored.unknownKeys)))
      this.#unknownKeys.set(table, (this.#unknownKeys.get(table) ?? 0) + count);
    recordStep(serving, scored.step);
    return { ...scored, tasks };
  }
}

/** Embeddings in Redis move on without a new version. */
function recordStep(serving: ActiveModel, step: number): void {
  if (step !== serving.step) Object.assign(serving, { step, since: Date.now() / 1000 });
}

export function requireVersion({ version }: CallScope, served: string): void {
  if (version !== undefined && version !== served)
    throw new PredictError(404, `version ${quote(version)} is not served; ask for ${quote(served)}, or for none`);
}
