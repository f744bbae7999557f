// What /metrics tells Prometheus.
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Predictor, PredictorStatistics } from "../predictor.js";

const SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

const TOTALS: [Exclude<keyof PredictorStatistics, "unknownKeys">, name: string, help: string][] = [
  ["instances", "instances", "Instances scored."],
  ["batches", "batches", "Batches that they were scored in."],
  ["loaded", "versions_loaded", "Versions and bases loaded whole."],
  ["advanced", "delta_updates", "Updates by one or more deltas."],
  ["refused", "versions_refused", "Versions that did not load."],
];

export class ServerMetrics {
  readonly registry = new Registry();
  readonly #requests: Counter<"status">;
  readonly #seconds: Histogram;

  constructor(predictor: Predictor) {
    const registers = [this.registry];
    const gauge = (name: string, help: string, read: () => number | undefined): void => {
      const made: Gauge = new Gauge({ name, help, registers, collect: () => made.set(read() ?? 0) });
    };
    this.#requests = new Counter({
      name: "recloom_requests_total",
      help: "Requests to predict, by their HTTP status.",
      labelNames: ["status"],
      registers,
    });
    this.#requests.inc({ status: 200 }, 0);
    this.#seconds = new Histogram({
      name: "recloom_request_duration_seconds",
      help: "From a request's headers to its scores.",
      buckets: SECONDS,
      registers,
    });
    for (const [key, name, help] of TOTALS) {
      const collect = (): void => {
        total.reset();
        total.inc(predictor.statistics[key]);
      };
      const total: Counter = new Counter({ name: `recloom_${name}_total`, help, registers, collect });
    }
    const unknownKeys: Counter<"table"> = new Counter({
      name: "recloom_unknown_keys_total",
      help: "Instances whose key a side table lacked.",
      labelNames: ["table"],
      registers,
      collect: () => {
        unknownKeys.reset();
        for (const [table, count] of Object.entries(predictor.statistics.unknownKeys ?? {}))
          unknownKeys.inc({ table }, count);
      },
    });
    gauge("recloom_queued_requests", "Requests under way.", () => predictor.statistics.queued);
    gauge("recloom_model_step", "The step of training that is served.", () => predictor.model?.step);
    gauge("recloom_model_since_seconds", "When that began to be served, in Unix time.", () => predictor.model?.since);
    const info: Gauge<"version"> = new Gauge({
      name: "recloom_model_info",
      help: "The version that is served.",
      labelNames: ["version"],
      registers,
      collect: () => {
        const { model } = predictor;
        info.reset();
        if (model) info.set({ version: model.version }, 1);
      },
    });
    gauge("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage.rss());
  }

  answered(status: number, seconds: number): void {
    this.#requests.inc({ status });
    if (status === 200) this.#seconds.observe(seconds);
  }
}
