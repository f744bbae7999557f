// The scoring thread: it loads one version, and answers the calls of src/serve/scoring-thread.ts.

import { type MessagePort, parentPort } from "node:worker_threads";
import { InputError } from "../base/errors.js";
import { sigmoid } from "../base/logits.js";
import type { Log } from "../base/words.js";
import { RowsUnavailableError } from "../export/stores/row-store.js";
import type { Scorer } from "../inference/scorer.js";
import type { Kernels } from "../native/kernels.js";
import { loadKernels } from "../native/load.js";
import { BATCH_ROWS, Batches } from "./batches.js";
import {
  type Call,
  type Calls,
  type CheckpointSource,
  type Encoded,
  type Loaded,
  type Reply,
  type Scored,
  type ThreadSetup,
  toFailure,
} from "./messages.js";
import { PredictError } from "./predict-error.js";
import { RequestEncoder } from "./request-encoder.js";

const port = parentPort as MessagePort;
const reply = (message: Reply): void => port.postMessage(message);
const log: Log = (line, kind) => reply({ line, kind });

/** An export is known by its version, and a checkpoint by its step. */
async function open(
  { source, access, limits }: ThreadSetup,
  kernels: Kernels,
): Promise<{ scorer: Scorer; version?: string }> {
  const options = { kernels, maxRows: Math.max(BATCH_ROWS, limits.maxInstances) };
  if (source.kind === "checkpoint") {
    const { CheckpointScorer } = await import("../inference/checkpoint-scorer.js");
    return { scorer: await CheckpointScorer.open(source, { ...options, log }, access.oss) };
  }
  const [{ Bundle }, { BundleScorer }] = await Promise.all([
    import("../export/bundle.js"),
    import("../inference/bundle-scorer.js"),
  ]);
  const bundle = await Bundle.open(source.path, kernels, access.oss);
  await bundle.verify();
  return { scorer: await BundleScorer.open(bundle, { ...options, access }), version: source.version };
}

class Version implements Calls {
  #scorer!: Scorer;
  #batches!: Batches;
  #requests!: RequestEncoder;
  #version: string | undefined;

  async load(setup: ThreadSetup): Promise<Loaded> {
    const kernels = loadKernels({ threads: setup.threads, log });
    const { scorer, version } = await open(setup, kernels);
    this.#scorer = scorer;
    this.#version = version;
    this.#batches = new Batches(scorer, kernels);
    this.#requests = new RequestEncoder(scorer.schema, setup.limits, kernels, log);
    // Whether the rows are in reach is for `check` to say.
    const trial = await this.#batches.score(this.#requests.blank()).catch((error: unknown) => {
      if (!(error instanceof RowsUnavailableError)) throw error;
    });
    if (trial?.logits.some((logit) => !Number.isFinite(logit)))
      throw new InputError("the model's scores are not finite, as it has diverged; use an earlier version");
    return this.#loaded();
  }

  async score(given: Encoded | Uint8Array): Promise<Scored> {
    const request = given instanceof Uint8Array ? this.#requests.fromJson(given) : given;
    const { logits, step, opensBatch } = await this.#batches.score(request);
    const rows = request.starts.length;
    const labels = this.#scorer.schema.labels.length;
    const probabilities = new Float64Array(logits.length);
    for (let at = 0; at < logits.length; at++) {
      const row = Math.floor(at / labels);
      if (!Number.isFinite(logits[at]))
        throw new PredictError(400, `the score of instance ${row} is not finite; one of its numbers is far too large`);
      probabilities[(at % labels) * rows + row] = sigmoid(logits[at]);
    }
    return { probabilities, byColumn: request.byColumn, version: this.#version ?? String(step), step, opensBatch };
  }

  async advance(source: CheckpointSource): Promise<Loaded | undefined> {
    const apply = await this.#scorer.prepare?.(source);
    if (!apply) return undefined;
    try {
      apply();
    } catch (error) {
      // Half a delta must never be served. This ends only the thread, and its owner loads the run afresh.
      log(`Warning: ${source.name} could not be applied: ${(error as Error).message}`);
      process.exit(1);
    }
    return this.#loaded();
  }

  async check(): Promise<number> {
    await this.#scorer.check();
    return this.#scorer.step;
  }

  async close(): Promise<void> {
    await this.#scorer?.close();
  }

  #loaded(): Loaded {
    const { schema, step } = this.#scorer;
    return { schema, version: this.#version ?? String(step), step };
  }
}

const calls: Calls = new Version();

port.on("message", ({ id, name, argument }: Call) => {
  calls[name](argument as never).then(
    (value) => reply({ id, value }),
    (error: unknown) => {
      const explained = error instanceof RowsUnavailableError ? new PredictError(503, error.message) : error;
      reply({ id, failure: toFailure(explained) });
    },
  );
});
